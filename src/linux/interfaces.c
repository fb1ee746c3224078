#include "linux/interfaces.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    BATCH_SIZE = 32 * 1024, /* the most that the kernel puts in one datagram of a dump */
};

typedef VECTOR(void *) netlink_messages; /* each a struct nlmsghdr */

int interfaces_open(struct error *err)
{
    int route = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    return route < 0 ? error_errno(err, "open a routing socket") : route;
}

/* In the namespace of `route`; 0 if there is no such interface. */
static int find_index(int route, const char *name)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    return ioctl(route, SIOCGIFINDEX, &request) < 0 ? 0 : request.ifr_ifindex;
}

/* Sends a request and gathers the answers up to its acknowledgement. Returns -1 with errno set. */
static int ask(struct arena *arena, int route, const struct nlmsghdr *request,
               netlink_messages *answers)
{
    if (send(route, request, request->nlmsg_len, 0) < 0)
        return -1;
    for (;;) {
        struct nlmsghdr *answer = arena_alloc(arena, BATCH_SIZE, 1);
        ssize_t left = TEMP_FAILURE_RETRY(recv(route, answer, BATCH_SIZE, 0));
        if (left < 0)
            return -1;
        for (; NLMSG_OK(answer, left); answer = NLMSG_NEXT(answer, left)) {
            if (answer->nlmsg_type == NLMSG_ERROR || answer->nlmsg_type == NLMSG_DONE) {
                errno = -*(const int *)NLMSG_DATA(answer);
                return errno ? -1 : 0;
            }
            VECTOR_PUSH(arena, answers, answer);
        }
    }
}

static int list_addresses(struct arena *arena, int route, netlink_messages *addresses)
{
    struct {
        struct nlmsghdr header;
        struct ifaddrmsg any;
    } request = {.header = {sizeof(request), RTM_GETADDR, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}};
    return ask(arena, route, &request.header, addresses);
}

static int move_link(struct arena *arena, int route, int index, const char *name, pid_t pid)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
        struct rtattr pid_header;
        pid_t pid;
        struct rtattr name_header;
        char name[IF_NAMESIZE];
    } request = {
        .header = {sizeof(request), RTM_SETLINK, NLM_F_REQUEST | NLM_F_ACK, 0, 0},
        .link = {.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP},
        .pid_header = {RTA_LENGTH(sizeof(pid)), IFLA_NET_NS_PID},
        .pid = pid,
        .name_header = {RTA_LENGTH(IF_NAMESIZE), IFLA_IFNAME},
    };
    snprintf(request.name, sizeof(request.name), "%s", name);
    return ask(arena, route, &request.header, &(netlink_messages){0});
}

/* The kernel's own description of an address serves as the request for it. */
static int add_address(struct arena *arena, int route, struct nlmsghdr *described, int index)
{
    struct ifaddrmsg *address = NLMSG_DATA(described);
    address->ifa_index = (uint32_t)index;
    ssize_t left = IFA_PAYLOAD(described);
    for (struct rtattr *part = IFA_RTA(address); RTA_OK(part, left); part = RTA_NEXT(part, left))
        if (part->rta_type == IFA_LABEL) /* the interface's former name */
            part->rta_type = IFA_UNSPEC;
    described->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE;
    return ask(arena, route, described, &(netlink_messages){0});
}

static const char *choose_name(struct arena *arena, int inside, const char *pattern)
{
    const char *mark = strstr(pattern, "%d");
    for (int number = 0; mark; number++) {
        const char *name =
            text_format(arena, "%.*s%d%s", (int)(mark - pattern), pattern, number, mark + 2);
        if (strlen(name) >= IF_NAMESIZE || !find_index(inside, name))
            return name;
    }
    return pattern;
}

int interfaces_move(const struct oci_net_device *device, pid_t pid, int inside, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int host = interfaces_open(err);
    if (host < 0)
        return -1;
    int index = find_index(host, device->host_name);
    const char *name = choose_name(&arena, inside, device->name);
    if (!index)
        return error_set(err, "the host has no interface %s", device->host_name);
    if (find_index(inside, name))
        return error_set(err, "the container has an interface %s already; choose another name",
                         name);

    /* The kernel drops an interface's addresses when it changes namespace. */
    netlink_messages addresses = {0};
    if (list_addresses(&arena, host, &addresses) < 0 ||
        move_link(&arena, host, index, name, pid) < 0)
        return error_errno(err, "move %s into the container", device->host_name);
    VECTOR_FOREACH (described, &addresses) {
        const struct ifaddrmsg *address = NLMSG_DATA(*described);
        bool kept = address->ifa_index == (uint32_t)index && address->ifa_flags & IFA_F_PERMANENT &&
                    address->ifa_scope == RT_SCOPE_UNIVERSE;
        if (kept && add_address(&arena, inside, *described, find_index(inside, name)) < 0)
            return error_errno(err, "give %s its addresses back", name);
    }
    return 0;
}
