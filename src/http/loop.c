#include "http/loop.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "http/peer.h"
#include "http/request.h"
#include "http/tls.h"
#include "linux/channel.h"
#include "network/client_hello.h"
#include "network/events.h"

enum {
    ROUNDS_AT_A_TIME = 8,
    CONNECTION_LIMIT = 4096,
    MEMORY_LIMIT = 256 * 1024 * 1024,
    PAUSE_MS = 10,
    LINGER_MS = 5000,
};

struct loop {
    struct interceptor *shared;
    int epoll, gateway;
    int64_t now;
    int64_t end; /* once the job has ended */
    bool is_orphaned;
    int64_t next_sweep; /* 0 for none */
    LIST_HEAD(, http_connection) connections;
    size_t count;
    VECTOR(struct http_connection *) by_descriptor;
};

static void close_connection(struct loop *loop, struct http_connection *connection)
{
    AUTO_ARENA struct arena arena = {0};
    struct record *record = &loop->shared->record;
    const char *destination = connection_destination(&arena, connection);
    /* A rule for the request would open its host too. */
    bool lacks_rule = connection->is.lacks_rule && !connection->lacked_rule;
    record_add(record, &record->allowed,
               (struct use){destination, lacks_rule ? destination : NULL, NULL, 1,
                            connection->server.sent, connection->server.received, false});
    if (connection->version)
        connection->version->end(connection);
    if (connection->is_cut_short && !connection->is_tls)
        socket_reset_on_close(connection->job.fd);
    struct peer *peers[] = {&connection->job, &connection->server};
    for (size_t i = 0; i < ARRAY_LENGTH(peers); i++) {
        loop->by_descriptor.items[peers[i]->fd] = NULL;
        peer_close(peers[i]);
    }
    LIST_REMOVE(connection, link);
    loop->count--;
    free(connection);
}

/* The gateway has seen the first bytes. HTTP/2 without TLS starts with the method PRI. */
static void find_version(struct http_connection *connection)
{
    char start[4] = "";
    if (!connection->is_tls && recv(connection->job.fd, start, sizeof(start), MSG_PEEK) > 0)
        connection->is_tls = *start == TLS_HANDSHAKE && !connection->is.is_proxys;
    if (connection->is_tls)
        tls_shake_hands(connection);
    else if (memcmp(start, "PRI ", sizeof(start)) == 0 && !connection->is.is_proxys)
        connection->version = &http2;
    else
        connection->version = &http1;
    if (connection->version)
        connection->version->start(connection);
}

/* Returns whether anything moved. */
static bool move(struct loop *loop, struct http_connection *connection)
{
    struct peer *job = &connection->job, *server = &connection->server;
    bool moved = false;
    if (!connection->version && !connection->is_done)
        find_version(connection);
    if (connection->version) {
        if ((moved = !connection->is_done && peer_read(server)))
            connection->heard = loop->now;
        moved |= peer_read(job);
    }
    if (connection->version && !connection->is_done)
        connection->version->advance(connection);
    /* A close with unread bytes would be a reset, which could cost the job our answer. */
    if (connection->is_done) {
        queue_clear(&job->in);
        job->closing = server->closing = true;
    }
    bool was_full = peer_is_full(job) || peer_is_full(server);
    bool wrote = peer_write(server, !job->broke);
    wrote |= peer_write(job, !connection->is_cut_short);
    return (moved && (job->readable || server->readable || job->tls)) || (wrote && was_full) ||
           (wrote && (peer_has_unsent(job) || peer_has_unsent(server)));
}

static void sweep_by(struct loop *loop, int64_t time)
{
    if (!loop->next_sweep || time < loop->next_sweep)
        loop->next_sweep = time;
}

static bool is_over(const struct loop *loop, const struct http_connection *connection)
{
    const struct peer *job = &connection->job;
    if (loop->end && job->ended && !peer_has_unsent(&connection->server))
        return true;
    return connection->is_done && job->is_shut &&
           (connection->is_cut_short || (job->ended && !peer_has_unsent(&connection->server)));
}

static void serve(struct loop *loop, struct http_connection *connection)
{
    size_t memory_before = queues_memory();
    int rounds = 0;
    while (move(loop, connection) && ++rounds < ROUNDS_AT_A_TIME)
        continue;
    if (queues_memory() > MEMORY_LIMIT && queues_memory() > memory_before) {
        AUTO_ARENA struct arena arena = {0};
        request_refuse(&arena, connection, 0,
                       "256 MiB were waiting to be read, which is the limit");
        connection->is_done = connection->is_cut_short = connection->job.is_shut = true;
    }
    if (is_over(loop, connection)) {
        close_connection(loop, connection);
        return;
    }
    if (connection->is_done && connection->job.is_shut && !connection->deadline)
        sweep_by(loop, connection->deadline = loop->now + LINGER_MS);
    if (connection->holds_back)
        sweep_by(loop, loop->now + PAUSE_MS);
    if (rounds == ROUNDS_AT_A_TIME) {
        events_repeat(loop->epoll, connection->job.fd);
        events_repeat(loop->epoll, connection->server.fd);
    }
}

static void sweep(struct loop *loop)
{
    loop->next_sweep = 0;
    for (struct http_connection *each = LIST_FIRST(&loop->connections), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->deadline && loop->now >= each->deadline) {
            close_connection(loop, each);
            continue;
        }
        if (each->deadline)
            sweep_by(loop, each->deadline);
        if (each->holds_back && loop->now - each->heard >= PAUSE_MS &&
            !peer_has_unsent(&each->job)) {
            each->holds_back = false;
            each->version->release(each);
            serve(loop, each);
        } else if (each->holds_back || loop->end) {
            serve(loop, each);
        }
    }
}

static void watch(struct loop *loop, struct http_connection *connection, struct peer *peer, int fd)
{
    *peer = (struct peer){.fd = fd, .readable = true};
    while (loop->by_descriptor.count <= (size_t)fd)
        VECTOR_PUSH(&loop->shared->arena, &loop->by_descriptor, NULL);
    loop->by_descriptor.items[fd] = connection;
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){CONNECTION_EVENTS, {.fd = fd}}) < 0)
        abort();
}

static void take_message(struct loop *loop)
{
    struct handover is;
    struct error gone;
    AUTO_CLOSE int job = -1;
    AUTO_CLOSE int server = -1;
    int kind = message_receive(loop->gateway, PAYLOAD(&is), &job, "", &gone);
    if (kind == INTERCEPTOR_TAKE)
        kind = message_receive(loop->gateway, NO_PAYLOAD, &server, "", &gone);
    loop->is_orphaned = kind == CHANNEL_CLOSED;
    if (kind == INTERCEPTOR_FINISH) {
        loop->end = loop->now + LINGER_MS;
        sweep_by(loop, loop->now);
    }
    if (kind != INTERCEPTOR_TAKE)
        return;
    bool has_room = job >= 0 && server >= 0 && loop->count < CONNECTION_LIMIT;
    struct http_connection *connection = has_room ? calloc(1, sizeof(*connection)) : NULL;
    if (!connection) {
        record_warn(&loop->shared->record,
                    "connections under HTTP rules were reset, as the job had 4,096 of them, or "
                    "half as many as the hard limit on descriptors (ulimit -Hn)");
        return;
    }
    *connection = (struct http_connection){.shared = loop->shared, .is = is};
    connection->masked = connection_takes_secrets(connection) ? &loop->shared->secrets : NULL;
    LIST_INSERT_HEAD(&loop->connections, connection, link);
    loop->count++;
    watch(loop, connection, &connection->job, take_fd(&job));
    watch(loop, connection, &connection->server, take_fd(&server));
}

static void take_event(struct loop *loop, const struct epoll_event *event)
{
    size_t fd = (size_t)event->data.fd;
    if (!loop->by_descriptor.items || fd >= loop->by_descriptor.count)
        return;
    struct http_connection *connection = loop->by_descriptor.items[fd];
    if (!connection)
        return;
    struct peer *peer =
        event->data.fd == connection->job.fd ? &connection->job : &connection->server;
    peer->readable |= (event->events & ~(uint32_t)EPOLLOUT) != 0;
    peer->hung_up |= (event->events & (EPOLLRDHUP | EPOLLERR)) != 0;
    serve(loop, connection);
}

/* New sockets are taken last, so that no event of a closed one is put down to them. */
static void turn(struct loop *loop)
{
    struct epoll_event events[EVENTS_AT_A_TIME];
    int64_t wake = loop->next_sweep ?: loop->end;
    int count = events_await(loop->epoll, events,
                             !wake              ? -1
                             : wake > loop->now ? (int)(wake - loop->now)
                                                : 0);
    loop->now = clock_milliseconds();
    bool has_message = false;
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == loop->gateway)
            has_message = true;
        else
            take_event(loop, &events[i]);
    }
    if (has_message)
        take_message(loop);
    if (loop->next_sweep && loop->now >= loop->next_sweep)
        sweep(loop);
}

void loop_run(struct interceptor *shared, int epoll, int gateway)
{
    struct loop loop = {.shared = shared, .epoll = epoll, .gateway = gateway};
    while (!loop.is_orphaned && !(loop.end && (!loop.count || loop.now >= loop.end)))
        turn(&loop);
    for (struct http_connection *each = LIST_FIRST(&loop.connections), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        close_connection(&loop, each);
    }
    interceptor_send_record(gateway, &shared->record);
}
