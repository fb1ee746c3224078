#include "network/lookup.h"

#include <fcntl.h>
#include <netdb.h>
#include <resolv.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/file.h"
#include "network/capture.h"
#include "network/dns.h"
#include "network/names.h"

enum {
    THREAD_LIMIT = 128,
    RESOLVER_FILE_LIMIT = 1024 * 1024,
    TIMEOUT_SECONDS = 2,
};

struct lookup {
    int network;
    const char *resolver_file;
    struct question question;
    int pipe;
};

static atomic_uint threads;

int lookup_on_host(struct arena *arena, const char *name, subnet_list *addresses)
{
    const struct addrinfo hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list = NULL;
    int code = getaddrinfo(name, NULL, &hints, &list);
    for (const struct addrinfo *each = list; each; each = each->ai_next)
        VECTOR_PUSH(arena, addresses, subnet_of_socket(each->ai_addr));
    if (list)
        freeaddrinfo(list);
    return code;
}

static struct buffer ask_host(struct arena *arena, const char *name, const struct dns_query *query)
{
    if (query->type != ns_t_a) {
        uint8_t *answer = arena_alloc(arena, NS_MAXMSG, 1);
        int length = res_send(query->bytes, (int)query->length, answer, NS_MAXMSG);
        return (struct buffer){(char *)answer, .length = length > 0 ? (size_t)length : 0};
    }
    subnet_list addresses = {0};
    int code = lookup_on_host(arena, name, &addresses);
    unsigned result = code == EAI_NONAME ? ns_r_nxdomain : ns_r_servfail;
    return dns_write_answer(arena, query, !code || code == EAI_NODATA ? ns_r_noerror : result,
                            &addresses);
}

/* The C library cannot ask through a marked socket. Returns the answer's length, or 0. */
static size_t exchange(const struct subnet *server, const struct dns_query *query, bool over_tcp,
                       uint8_t answer[NS_MAXMSG])
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    union socket_address to = subnet_to_socket(server, DNS_PORT);
    uint8_t size[2];
    bytes_write16(size, (uint16_t)query->length);
    AUTO_CLOSE int fd = capture_passing_socket(server->family, over_tcp ? SOCK_STREAM : SOCK_DGRAM);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        connect(fd, &to.any, sizeof(to)) < 0 ||
        (over_tcp && send(fd, size, sizeof(size), MSG_MORE) < 0) ||
        fd_write_all(fd, query->bytes, query->length) < 0 ||
        (over_tcp && recv(fd, size, sizeof(size), MSG_WAITALL) != sizeof(size)))
        return 0;
    ssize_t length = recv(fd, answer, over_tcp ? bytes_read16(size) : NS_MAXMSG, MSG_WAITALL);
    bool is_ours = length >= NS_HFIXEDSZ && bytes_read16(answer) == bytes_read16(query->bytes);
    return is_ours ? (size_t)length : 0;
}

/* The file is read each time, as an engine may fill it in after its hooks have run. */
static struct buffer ask_engine(struct arena *arena, const struct lookup *lookup,
                                const struct dns_query *query)
{
    struct buffer text =
        file_read_or_empty(arena, AT_FDCWD, lookup->resolver_file ?: "", RESOLVER_FILE_LIMIT);
    subnet_list servers = resolver_file_parse(arena, text.data).nameservers;
    struct buffer answer = {.data = arena_alloc(arena, NS_MAXMSG, 1)};
    if (setns(lookup->network, CLONE_NEWNET) < 0)
        return answer;
    VECTOR_FOREACH (server, &servers) {
        uint8_t *bytes = (uint8_t *)answer.data;
        answer.length = exchange(server, query, lookup->question.over_tcp, bytes);
        if (answer.length && (!dns_code(bytes) || dns_code(bytes) == ns_r_nxdomain))
            break;
    }
    return answer;
}

static void *look_up(void *context)
{
    struct lookup *lookup = context;
    const struct question *question = &lookup->question;
    AUTO_ARENA struct arena arena = {0};
    struct dns_query query = dns_make_query(question->name, question->type, (uint16_t)arc4random());
    struct buffer answer = question->on_host ? ask_host(&arena, question->name, &query)
                                             : ask_engine(&arena, lookup, &query);
    (void)!fd_write_all(lookup->pipe, answer.data, answer.length);
    close_fd(&lookup->pipe);
    free(lookup);
    threads--;
    return NULL;
}

void lookup_start(const struct sandbox *sandbox, const char *resolver_file,
                  const struct question *question, int pipe)
{
    bool is_sound =
        memchr(question->name, 0, sizeof(question->name)) && is_host_name(question->name);
    struct lookup *lookup = is_sound && threads < THREAD_LIMIT ? malloc(sizeof(*lookup)) : NULL;
    if (lookup) {
        *lookup = (struct lookup){sandbox->network, resolver_file, *question, pipe};
        threads++;
        if (thread_start(look_up, lookup) == 0)
            return;
        threads--;
    }
    free(lookup);
    close_fd(&pipe);
}
