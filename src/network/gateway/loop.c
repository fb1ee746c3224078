/* The gateway's life: it confines itself, hands out what arrives, and leaves its record. */
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/rtnetlink.h>
#include <seccomp.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/json_text.h"
#include "network/confine.h"
#include "network/events.h"
#include "network/gateway/gateway.h"
#include "network/interceptor.h"
#include "network/netlink.h"

enum {
    PACKETS_AT_A_TIME = 32,
    SWEEP_PERIOD_MS = 500,
    IDLE_LIMIT_MS = 180 * 1000,
    DRAIN_LIMIT_MS = 5000,
    TCP_SEQUENCE = 4,
};

bool watch_start(struct gateway *gateway, struct watch *watch, int fd, uint32_t events)
{
    watch->fd = fd;
    if (fd < 0 || epoll_ctl(gateway->epoll, EPOLL_CTL_ADD, fd,
                            &(struct epoll_event){events, {.fd = fd}}) < 0) {
        close_fd(&watch->fd);
        return false;
    }
    while (gateway->watches.count <= (size_t)fd)
        VECTOR_PUSH(&gateway->arena, &gateway->watches, NULL);
    gateway->watches.items[fd] = watch;
    return true;
}

void watch_stop(struct gateway *gateway, struct watch *watch)
{
    if (watch->fd >= 0)
        gateway->watches.items[watch->fd] = NULL;
    close_fd(&watch->fd);
}

void gateway_send(struct gateway *gateway, const uint8_t *packet, size_t length,
                  const struct subnet *destination, bool passes)
{
    const struct capture *capture = &gateway->is.capture;
    union socket_address to = subnet_to_socket(destination, 0);
    sendto((passes ? capture->passers : capture->admitters)[family_index(destination)], packet,
           length, 0, &to.any, sizeof(to));
}

void gateway_refuse(struct gateway *gateway, const struct flow *flow, const struct packet *syn,
                    int code)
{
    uint8_t answer[REFUSAL_SIZE];
    enum refusal refusal = code == ENETUNREACH    ? REFUSE_NETWORK
                           : code == EHOSTUNREACH ? REFUSE_HOST
                                                  : REFUSE_PORT;
    /* Linux reports no other error to a socket of UDP, which would wait in vain. */
    refusal = flow->protocol == PROTOCOL_TCP ? refusal : REFUSE_PORT;
    const uint8_t *sequence = syn ? syn->bytes + syn->transport + TCP_SEQUENCE : NULL;
    gateway_send(gateway, answer, packet_refuse(flow, sequence, refusal, answer), &flow->source,
                 false);
}

bool gateway_freed_descriptor(struct gateway *gateway)
{
    if (errno != EMFILE)
        return false;
    if (datagrams_end_oldest(gateway, 0))
        return true;
    if (record_warn(&gateway->record, OUT_OF_DESCRIPTORS))
        message_send(gateway->helper, TELL_OUT_OF_DESCRIPTORS, NO_PAYLOAD, -1);
    return false;
}

void gateway_take(struct gateway *gateway, const struct packet *packet)
{
    if (packet->flow.protocol == PROTOCOL_TCP)
        connections_take_syn(gateway, packet);
    else if (resolver_is_at(gateway, &packet->flow))
        resolver_take_datagram(gateway, packet);
    else
        datagrams_take(gateway, packet);
}

static int take_logged(const struct nlmsghdr *message, void *context)
{
    struct gateway *gateway = context;
    const struct nlattr *attribute;
    struct packet packet;
    mnl_attr_for_each(attribute, message, sizeof(struct nfgenmsg))
    {
        if (mnl_attr_get_type(attribute) == NFULA_PAYLOAD &&
            packet_parse(mnl_attr_get_payload(attribute), mnl_attr_get_payload_len(attribute),
                         &packet))
            gateway_take(gateway, &packet);
    }
    return MNL_CB_OK;
}

static bool read_packet(struct gateway *gateway)
{
    static struct nlmsghdr messages[PACKET_SIZE_LIMIT / sizeof(struct nlmsghdr) * 2];
    ssize_t length = recv(gateway->is.capture.packets, messages, sizeof(messages), 0);
    if (length > 0)
        mnl_cb_run(messages, (size_t)length, 0, 0, take_logged, gateway);
    return length > 0;
}

static void read_packets(struct gateway *gateway, struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    for (int i = 0; i < PACKETS_AT_A_TIME && read_packet(gateway); i++)
        continue;
}

/* For the container's end and the helper's, each of which has its flag as the owner. */
static void note_end(struct gateway *gateway, struct watch *watch, uint32_t events)
{
    (void)events;
    *(bool *)watch->owner = true;
    epoll_ctl(gateway->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
}

static void turn(struct gateway *gateway, int64_t *swept)
{
    struct epoll_event events[EVENTS_AT_A_TIME];
    bool is_idle =
        !gateway->connection_count && !gateway->association_count && TAILQ_EMPTY(&gateway->lookups);
    int count = events_await(gateway->epoll, events, is_idle ? -1 : SWEEP_PERIOD_MS);
    gateway->now = clock_milliseconds();
    for (int i = 0; i < count; i++) {
        struct watch *watch = gateway->watches.items[events[i].data.fd];
        if (watch)
            watch->handle(gateway, watch, events[i].events);
    }
    if (gateway->now - *swept < SWEEP_PERIOD_MS)
        return;
    *swept = gateway->now;
    connections_expire(gateway);
    resolver_expire(gateway);
    while (datagrams_end_oldest(gateway, IDLE_LIMIT_MS))
        continue;
}

static int serve(struct gateway *gateway, struct error *err)
{
    const struct gateway_setup *is = &gateway->is;
    bool ended = false, orphaned = false;
    struct watch watches[] = {
        {is->capture.packets, read_packets, NULL},
        {is->capture.listeners[0], connections_accept, NULL},
        {is->capture.listeners[1], connections_accept, NULL},
        {is->arrivals, connections_take_arrival, NULL},
        {is->container, note_end, &ended},
        {gateway->helper, note_end, &orphaned},
    };
    for (struct watch *watch = watches; watch < watches + ARRAY_LENGTH(watches); watch++)
        if (watch->fd >= 0 &&
            !watch_start(gateway, watch, watch->fd, watch->owner == &orphaned ? 0 : EPOLLIN))
            return error_errno(err, "start the network gateway");

    int64_t swept = 0;
    while (!ended && !orphaned)
        turn(gateway, &swept);
    /* What the job wrote just before it exited goes out, as it would on the host. */
    while (ended && read_packet(gateway))
        continue;
    for (int64_t end = gateway->now + DRAIN_LIMIT_MS;
         ended && gateway->now < end && connections_are_sending(gateway);)
        turn(gateway, &swept);
    connections_end(gateway);
    while (datagrams_end_oldest(gateway, 0))
        continue;
    if (ended && is->interceptor >= 0 &&
        !interceptor_take_record(is->interceptor, &gateway->record))
        record_warn(&gateway->record, INTERCEPTOR_DIED);
    return ended ? 0 : error_set(err, GATEWAY_DIED);
}

static int prepare(struct gateway *gateway, struct error *err)
{
    TAILQ_INIT(&gateway->connections);
    TAILQ_INIT(&gateway->associations);
    TAILQ_INIT(&gateway->lookups);
    const struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                       .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    gateway->epoll = epoll_create1(0);
    gateway->spare = dup(gateway->epoll);
    gateway->address_changes = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (gateway->epoll < 0 ||
        bind(gateway->address_changes, (const struct sockaddr *)&groups, sizeof(groups)) < 0)
        return error_errno(err, "start the network gateway");
    static const int calls[] = {
        SCMP_SYS(splice),  SCMP_SYS(write),      SCMP_SYS(connect),
        SCMP_SYS(accept4), SCMP_SYS(getsockopt), SCMP_SYS(getsockname),
        SCMP_SYS(pipe2),   SCMP_SYS(fcntl),      -1,
    };
    const struct confinement_needs needs = {"the network gateway", .calls = calls,
                                            .makes_sockets = true};
    return network_confine(&gateway->arena, &needs, err);
}

_Noreturn static void run(const struct gateway_setup *setup, int helper)
{
    static struct gateway gateway;
    gateway.is = *setup;
    gateway.helper = helper;
    gateway.denies_addresses = rules_deny_addresses(setup->settings);
    struct error err = {0};
    bool failed = prepare(&gateway, &err) < 0 || serve(&gateway, &err) < 0;
    if (failed)
        record_warn(&gateway.record, err.message);
    if (setup->record >= 0) {
        const char *text =
            json_format(&gateway.arena, record_to_json(&gateway.record), JSON_COMPACT);
        failed |= fd_write_all(setup->record, text, strlen(text)) < 0;
        close(setup->record); /* The launcher need not wait for the kernel to free our sockets. */
    }
    _exit(failed);
}

int gateway_start(const struct gateway_setup *setup, struct child *child, struct error *err)
{
    const struct capture *capture = &setup->capture;
    const int keep[] = {
        capture->packets,      capture->listeners[0], capture->listeners[1], capture->admitters[0],
        capture->admitters[1], capture->passers[0],   capture->passers[1],   setup->container,
        setup->arrivals,       setup->record,         setup->interceptor,
    };
    const struct detachment detachment = {"sandlock-gate", keep, ARRAY_LENGTH(keep), true};
    pid_t pid = child_fork(child, "the network gateway", &detachment, err);
    if (pid == 0)
        run(setup, child->channel);
    return pid < 0 ? -1 : 0;
}
