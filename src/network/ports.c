#include "network/ports.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>

#include "linux/channel.h"
#include "network/listeners.h"
#include "network/requests.h"
#include "network/special_addresses.h"

enum {
    CLIENTS_AT_A_TIME = 16,
    RETRY_PAUSE_MS = 20,
    REMAP_ATTEMPTS = 8, /* a port that is free on 127.0.0.1 may be taken on ::1 */
};

struct forward {
    unsigned port, host_port;
    int sockets[FAMILY_COUNT];
};

/* What epoll tells of a listening socket. */
union listener {
    struct {
        int socket;
        unsigned port;
    };
    uint64_t packed;
};

static int listen_on(struct ports *ports, struct forward *forward, size_t family)
{
    union socket_address address = subnet_to_socket(&localhost[family], forward->host_port);
    AUTO_CLOSE int fd =
        socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct epoll_event event = {EPOLLIN, {.u64 = (union listener){{fd, forward->port}}.packed}};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &(socklen_t){sizeof(address)}) < 0 ||
        epoll_ctl(ports->clients, EPOLL_CTL_ADD, fd, &event) < 0)
        return -1;
    forward->host_port = ntohs(address.four.sin_port); /* at one place in both families */
    forward->sockets[family] = take_fd(&fd);
    return 0;
}

static int listen_on_both(struct ports *ports, struct forward *forward, unsigned port)
{
    forward->host_port = port;
    if (listen_on(ports, forward, 0) < 0)
        return -1;
    if (listen_on(ports, forward, 1) == 0 || errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)
        return 0;
    close_fd(&forward->sockets[0]);
    return -1;
}

/* Returns -1 with errno set. */
static int add_forward(struct ports *ports, unsigned port)
{
    struct forward forward = {port, port, {-1, -1}};
    int result = listen_on_both(ports, &forward, port);
    for (int i = 0; result < 0 && ports->settings->port_remap && i < REMAP_ATTEMPTS; i++)
        result = listen_on_both(ports, &forward, 0);
    if (result < 0)
        return -1;
    port_set_mark(&ports->forwarded, port, port, true);
    VECTOR_PUSH(&ports->arena, &ports->forwards, forward);
    return 0;
}

static void remove_forward(struct ports *ports, size_t index)
{
    struct forward *forward = &ports->forwards.items[index];
    port_set_mark(&ports->forwarded, forward->port, forward->port, false);
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        close_fd(&forward->sockets[i]);
    *forward = ports->forwards.items[--ports->forwards.count];
}

int ports_open(struct ports *ports, const struct sandbox *sandbox, const struct settings *settings,
               struct error *err)
{
    *ports = (struct ports){.sandbox = sandbox, .settings = settings, .clients = -1};
    if (settings->engine || port_set_is_empty(&settings->bindable))
        return 0;
    ports->follows = memcmp(&settings->bindable, &settings->listed, sizeof(settings->listed)) != 0;
    ports->clients = epoll_create1(EPOLL_CLOEXEC);
    if (ports->clients < 0)
        return error_errno(err, "prepare to forward ports");
    for (unsigned port = 1; port < PORT_COUNT; port++) {
        if (!port_set_has(&settings->listed, port) || add_forward(ports, port) == 0)
            continue;
        error_errno(err, "%s: listen on port %u of the host", settings->bind_place, port);
        return error_advise(err, errno == EMFILE
                                     ? "each takes two descriptors, so raise ulimit -Hn"
                                     : "choose another, or set network.port_remap (--port-remap)");
    }
    return 0;
}

void ports_accept(struct ports *ports, int gateway)
{
    struct epoll_event event;
    for (int i = 0; i < CLIENTS_AT_A_TIME && epoll_wait(ports->clients, &event, 1, 0) == 1; i++) {
        union listener listener = {.packed = event.data.u64};
        bool has_room = poll(&(struct pollfd){gateway, POLLOUT, 0}, 1, 0) == 1;
        AUTO_CLOSE int client =
            has_room ? accept4(listener.socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
        if (client < 0) {
            /* The client stays queued, and would wake us at once. */
            poll(NULL, 0, has_room ? RETRY_PAUSE_MS : 0);
            return;
        }
        message_send(gateway, TELL_ARRIVAL, PAYLOAD(&listener.port), client);
    }
}

static int find_listeners(void *in_use, struct error *err)
{
    (void)err;
    listeners_find("/proc/thread-self", in_use);
    return 0;
}

static bool is_wanted(const struct settings *settings, const struct port_set *in_use, unsigned port)
{
    return port_set_has(&settings->listed, port) ||
           (port_set_has(&settings->bindable, port) && port_set_has(in_use, port));
}

bool ports_follow(struct ports *ports)
{
    struct port_set in_use = {0};
    struct error err;
    if (sandbox_run(ports->sandbox, find_listeners, &in_use, &err) < 0)
        return false;
    bool changed = false;
    for (size_t i = ports->forwards.count; i-- > 0;) {
        if (!is_wanted(ports->settings, &in_use, ports->forwards.items[i].port)) {
            remove_forward(ports, i);
            changed = true;
        }
    }
    for (unsigned port = 1; port < PORT_COUNT; port++)
        if (is_wanted(ports->settings, &in_use, port) && !port_set_has(&ports->forwarded, port))
            changed |= add_forward(ports, port) == 0;
    return changed;
}

void ports_close(struct ports *ports)
{
    ports->follows = false;
    while (ports->forwards.count)
        remove_forward(ports, 0);
}

struct json *ports_to_json(struct arena *arena, const struct ports *ports)
{
    struct json *list = json_array(arena);
    VECTOR_FOREACH (forward, &ports->forwards) {
        struct json *entry = json_append(list, json_object(arena));
        json_add(entry, "job", json_uint(arena, forward->port));
        json_add(entry, "host", json_uint(arena, forward->host_port));
    }
    return list;
}
