#include "network/stream.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    /* Each takes two threads outside the job's limits. */
    MOST_STREAMS = 2048,
    PIPE_SIZE = 64 * 1024,
};

struct stream {
    const struct sandbox *target;
    unsigned port;
    int client, server;
    atomic_uint directions; /* that are still flowing */
};

static atomic_uint streams, draining;

struct loopback_address loopback_address(size_t loopback, unsigned port)
{
    in_port_t number = htons((uint16_t)port);
    if (loopback == 0)
        return (struct loopback_address){.four = {AF_INET, number, {htonl(INADDR_LOOPBACK)}, {0}},
                                         .size = sizeof(struct sockaddr_in)};
    return (struct loopback_address){.six = {AF_INET6, number, 0, IN6ADDR_LOOPBACK_INIT, 0},
                                     .size = sizeof(struct sockaddr_in6)};
}

int loopback_socket(const struct sandbox *sandbox, const struct loopback_address *address,
                    int flags)
{
    int family = address->any.sa_family;
    return sandbox ? sandbox_socket(sandbox, family, SOCK_STREAM | flags)
                   : socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
}

/* Makes `close` reset the connection, so that a failure does not pass for the end of the data. */
static void reset_on_close(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    shutdown(socket, SHUT_RD);
}

/* Returns 0 at the end of the data. */
static ssize_t pump(int from, int to, const int pipe[2])
{
    for (;;) {
        ssize_t held = splice(from, NULL, pipe[1], NULL, PIPE_SIZE, 0);
        if (held <= 0)
            return held;
        for (ssize_t sent = 0; held > 0; held -= sent)
            if ((sent = splice(pipe[0], NULL, to, NULL, (size_t)held, 0)) <= 0)
                return 0; /* The reader has gone; what it sent before still goes the other way. */
    }
}

static void release(struct stream *stream)
{
    close_fd(&stream->client);
    close_fd(&stream->server);
    free(stream);
    streams--;
}

static void flow(struct stream *stream, int from, int to)
{
    int pipe[2] = {-1, -1};
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (pipe2(pipe, O_CLOEXEC) == 0 && pump(from, to, pipe) == 0)
        shutdown(to, SHUT_WR);
    else
        reset_on_close(to);
    close_fd(&pipe[0]);
    close_fd(&pipe[1]);
    if (from == (stream->target ? stream->server : stream->client))
        draining--;
    if (--stream->directions == 0)
        release(stream);
}

static void *flow_back(void *context)
{
    struct stream *stream = context;
    flow(stream, stream->server, stream->client);
    return NULL;
}

static int connect_to_server(const struct stream *stream)
{
    for (size_t i = 0; i < LOOPBACK_COUNT; i++) {
        struct loopback_address address = loopback_address(i, stream->port);
        AUTO_CLOSE int server = loopback_socket(stream->target, &address, 0);
        if (server >= 0 && connect(server, &address.any, address.size) == 0)
            return take_fd(&server);
    }
    return -1;
}

static void abandon(struct stream *stream)
{
    reset_on_close(stream->client);
    draining--;
    release(stream);
}

static void *carry(void *context)
{
    struct stream *stream = context;
    stream->server = connect_to_server(stream);
    if (stream->server < 0 || thread_start(flow_back, stream) < 0)
        abandon(stream);
    else
        flow(stream, stream->client, stream->server);
    return NULL;
}

bool stream_accept(int listener, const struct sandbox *target, unsigned port)
{
    AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct stream *stream = client < 0 ? NULL : malloc(sizeof(*stream));
    if (!stream)
        return false;
    *stream = (struct stream){target, port, take_fd(&client), -1, 2};
    draining++;
    if (++streams > MOST_STREAMS || thread_start(carry, stream) < 0)
        abandon(stream);
    return true;
}

unsigned stream_count_open(void)
{
    return streams;
}

unsigned stream_count_draining(void)
{
    return draining;
}
