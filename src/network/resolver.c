#include "network/resolver.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <resolv.h>

#include "base/file.h"
#include "network/dns.h"

#define STUB_ADDRESS "127.0.0.53"

enum {
    RESOLVER_FILE_LIMIT = 1024 * 1024,
    MOST_REFUSED = 256,
    DATAGRAM_WORKERS = 16, /* each waits for one answer at a time */
    STREAM_WORKERS = 2,
    STREAM_TIMEOUT_SECONDS = 2,
    EDNS_SIZE = 1232, /* what every client with EDNS takes */
};

union message {
    HEADER header;
    uint8_t bytes[NS_MAXMSG];
};

struct resolver_file resolver_file_read(struct arena *arena, const char *path)
{
    struct resolver_file file = {0};
    struct buffer text = {0};
    struct error unread;
    if (!path || file_read(arena, AT_FDCWD, path, RESOLVER_FILE_LIMIT, &text, &unread) < 0)
        return file;
    for (char *line; (line = strsep(&text.data, "\n"));) {
        struct subnet server;
        const char *value = text_after(line, "nameserver");
        if (!value) {
            buffer_add_text(arena, &file.other_lines, text_format(arena, "%s\n", line));
            continue;
        }
        value += strspn(value, " \t");
        if (subnet_parse(text_copy(arena, value, strcspn(value, " \t\r%/#;")), &server))
            VECTOR_PUSH(arena, &file.nameservers, server);
    }
    return file;
}

static void note_refused(struct resolver *resolver, const char *name)
{
    pthread_mutex_lock(&resolver->lock);
    if (resolver->refused.count < MOST_REFUSED && !string_list_has(&resolver->refused, name))
        VECTOR_PUSH(&resolver->arena, &resolver->refused, text_duplicate(&resolver->arena, name));
    pthread_mutex_unlock(&resolver->lock);
}

/* Returns the size of the reply, which is at most `room`, or 0 for none. */
static size_t answer(struct resolver *resolver, const union message *query, size_t size,
                     size_t room, union message *reply)
{
    char name[NS_MAXDNAME];
    size_t question = dns_read_question(query->bytes, size, name);
    if (!question || query->header.qr || query->header.opcode != ns_o_query)
        return 0;
    int length =
        resolver->forwards ? res_send(query->bytes, (int)size, reply->bytes, NS_MAXMSG) : -1;
    if (length > 0 && (size_t)length <= room)
        return (size_t)length;
    if (!resolver->forwards && *name)
        note_refused(resolver, name);

    memcpy(reply->bytes, query->bytes, question);
    reply->header = (HEADER){
        .id = query->header.id,
        .qr = true,
        .rd = query->header.rd,
        .ra = true,
        .tc = length > 0,
        .qdcount = query->header.qdcount,
    };
    if (length <= 0)
        reply->header.rcode = resolver->forwards ? ns_r_servfail : ns_r_nxdomain;
    return question;
}

static void *serve_datagrams(void *context)
{
    struct resolver *resolver = context;
    for (union message query, reply;;) {
        struct sockaddr_in client;
        socklen_t length = sizeof(client);
        ssize_t size = recvfrom(resolver->datagrams, &query, sizeof(query), 0, &client, &length);
        if (size < NS_HFIXEDSZ)
            continue;
        size_t room = query.header.arcount ? EDNS_SIZE : NS_PACKETSZ;
        size_t replied = answer(resolver, &query, (size_t)size, room, &reply);
        if (replied)
            sendto(resolver->datagrams, &reply, replied, MSG_DONTWAIT, &client, length);
    }
    return NULL;
}

static bool serve_one_on_stream(struct resolver *resolver, int client)
{
    union message query;
    union message reply;
    uint16_t size = 0;
    if (recv(client, &size, sizeof(size), MSG_WAITALL) != sizeof(size) ||
        recv(client, &query, ntohs(size), MSG_WAITALL) != ntohs(size))
        return false;
    size_t replied = answer(resolver, &query, ntohs(size), NS_MAXMSG, &reply);
    size = htons((uint16_t)replied);
    return replied && send(client, &size, sizeof(size), MSG_MORE) == sizeof(size) &&
           fd_write_all(client, &reply, replied) == 0;
}

static void *serve_streams(void *context)
{
    struct resolver *resolver = context;
    const struct timeval timeout = {.tv_sec = STREAM_TIMEOUT_SECONDS};
    for (;;) {
        AUTO_CLOSE int client = accept4(resolver->streams, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            sleep(1); /* out of descriptors, or stopped */
        else if (setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0)
            while (serve_one_on_stream(resolver, client)) {
            }
    }
    return NULL;
}

static int open_sockets(void *context, struct error *err)
{
    struct resolver *resolver = context;
    const struct sockaddr_in stub = {AF_INET, htons(DNS_PORT), {inet_addr(STUB_ADDRESS)}, {0}};
    resolver->datagrams = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    resolver->streams = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (resolver->datagrams < 0 || resolver->streams < 0 ||
        bind(resolver->datagrams, &stub, sizeof(stub)) < 0 ||
        bind(resolver->streams, &stub, sizeof(stub)) < 0 ||
        listen(resolver->streams, SOMAXCONN) < 0)
        return error_errno(err, "open the job's resolver on " STUB_ADDRESS);
    return 0;
}

const char *resolver_start(struct arena *arena, struct resolver *resolver,
                           const struct sandbox *sandbox, const struct resolver_file *host,
                           struct error *err)
{
    if (sandbox_run(sandbox, open_sockets, resolver, err) < 0)
        return NULL;
    int workers = STREAM_WORKERS + (resolver->forwards ? DATAGRAM_WORKERS : 1);
    for (int i = 0; i < workers; i++) {
        if (thread_start(i < STREAM_WORKERS ? serve_streams : serve_datagrams, resolver) < 0) {
            error_errno(err, "start the job's resolver");
            return NULL;
        }
    }
    /* With a search list, each refused name would also be noted with every suffix of the list. */
    return text_format(arena, "nameserver " STUB_ADDRESS "\n%s",
                       resolver->forwards ? host->other_lines.data ?: "" : "search .\n");
}
