#include "network/dns.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <resolv.h>

#include "base/file.h"
#include "profile/network_rule.h"

#define STUB_ADDRESS "127.0.0.53"

enum {
    RESOLVER_FILE_LIMIT = 1024 * 1024,
    MOST_REFUSED = 256,
    DATAGRAM_WORKERS = 16, /* each waits for one answer at a time */
    STREAM_WORKERS = 2,
    STREAM_PATIENCE_SECONDS = 2,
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

static void note_refused(struct dns *dns, const char *name)
{
    pthread_mutex_lock(&dns->lock);
    if (dns->refused.count < MOST_REFUSED && !string_list_has(&dns->refused, name))
        VECTOR_PUSH(&dns->arena, &dns->refused, text_duplicate(&dns->arena, name));
    pthread_mutex_unlock(&dns->lock);
}

/* Where the one question of a query ends, or 0 if it is no such query. */
static size_t read_question(const union message *query, size_t size, char name[NS_MAXDNAME])
{
    if (size < NS_HFIXEDSZ || query->header.qr || query->header.opcode != ns_o_query ||
        ntohs(query->header.qdcount) != 1)
        return 0;
    int length =
        dn_expand(query->bytes, query->bytes + size, query->bytes + NS_HFIXEDSZ, name, NS_MAXDNAME);
    size_t end = NS_HFIXEDSZ + (size_t)length + NS_QFIXEDSZ;
    return length > 0 && end <= size ? end : 0;
}

/* Returns the size of the reply, which is at most `room`, or 0 for none. */
static size_t answer(struct dns *dns, const union message *query, size_t size, size_t room,
                     union message *reply)
{
    char name[NS_MAXDNAME];
    size_t question = read_question(query, size, name);
    if (!question)
        return 0;
    int length = dns->forwards ? res_send(query->bytes, (int)size, reply->bytes, NS_MAXMSG) : -1;
    if (length > 0 && (size_t)length <= room)
        return (size_t)length;
    if (!dns->forwards && is_host_name(name))
        note_refused(dns, name);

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
        reply->header.rcode = dns->forwards ? ns_r_servfail : ns_r_nxdomain;
    return question;
}

static void *serve_datagrams(void *context)
{
    struct dns *dns = context;
    for (union message query, reply;;) {
        struct sockaddr_in client;
        socklen_t length = sizeof(client);
        ssize_t size = recvfrom(dns->datagrams, &query, sizeof(query), 0, &client, &length);
        if (size < NS_HFIXEDSZ)
            continue;
        size_t room = query.header.arcount ? EDNS_SIZE : NS_PACKETSZ;
        size_t replied = answer(dns, &query, (size_t)size, room, &reply);
        if (replied)
            sendto(dns->datagrams, &reply, replied, MSG_DONTWAIT, &client, length);
    }
    return NULL;
}

static bool serve_one_on_stream(struct dns *dns, int client)
{
    union message query;
    union message reply;
    uint16_t size = 0;
    if (recv(client, &size, sizeof(size), MSG_WAITALL) != sizeof(size) ||
        recv(client, &query, ntohs(size), MSG_WAITALL) != ntohs(size))
        return false;
    size_t replied = answer(dns, &query, ntohs(size), NS_MAXMSG, &reply);
    size = htons((uint16_t)replied);
    return replied && send(client, &size, sizeof(size), MSG_MORE) == sizeof(size) &&
           fd_write_all(client, &reply, replied) == 0;
}

static void *serve_streams(void *context)
{
    struct dns *dns = context;
    const struct timeval patience = {.tv_sec = STREAM_PATIENCE_SECONDS};
    for (;;) {
        AUTO_CLOSE int client = accept4(dns->streams, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            sleep(1); /* out of descriptors, or stopped */
        else if (setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0)
            while (serve_one_on_stream(dns, client)) {
            }
    }
    return NULL;
}

static int open_sockets(void *context, struct error *err)
{
    struct dns *dns = context;
    const struct sockaddr_in stub = {AF_INET, htons(DNS_PORT), {inet_addr(STUB_ADDRESS)}, {0}};
    dns->datagrams = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    dns->streams = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (dns->datagrams < 0 || dns->streams < 0 || bind(dns->datagrams, &stub, sizeof(stub)) < 0 ||
        bind(dns->streams, &stub, sizeof(stub)) < 0 || listen(dns->streams, SOMAXCONN) < 0)
        return error_errno(err, "open the job's resolver on " STUB_ADDRESS);
    return 0;
}

const char *dns_start(struct arena *arena, struct dns *dns, const struct sandbox *sandbox,
                      const struct resolver_file *host, struct error *err)
{
    if (sandbox_visit(sandbox, open_sockets, dns, err) < 0)
        return NULL;
    int workers = STREAM_WORKERS + (dns->forwards ? DATAGRAM_WORKERS : 1);
    for (int i = 0; i < workers; i++) {
        if (thread_start(i < STREAM_WORKERS ? serve_streams : serve_datagrams, dns) < 0) {
            error_errno(err, "start the job's resolver");
            return NULL;
        }
    }
    /* With no search list, the names that are noted are those that the program meant. */
    return text_format(arena, "nameserver " STUB_ADDRESS "\n%s",
                       dns->forwards ? host->other_lines.data ?: "" : "search .\n");
}
