#include "trace/sockets.h"

#include <netinet/in.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/un.h>

#include "network/dns.h"

enum {
    DNS_PACKET_LIMIT = 65535,
    FIRST_WRITE_LIMIT = 16 * 1024,
};

union address {
    struct sockaddr any;
    struct sockaddr_in in;
    struct sockaddr_in6 in6;
    struct sockaddr_un local;
    char room[sizeof(struct sockaddr_un) + 1]; /* a path need not end in a NUL */
};

void socket_calls_list(struct arena *arena, watched_calls *calls)
{
    static const struct watched_call watched[] = {
        {.name = "connect"}, {.name = "bind"},     {.name = "listen"},
        {.name = "sendmsg"}, {.name = "sendmmsg"}, {"sendto", .not_null = 4},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(watched); i++)
        VECTOR_PUSH(arena, calls, watched[i]);
}

static bool is_call(const struct task *task, const char *name)
{
    return text_equal(task->call.name, name);
}

/* The first of sendmmsg's messages starts as sendmsg's does. */
static bool read_message(const struct task *task, struct msghdr *message)
{
    return task->call.is_native && task_read(task, task->call.args[1], message, sizeof(*message));
}

/* Of the family AF_UNSPEC where the call names none. */
static union address address_of_call(const struct task *task)
{
    const uint64_t *args = task->call.args + (is_call(task, "sendto") ? 4 : 1);
    uint64_t place = args[0], length = (socklen_t)args[1];
    if (is_call(task, "sendmsg") || is_call(task, "sendmmsg")) {
        struct msghdr message;
        place = read_message(task, &message) ? (uintptr_t)message.msg_name : 0;
        length = place ? message.msg_namelen : 0;
    }
    union address address = {.room = ""};
    if (!place || !task_read(task, place, &address, MIN(length, sizeof(address.local))))
        address.any.sa_family = AF_UNSPEC;
    return address;
}

static bool is_internet(const union address *address)
{
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

/* Both families have it in the same place. */
static unsigned port_of(const union address *address)
{
    return ntohs(address->in.sin_port);
}

/* A copy of the call's socket, or -1. */
static int copy_socket(const struct task *task)
{
    uint64_t process = 0;
    task_status(task, (const char *const[]){"Tgid", NULL}, &process);
    AUTO_CLOSE int handle = pidfd_open((pid_t)process, 0);
    return handle < 0 ? -1 : pidfd_getfd(handle, (int)task->call.args[0], 0);
}

static unsigned protocols_of(const struct task *task)
{
    AUTO_CLOSE int socket = copy_socket(task);
    int protocol = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)}) < 0)
        return PROTOCOL_TCP | PROTOCOL_UDP;
    if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6)
        return PROTOCOL_ICMP;
    return protocol == IPPROTO_UDP ? PROTOCOL_UDP : PROTOCOL_TCP;
}

static void note_destination(struct socket_observer *observer, struct task *task,
                             const union address *address)
{
    struct destination to = {protocols_of(task), subnet_of_socket(&address->any), port_of(address),
                             is_call(task, "connect")};
    if (to.protocols == PROTOCOL_ICMP)
        to.port = 0;
    /* Names pass through `read` and `write` too, which are too common to stop at all the time. */
    observer->listed.arena = observer->arena;
    struct listed_address *listed =
        to.port == DNS_PORT ? NULL : listed_names_connect(&observer->listed, task, &to.address);
    if (to.port == DNS_PORT || (listed && to.protocols == PROTOCOL_TCP)) {
        task->name_socket = (int)task->call.args[0];
        task->listed = listed;
        task->every_call = true;
    }
    if (to.port == DNS_PORT)
        return;
    AUTO_ARENA struct arena per_call = {0};
    const char *key = text_format(&per_call, "%u %u %d %s", to.protocols, to.port,
                                  to.only_connected, subnet_address(&per_call, &to.address));
    if ((to.port || to.protocols == PROTOCOL_ICMP) &&
        map_add(observer->arena, &observer->known, key))
        VECTOR_PUSH(observer->arena, &observer->destinations, to);
}

/* Only the kernel knows the port that it chose. `asked` stands in where it will not tell. */
static void note_own_port(struct socket_observer *observer, const struct task *task,
                          union address asked)
{
    AUTO_CLOSE int socket = copy_socket(task);
    union address own = asked;
    if (socket >= 0 && getsockname(socket, &own.any, &(socklen_t){sizeof(own)}) < 0)
        return;
    if (!is_internet(&own))
        return;
    port_set_mark(&observer->bound, port_of(&own), port_of(&own), true);
    if (is_internet(&asked) && port_of(&asked))
        port_set_mark(&observer->chosen, port_of(&own), port_of(&own), true);
    if (is_call(task, "listen") && port_set_has(&observer->chosen, port_of(&own)))
        port_set_mark(&observer->listening, port_of(&own), port_of(&own), true);
}

/* A job looks names up in the files that it is given, and must not reach the host's resolver. */
static bool is_name_service(const char *path)
{
    return strstr(path, "/run/nscd/") || text_after(path, "/run/systemd/resolve/") ||
           text_after(path, "/run/systemd/userdb/");
}

void socket_add_name(struct socket_observer *observer, const char *address, const char *name)
{
    string_list *names = map_ensure(observer->arena, &observer->names, address, sizeof(*names));
    if (!string_list_has(names, name))
        VECTOR_PUSH(observer->arena, names, name);
}

static void note_answer(struct socket_observer *observer, const struct task *task)
{
    uint64_t place = task->call.args[1];
    struct msghdr message;
    struct iovec part;
    if (is_call(task, "recvmsg")) {
        if (!read_message(task, &message) ||
            !task_read(task, (uintptr_t)message.msg_iov, &part, sizeof(part)))
            return;
        place = (uintptr_t)part.iov_base;
    }
    AUTO_ARENA struct arena per_call = {0};
    size_t length = (size_t)MIN(task->call.result, DNS_PACKET_LIMIT);
    uint8_t *packet = arena_alloc(&per_call, length, 1);
    if (!task_read(task, place, packet, length))
        return;
    struct dns_answer answer = dns_read_answer(observer->arena, packet, length);
    VECTOR_FOREACH (address, &answer.addresses)
        socket_add_name(observer, subnet_address(observer->arena, address), answer.name);
}

static void note_first_write(struct socket_observer *observer, struct task *task)
{
    uint8_t bytes[FIRST_WRITE_LIMIT];
    size_t length = MIN(task->call.args[2], sizeof(bytes));
    if (length && task_read(task, task->call.args[1], bytes, length))
        listed_names_write(&observer->listed, task->listed, bytes, length);
    task->every_call = false;
}

static bool receives(const struct task *task)
{
    return is_call(task, "read") || is_call(task, "recvfrom") || is_call(task, "recvmsg");
}

bool socket_observe_call(struct socket_observer *observer, struct task *task)
{
    bool on_name_socket = task->every_call && (int)task->call.args[0] == task->name_socket;
    if (on_name_socket && is_call(task, "close"))
        task->every_call = false;
    if (on_name_socket && task->listed && (is_call(task, "write") || is_call(task, "sendto")))
        note_first_write(observer, task);
    on_name_socket &= !task->listed;
    task->wants_result =
        is_call(task, "connect") || is_call(task, "listen") || (on_name_socket && receives(task));
    if (task->wants_result || !(is_call(task, "bind") || text_after(task->call.name, "send")))
        return task->wants_result;

    union address address = address_of_call(task);
    bool binds = is_call(task, "bind");
    if (address.any.sa_family == AF_UNIX && *address.local.sun_path)
        file_observe_path(observer->files, task, address.local.sun_path,
                          binds ? INTENT_CREATE | INTENT_ONLY_NEW | INTENT_NO_FOLLOW
                                : INTENT_CONNECT);
    else if (is_internet(&address) && binds)
        task->wants_result = true;
    else if (is_internet(&address))
        note_destination(observer, task, &address);
    return true;
}

static void note_connection(struct socket_observer *observer, struct task *task)
{
    union address address = address_of_call(task);
    const char *path = address.local.sun_path;
    if (is_internet(&address))
        note_destination(observer, task, &address);
    else if (address.any.sa_family == AF_UNIX && *path && !is_name_service(path))
        file_observe_path(observer->files, task, path, INTENT_CONNECT);
}

void socket_observe_result(struct socket_observer *observer, struct task *task)
{
    int64_t result = task->call.result;
    if (is_call(task, "connect") && (result == 0 || result == -EINPROGRESS))
        note_connection(observer, task);
    else if (is_call(task, "bind") && result == 0)
        note_own_port(observer, task, address_of_call(task));
    else if (is_call(task, "listen") && result == 0)
        note_own_port(observer, task, (union address){0});
    else if (receives(task) && result > 0)
        note_answer(observer, task);
}
