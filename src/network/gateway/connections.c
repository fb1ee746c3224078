/* Opens a connection: the job's SYN is held until the server, or the proxy, has answered. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <search.h>
#include <stdlib.h>

#include "network/gateway/connection.h"

enum {
    CONNECTION_LIMIT = 16384,
    ACCEPT_PATIENCE_MS = 5000,
    ACCEPTS_AT_A_TIME = 64,
};

static bool holds_syn(const struct connection *connection)
{
    return connection->state <= ACCEPTING && !connection->is_incoming;
}

static void release_syn(struct gateway *gateway, struct connection *connection)
{
    if (holds_syn(connection))
        tdelete(connection, &gateway->held, flow_compare);
}

void connection_close(struct gateway *gateway, struct connection *connection, bool resets)
{
    struct watch *sides[] = {&connection->job, &connection->outside};
    for (size_t i = 0; i < ARRAY_LENGTH(sides); i++) {
        if (resets && sides[i]->fd >= 0)
            socket_reset_on_close(sides[i]->fd);
        watch_stop(gateway, sides[i]);
    }
    release_syn(gateway, connection);
    relay_end(&connection->out);
    relay_end(&connection->in);
    if (!connection->is_incoming && !connection->is_query)
        route_end(gateway, &connection->route);
    TAILQ_REMOVE(&gateway->connections, connection, link);
    gateway->connection_count--;
    free(connection);
}

static void fail(struct gateway *gateway, struct connection *connection, int code)
{
    if (holds_syn(connection))
        gateway_refuse(gateway, &connection->flow, &connection->syn, code);
    connection_close(gateway, connection, true);
}

static void admit(struct gateway *gateway, struct connection *connection)
{
    connection->state = ACCEPTING;
    connection->deadline = gateway->now + ACCEPT_PATIENCE_MS;
    gateway_send(gateway, connection->syn.bytes, connection->syn.length,
                 &connection->flow.destination, false);
}

static void fail_at_proxy(struct gateway *gateway, struct connection *connection, const char *what)
{
    AUTO_ARENA struct arena arena = {0};
    route_refuse(
        gateway, &connection->route,
        text_format(&arena, "the proxy %s; NO_PROXY names the hosts to reach without it", what));
    fail(gateway, connection, ECONNREFUSED);
}

static void read_proxys_answer(struct gateway *gateway, struct connection *connection)
{
    int proxy = connection->outside.fd;
    unsigned status = 0;
    ssize_t length = recv(proxy, gateway->buffer, INSPECTION_LIMIT, MSG_PEEK);
    if (length < 0 && errno == EAGAIN)
        return;
    length = length > 0 ? proxy_read_answer((char *)gateway->buffer, (size_t)length, &status) : -1;
    AUTO_ARENA struct arena arena = {0};
    if (status / 100 == 2 && recv(proxy, NULL, (size_t)length, MSG_TRUNC) == length)
        admit(gateway, connection);
    else if (length)
        fail_at_proxy(gateway, connection,
                      status ? text_format(&arena, "answered %u", status) : "gave no answer");
}

static void go_on_connected(struct gateway *gateway, struct connection *connection)
{
    if (connection->is_incoming) {
        connection_start_carrying(gateway, connection);
    } else if (connection->proxy && !connection_rewrites_requests(gateway, connection)) {
        AUTO_ARENA struct arena arena = {0};
        /* The proxy could lead a name to a denied address. */
        const char *host = gateway->denies_addresses
                               ? subnet_address(&arena, &connection->flow.destination)
                               : route_host(&arena, &connection->route);
        const char *request =
            proxy_write_connect(&arena, connection->proxy, host, connection->flow.port);
        connection->state = TUNNELING;
        connection->deadline = gateway->now + PATIENCE_MS;
        send(connection->outside.fd, request, strlen(request), 0);
    } else {
        admit(gateway, connection);
    }
}

/* `localhost` is one place with two addresses. False if there is no further one to try. */
static bool find_server(struct gateway *gateway, const struct connection *connection,
                        size_t attempt, union socket_address *server)
{
    const struct subnet *address = &connection->flow.destination;
    size_t count = 1;
    if (connection->proxy) {
        const subnet_list *list = gateway_proxy_addresses(gateway, connection->proxy);
        count = list->count;
        address = attempt < count ? &list->items[attempt] : address;
    } else if (address_is_localhost(address)) {
        count = FAMILY_COUNT;
        address = &localhost[(family_index(address) + attempt) % FAMILY_COUNT];
    }
    *server = subnet_to_socket(address,
                               connection->proxy ? connection->proxy->port : connection->flow.port);
    return attempt < count;
}

static int open_socket(struct gateway *gateway, const struct connection *connection, int family)
{
    bool inside = connection->is_incoming || (gateway->is.settings->engine && !connection->proxy);
    int fd = gateway_socket(gateway, inside, family, SOCK_STREAM, 0);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

/* A second `connect` tells how the first has gone. */
static void go_on_connecting(struct gateway *gateway, struct connection *connection)
{
    struct watch *side = connection->is_incoming ? &connection->job : &connection->outside;
    int code = ECONNREFUSED;
    for (union socket_address server;
         find_server(gateway, connection, connection->attempts, &server); connection->attempts++) {
        bool is_new = side->fd < 0;
        int fd = is_new ? open_socket(gateway, connection, server.any.sa_family) : side->fd;
        int state = fd < 0 || connect(fd, &server.any, sizeof(server)) < 0 ? errno : EISCONN;
        if (state == EINPROGRESS)
            state = connect(fd, &server.any, sizeof(server)) < 0 ? errno : EISCONN;
        bool goes_on = (!is_new || watch_start(gateway, side, fd, CONNECTION_EVENTS)) &&
                       (state == EISCONN || state == EALREADY);
        if (goes_on && state == EISCONN)
            go_on_connected(gateway, connection);
        if (goes_on)
            return;
        watch_stop(gateway, side);
        code = connection->attempts ? code : state;
    }
    if (connection->proxy)
        fail_at_proxy(gateway, connection, "could not be reached");
    else
        fail(gateway, connection, code);
}

/* An event may be that of an earlier socket with the same descriptor, so the socket is asked. */
static bool peer_has_closed(int socket)
{
    uint8_t state = TCP_CLOSE; /* the first field of tcp_info */
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof(state)});
    return state == TCP_CLOSE_WAIT || state == TCP_LAST_ACK || state == TCP_CLOSING ||
           state == TCP_CLOSE;
}

static void handle(struct gateway *gateway, struct watch *side, uint32_t events)
{
    struct connection *connection = side->owner;
    struct direction *from = side == &connection->job ? &connection->out : &connection->in;
    from->readable |= (events & ~(uint32_t)EPOLLOUT) != 0;
    from->copies |= (events & EPOLLPRI) != 0;
    connection->job_has_closed |=
        side == &connection->job && events & EPOLLRDHUP && peer_has_closed(side->fd);
    switch (connection->state) {
    case CONNECTING:
        go_on_connecting(gateway, connection);
        break;
    case TUNNELING:
        read_proxys_answer(gateway, connection);
        break;
    case ACCEPTING:
        break;
    case CARRYING:
        connection_carry(gateway, connection);
        break;
    case RESOLVING:
        connection->deadline = gateway->now + PATIENCE_MS;
        if (!resolver_read_stream(gateway, side->fd) || connection->job_has_closed)
            connection_close(gateway, connection, false);
        break;
    }
}

static struct connection *add_connection(struct gateway *gateway, const struct flow *flow)
{
    struct connection *connection =
        gateway->connection_count < CONNECTION_LIMIT ? calloc(1, sizeof(*connection)) : NULL;
    if (!connection)
        return NULL;
    connection->flow = *flow;
    connection->job = connection->outside = (struct watch){-1, handle, connection};
    TAILQ_INSERT_TAIL(&gateway->connections, connection, link);
    gateway->connection_count++;
    return connection;
}

static struct connection *hold(struct gateway *gateway, const struct packet *syn)
{
    struct connection *connection = add_connection(gateway, &syn->flow);
    if (!connection || !tsearch(connection, &gateway->held, flow_compare))
        return NULL;
    connection->syn = *syn;
    connection->syn.bytes = memcpy(connection->syn_bytes, syn->bytes, syn->length);
    return connection;
}

static struct connection *find_held(struct gateway *gateway, const struct flow *flow)
{
    struct connection **found = tfind(flow, &gateway->held, flow_compare);
    return found ? *found : NULL;
}

void connections_take_syn(struct gateway *gateway, const struct packet *syn)
{
    /* One with data is sent again without. */
    if (syn->length > SYN_SIZE_LIMIT)
        return;
    packet_seal(syn);
    struct connection *connection = find_held(gateway, &syn->flow);
    if (connection) { /* The job has sent it again, or has given up and used the port anew. */
        connection->syn.length = syn->length;
        memcpy(connection->syn_bytes, syn->bytes, syn->length);
        if (connection->state == ACCEPTING)
            admit(gateway, connection);
        return;
    }
    struct route route = {0};
    bool is_query = resolver_is_at(gateway, &syn->flow);
    if (!is_query && !route_find(gateway, syn, &route))
        return;
    const struct proxy *proxy = is_query ? NULL : route_proxy(gateway, &route);
    bool is_intercepted = settings_intercept(gateway->is.settings, syn->flow.port);
    if (gateway->is.settings->engine && !is_query && !route.by_name && !proxy && !is_intercepted) {
        gateway_send(gateway, syn->bytes, syn->length, &syn->flow.destination, true);
        return;
    }
    if (!(connection = hold(gateway, syn))) {
        if (!is_query)
            route_refuse(gateway, &route, "the job had 16,384 connections, which is the limit");
        gateway_refuse(gateway, &syn->flow, syn, ECONNREFUSED);
        return;
    }
    connection->route = route;
    connection->proxy = proxy;
    connection->is_query = is_query;
    connection->is_intercepted = is_intercepted;
    if (is_query)
        admit(gateway, connection);
    else if (!proxy && names_is_stand_in(&gateway->names, &syn->flow.destination))
        fail_at_proxy(gateway, connection, "is not set for this port");
    else
        go_on_connecting(gateway, connection);
}

static void take_accepted(struct gateway *gateway, int fd, const union socket_address *peer)
{
    union socket_address own = {0};
    getsockname(fd, &own.any, &(socklen_t){sizeof(own)});
    const struct flow flow = {subnet_of_socket(&peer->any), subnet_of_socket(&own.any),
                              ntohs(peer->four.sin_port), ntohs(own.four.sin_port), PROTOCOL_TCP};
    struct connection *connection = find_held(gateway, &flow);
    if (!connection || connection->state != ACCEPTING) {
        socket_reset_on_close(fd);
        close_fd(&fd);
    } else if (watch_start(gateway, &connection->job, fd, CONNECTION_EVENTS)) {
        release_syn(gateway, connection);
        connection->state = RESOLVING;
        connection->deadline = gateway->now + PATIENCE_MS;
        if (!connection->is_query)
            connection_start_carrying(gateway, connection);
    }
}

/* A client without a descriptor would wake us for ever, so another that waits gives way. */
static bool give_up_one(struct gateway *gateway)
{
    struct connection *connection;
    TAILQ_FOREACH(connection, &gateway->connections, link)
    {
        if (holds_syn(connection) && connection->outside.fd >= 0) {
            fail(gateway, connection, ECONNREFUSED);
            return true;
        }
    }
    return false;
}

static bool turn_away(struct gateway *gateway, int listener)
{
    close_fd(&gateway->spare);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC); /* without a flag, musl calls accept */
    bool was_waiting = fd >= 0;
    if (was_waiting)
        socket_reset_on_close(fd);
    close_fd(&fd);
    gateway->spare = fcntl(gateway->epoll, F_DUPFD, 0);
    return was_waiting;
}

void connections_accept(struct gateway *gateway, struct watch *listener, uint32_t events)
{
    (void)events;
    for (int i = 0; i < ACCEPTS_AT_A_TIME; i++) {
        union socket_address peer = {0};
        int fd = accept4(listener->fd, &peer.any, &(socklen_t){sizeof(peer)}, SOCK_NONBLOCK);
        if (fd >= 0)
            take_accepted(gateway, fd, &peer);
        else if (errno != EMFILE || !(gateway_freed_descriptor(gateway) || give_up_one(gateway) ||
                                      turn_away(gateway, listener->fd)))
            return;
    }
}

void connections_take_arrival(struct gateway *gateway, struct watch *channel, uint32_t events)
{
    (void)events;
    unsigned port = 0;
    AUTO_CLOSE int client = -1;
    struct error gone;
    if (message_receive(channel->fd, PAYLOAD(&port), &client, "", &gone) == CHANNEL_CLOSED)
        watch_stop(gateway, channel);
    const struct flow flow = {.destination = localhost[0], .port = (uint16_t)port};
    struct connection *connection = client < 0 ? NULL : add_connection(gateway, &flow);
    if (!connection)
        return;
    connection->is_incoming = true;
    if (watch_start(gateway, &connection->outside, take_fd(&client), CONNECTION_EVENTS))
        go_on_connecting(gateway, connection);
    else
        connection_close(gateway, connection, true);
}

void connections_expire(struct gateway *gateway)
{
    for (struct connection *each = TAILQ_FIRST(&gateway->connections), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->deadline || gateway->now < each->deadline)
            continue;
        if (each->state == TUNNELING)
            fail_at_proxy(gateway, each, "gave no answer");
        else
            fail(gateway, each, ECONNREFUSED);
    }
}

bool connections_are_sending(const struct gateway *gateway)
{
    const struct connection *each;
    TAILQ_FOREACH(each, &gateway->connections, link)
    {
        if (each->state == CARRYING && !each->out.done)
            return true;
    }
    return false;
}

void connections_end(struct gateway *gateway)
{
    for (struct connection *each = TAILQ_FIRST(&gateway->connections), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        connection_close(gateway, each, !each->out.done);
    }
}
