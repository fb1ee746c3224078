#include "network/capture.h"

#include <linux/fib_rules.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/tcp.h>

/* The host's default may pace each packet by a timer, which is wasted on the loopback. */
#define CONGESTION_CONTROL "reno"

enum {
    LAST_LISTENER_PORT = 16, /* any will do, but a container cannot bind it beside us */
    LOG_GROUP = 0x5a1,
    ROUTE_TABLE = 0x5a1,
    RULE_PRIORITY = 1,
    QUEUE_SIZE = 8 * 1024 * 1024, /* or as much as net.core.rmem_max allows */
};

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

static int marked_socket(int family, int type, int protocol, enum mark mark)
{
    AUTO_CLOSE int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    return fd < 0 || set_option(fd, SOL_SOCKET, SO_MARK, (int)mark) < 0 ? -1 : take_fd(&fd);
}

int capture_passing_socket(int family, int type)
{
    return marked_socket(family, type, 0, MARK_PASSED);
}

static int open_listener(const struct subnet *address, unsigned port)
{
    union socket_address at = subnet_to_socket(address, port);
    AUTO_CLOSE int fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || set_option(fd, IPPROTO_IP, IP_TRANSPARENT, true) < 0 ||
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, CONGESTION_CONTROL,
                   sizeof(CONGESTION_CONTROL)) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, true) < 0 || bind(fd, &at.any, sizeof(at)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

/* Returns -1 with errno set. */
static int open_sockets(struct capture *capture, size_t index, bool engine)
{
    int family = gateway_addresses[index].family, raw = SOCK_RAW | SOCK_NONBLOCK;
    int *listener = &capture->listeners[index];
    /* The gateway of a container that is restarted may not have gone yet. */
    while ((*listener = open_listener(&gateway_addresses[index], capture->port)) < 0 &&
           errno == EADDRINUSE && !index && capture->port < LAST_LISTENER_PORT)
        capture->port++;
    if (*listener < 0 ||
        (capture->admitters[index] = marked_socket(family, raw, IPPROTO_RAW, MARK_ADMITTED)) < 0)
        return -1;
    return engine ? capture->passers[index] = marked_socket(family, raw, IPPROTO_RAW, MARK_PASSED)
                  : 0;
}

static void *add_request(struct netlink *routing, uint16_t type, size_t size)
{
    return netlink_add(routing, type, NLM_F_CREATE | NLM_F_EXCL, size);
}

/* A job has no other way out. Under an engine, only what is marked takes the route. */
static int add_routes(struct netlink *routing, const struct subnet *own, bool engine)
{
    uint8_t family = (uint8_t)own->family;
    if (engine) {
        *(struct fib_rule_hdr *)add_request(routing, RTM_NEWRULE, sizeof(struct fib_rule_hdr)) =
            (struct fib_rule_hdr){.family = family, .action = FR_ACT_TO_TBL};
        mnl_attr_put_u32(routing->message, FRA_PRIORITY, RULE_PRIORITY);
        mnl_attr_put_u32(routing->message, FRA_FWMARK, MARK_CAUGHT);
        mnl_attr_put_u32(routing->message, FRA_FWMASK, ~(uint32_t)(MARK_CAUGHT ^ MARK_ADMITTED));
        mnl_attr_put_u32(routing->message, FRA_TABLE, ROUTE_TABLE);
    } else {
        *(struct ifaddrmsg *)add_request(routing, RTM_NEWADDR, sizeof(struct ifaddrmsg)) =
            (struct ifaddrmsg){family, own->length, IFA_F_NODAD, .ifa_index = LOOPBACK_INDEX};
        mnl_attr_put(routing->message, IFA_LOCAL, own->length / 8, own->bytes);
    }
    *(struct rtmsg *)add_request(routing, RTM_NEWROUTE, sizeof(struct rtmsg)) = (struct rtmsg){
        family, .rtm_protocol = RTPROT_STATIC, .rtm_scope = RT_SCOPE_HOST, .rtm_type = RTN_LOCAL};
    mnl_attr_put_u32(routing->message, RTA_TABLE, engine ? ROUTE_TABLE : RT_TABLE_MAIN);
    mnl_attr_put_u32(routing->message, RTA_OIF, LOOPBACK_INDEX);
    if (!engine)
        mnl_attr_put(routing->message, RTA_PREFSRC, own->length / 8, own->bytes);
    struct nlattr *metrics = mnl_attr_nest_start(routing->message, RTA_METRICS);
    mnl_attr_put_strz(routing->message, RTAX_CC_ALGO, CONGESTION_CONTROL);
    mnl_attr_nest_end(routing->message, metrics);
    /* An engine keeps the network of a container that it restarts. */
    return netlink_send(routing) < 0 && errno != EEXIST ? -1 : 0;
}

static int open_log(struct netlink *netfilter)
{
    const struct nfulnl_msg_config_cmd bind = {NFULNL_CFG_CMD_BIND};
    const struct nfulnl_msg_config_mode whole = {htonl(UINT16_MAX), NFULNL_COPY_PACKET, 0};
    netfilter_add(netfilter, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, AF_UNSPEC,
                  netfilter->log_group);
    mnl_attr_put(netfilter->message, NFULA_CFG_CMD, sizeof(bind), &bind);
    mnl_attr_put(netfilter->message, NFULA_CFG_MODE, sizeof(whole), &whole);
    mnl_attr_put_u32(netfilter->message, NFULA_CFG_QTHRESH, htonl(1));
    if (netlink_send(netfilter) < 0 ||
        set_option(netfilter->socket, SOL_NETLINK, NETLINK_NO_ENOBUFS, true) < 0)
        return -1;
    return set_option(netfilter->socket, SOL_SOCKET, SO_RCVBUF, QUEUE_SIZE);
}

struct order {
    struct capture *capture;
    const struct settings *settings;
};

static int open_inside(void *context, struct error *err)
{
    struct capture *capture = ((struct order *)context)->capture;
    const struct settings *settings = ((struct order *)context)->settings;
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    struct netlink netlink = netlink_new(&arena, routes);
    *(struct ifinfomsg *)netlink_add(&netlink, RTM_SETLINK, 0, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    if (add_routes(&netlink, &job_addresses[0], settings->engine) < 0 ||
        open_sockets(capture, 0, settings->engine) < 0)
        return error_errno(err, "lead the container's connections to the gateway");
    /* Where the host has turned IPv6 off, nothing can leave by it. */
    if (add_routes(&netlink, &job_addresses[1], settings->engine) == 0 &&
        open_sockets(capture, 1, settings->engine) < 0)
        return error_errno(err, "lead the container's IPv6 to the gateway");

    netlink.socket = capture->packets =
        socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER);
    netlink.log_group = (uint16_t)(LOG_GROUP + capture->port);
    if (capture->packets < 0 || open_log(&netlink) < 0 ||
        nftables_load(&netlink, settings, capture->port) < 0) {
        error_errno(err, "load the packet filter");
        return error_advise(err, "the kernel needs nf_tables, with log, reject, socket and tproxy");
    }
    return 0;
}

int capture_open(struct capture *capture, const struct sandbox *sandbox,
                 const struct settings *settings, struct error *err)
{
    *capture = (struct capture){-1, {-1, -1}, {-1, -1}, {-1, -1}, .port = 1};
    return sandbox_run(sandbox, open_inside, &(struct order){capture, settings}, err);
}

void capture_close(struct capture *capture)
{
    close_fd(&capture->packets);
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        close_fd(&capture->listeners[i]);
        close_fd(&capture->admitters[i]);
        close_fd(&capture->passers[i]);
    }
}
