#include "network/ports.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>

#include "network/listeners.h"
#include "network/stream.h"

enum {
    ARRIVALS_AT_A_TIME = 256,
    RETRY_PAUSE_MS = 20,
    REMAP_ATTEMPTS = 8, /* a port that is free on 127.0.0.1 may be taken on ::1 */
};

struct forward {
    enum side side; /* on which it listens */
    unsigned port;  /* on the other side */
    unsigned listening_port;
    int sockets[LOOPBACK_COUNT];
};

/* What epoll tells of a listening socket. */
union arrival {
    struct {
        int socket;
        uint16_t port, side;
    };
    uint64_t packed;
};

static const struct port_policy *policy_of(const struct ports *ports, enum side side)
{
    return side == SIDE_HOST ? &ports->settings->published : &ports->settings->host_tcp;
}

/* NULL for the host. */
static const struct sandbox *sandbox_of(const struct ports *ports, enum side side)
{
    return side == SIDE_JOB ? ports->sandbox : NULL;
}

static int listen_on(struct ports *ports, struct forward *forward, size_t loopback)
{
    struct loopback_address address = loopback_address(loopback, forward->listening_port);
    AUTO_CLOSE int fd = loopback_socket(sandbox_of(ports, forward->side), &address, SOCK_NONBLOCK);
    union arrival arrival = {{fd, (uint16_t)forward->port, (uint16_t)forward->side}};
    struct epoll_event event = {EPOLLIN, {.u64 = arrival.packed}};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, address.size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &address.size) < 0 ||
        epoll_ctl(ports->arrivals, EPOLL_CTL_ADD, fd, &event) < 0)
        return -1;
    forward->listening_port = ntohs(address.four.sin_port); /* at one place in both families */
    forward->sockets[loopback] = take_fd(&fd);
    return 0;
}

static int listen_on_both(struct ports *ports, struct forward *forward, unsigned port)
{
    forward->listening_port = port;
    if (listen_on(ports, forward, 0) < 0)
        return -1;
    if (listen_on(ports, forward, 1) == 0 || errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)
        return 0;
    close_fd(&forward->sockets[0]);
    return -1;
}

static void mark_forward(struct ports *ports, const struct forward *forward, bool open)
{
    port_set_mark(&ports->held[forward->side], forward->listening_port, forward->listening_port,
                  open);
    port_set_mark(&ports->forwarded[forward->side], forward->port, forward->port, open);
}

/* Returns -1 with errno set. */
static int add_forward(struct ports *ports, enum side side, unsigned port)
{
    struct forward forward = {side, port, port, {-1, -1}};
    int result = listen_on_both(ports, &forward, port);
    bool remaps = side == SIDE_HOST && ports->settings->port_remap;
    for (int i = 0; result < 0 && remaps && i < REMAP_ATTEMPTS; i++)
        result = listen_on_both(ports, &forward, 0);
    if (result < 0)
        return -1;
    mark_forward(ports, &forward, true);
    VECTOR_PUSH(&ports->arena, &ports->forwards, forward);
    return 0;
}

static void remove_forward(struct ports *ports, size_t index)
{
    struct forward *forward = &ports->forwards.items[index];
    mark_forward(ports, forward, false);
    for (size_t i = 0; i < LOOPBACK_COUNT; i++)
        close_fd(&forward->sockets[i]);
    *forward = ports->forwards.items[--ports->forwards.count];
}

static int hold_listed(struct ports *ports, enum side side, struct error *err)
{
    const struct port_policy *policy = policy_of(ports, side);
    ports->follows[side] = memcmp(&policy->allowed, &policy->listed, sizeof(policy->listed)) != 0;
    for (unsigned port = 1; port < PORT_COUNT; port++) {
        if (!port_set_has(&policy->listed, port) || add_forward(ports, side, port) == 0)
            continue;
        if (side == SIDE_JOB)
            return error_errno(err, "open localhost:%u in the job", port);
        error_errno(err, "%s: listen on port %u of the host", ports->settings->bind_place, port);
        return error_advise(err, "choose another, or set network.port_remap (--port-remap)");
    }
    return 0;
}

int ports_open(struct ports *ports, const struct sandbox *sandbox, const struct settings *settings,
               struct error *err)
{
    ports->sandbox = sandbox;
    ports->settings = settings;
    ports->arrivals = epoll_create1(EPOLL_CLOEXEC);
    if (ports->arrivals < 0)
        return error_errno(err, "prepare to forward ports");
    if (!settings->connects)
        return 0;
    if (hold_listed(ports, SIDE_HOST, err) < 0 || hold_listed(ports, SIDE_JOB, err) < 0)
        return -1;
    ports_follow(ports);
    return 0;
}

void ports_accept(struct ports *ports)
{
    struct epoll_event event;
    for (int i = 0; i < ARRIVALS_AT_A_TIME && epoll_wait(ports->arrivals, &event, 1, 0) == 1; i++) {
        union arrival arrival = {.packed = event.data.u64};
        if (!stream_accept(arrival.socket, sandbox_of(ports, !arrival.side), arrival.port)) {
            /* Out of descriptors, the client stays queued, and would wake us at once. */
            poll(NULL, 0, RETRY_PAUSE_MS);
            return;
        }
    }
}

static int find_listeners(void *in_use, struct error *err)
{
    (void)err;
    listeners_find("/proc/thread-self", PROTOCOL_TCP, in_use);
    return 0;
}

static bool follow_side(struct ports *ports, enum side side)
{
    struct port_set in_use = {0};
    struct error err;
    if (side == SIDE_JOB)
        find_listeners(&in_use, &err);
    else if (sandbox_run(ports->sandbox, find_listeners, &in_use, &err) < 0)
        return false;
    /* Our own sockets are no servers: a connection would go round and round. */
    for (size_t i = 0; i < sizeof(in_use.bits); i++)
        in_use.bits[i] &= (uint8_t)~ports->held[!side].bits[i];

    const struct port_policy *policy = policy_of(ports, side);
    bool changed = false;
    for (size_t i = ports->forwards.count; i-- > 0;) {
        const struct forward *forward = &ports->forwards.items[i];
        if (forward->side == side && !port_policy_wants(policy, &in_use, forward->port)) {
            remove_forward(ports, i);
            changed = true;
        }
    }
    for (unsigned port = 1; port < PORT_COUNT; port++)
        if (port_policy_wants(policy, &in_use, port) &&
            !port_set_has(&ports->forwarded[side], port))
            changed |= add_forward(ports, side, port) == 0;
    return changed;
}

bool ports_follow(struct ports *ports)
{
    bool changed = ports->follows[SIDE_HOST] && follow_side(ports, SIDE_HOST);
    return (ports->follows[SIDE_JOB] && follow_side(ports, SIDE_JOB)) || changed;
}

void ports_close(struct ports *ports)
{
    while (ports->forwards.count)
        remove_forward(ports, 0);
}

struct json *ports_to_json(struct arena *arena, const struct ports *ports)
{
    struct json *list = json_array(arena);
    VECTOR_FOREACH (forward, &ports->forwards) {
        if (forward->side != SIDE_HOST)
            continue;
        struct json *entry = json_append(list, json_object(arena));
        json_add(entry, "job", json_uint(arena, forward->port));
        json_add(entry, "host", json_uint(arena, forward->listening_port));
    }
    return list;
}
