/* UDP and pings. For a job, each pair of ends has a socket on the host while it is in use. */
#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "network/gateway/gateway.h"

enum {
    ASSOCIATION_LIMIT = 4096,
    REPLIES_AT_A_TIME = 32,
};

struct association {
    struct flow flow; /* first, as the key of gateway.associations_by_flow */
    TAILQ_ENTRY(association) link;
    struct route route;
    struct watch socket;
    int64_t used;
};

static void end(struct gateway *gateway, struct association *association)
{
    watch_stop(gateway, &association->socket);
    route_end(gateway, &association->route);
    tdelete(association, &gateway->associations_by_flow, flow_compare);
    TAILQ_REMOVE(&gateway->associations, association, link);
    gateway->association_count--;
    free(association);
}

bool datagrams_end_oldest(struct gateway *gateway, int64_t idle_ms)
{
    struct association *oldest = TAILQ_FIRST(&gateway->associations);
    if (!oldest || gateway->now - oldest->used < idle_ms)
        return false;
    end(gateway, oldest);
    return true;
}

static void touch(struct gateway *gateway, struct association *association)
{
    association->used = gateway->now;
    TAILQ_REMOVE(&gateway->associations, association, link);
    TAILQ_INSERT_TAIL(&gateway->associations, association, link);
}

static void take_replies(struct gateway *gateway, struct watch *socket, uint32_t events)
{
    (void)events;
    static uint8_t packet[PACKET_SIZE_LIMIT];
    struct association *association = socket->owner;
    const struct flow *flow = &association->flow;
    for (int i = 0; i < REPLIES_AT_A_TIME; i++) {
        ssize_t length = recv(socket->fd, gateway->buffer, sizeof(gateway->buffer), 0);
        if (length < 0 && errno != EAGAIN)
            gateway_refuse(gateway, flow, NULL, errno);
        if (length < 0)
            return;
        touch(gateway, association);
        association->route.received += (uint64_t)length;
        gateway_send(gateway, packet, packet_reply(flow, gateway->buffer, (size_t)length, packet),
                     &flow->source, false);
    }
}

/* Returns -1 with errno set. */
static int send_data(int socket, const struct packet *packet)
{
    return send(socket, packet->bytes + packet->data, packet->length - packet->data, 0) < 0 &&
                   errno != EAGAIN
               ? -1
               : 0;
}

/* Returns the socket that sent it. The loopback refuses a datagram before `send` returns. */
static int send_first(struct gateway *gateway, const struct packet *packet,
                      const struct subnet *address)
{
    int ping = address->family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6, code = 0;
    union socket_address to = subnet_to_socket(address, packet->flow.port);
    AUTO_CLOSE int fd = gateway_socket(gateway, false, address->family, SOCK_DGRAM,
                                       packet->flow.protocol == PROTOCOL_ICMP ? ping : 0);
    if (fd < 0 || connect(fd, &to.any, sizeof(to)) < 0 || send_data(fd, packet) < 0)
        return -1;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof(code)});
    errno = code;
    return code ? -1 : take_fd(&fd);
}

static void associate(struct gateway *gateway, const struct packet *packet, struct route *route)
{
    const struct subnet *address = &packet->flow.destination;
    if (gateway->association_count == ASSOCIATION_LIMIT)
        datagrams_end_oldest(gateway, 0);
    AUTO_CLOSE int fd = send_first(gateway, packet, address);
    if (fd < 0 && address_is_localhost(address) &&
        (fd = send_first(gateway, packet, &localhost[!family_index(address)])) < 0)
        errno = ECONNREFUSED;
    route->sent = packet->length - packet->data;
    struct association *association = fd < 0 ? NULL : malloc(sizeof(*association));
    if (!association) {
        gateway_refuse(gateway, &packet->flow, NULL, errno);
        route_end(gateway, route);
        return;
    }
    *association = (struct association){packet->flow, .route = *route,
                                        .socket = {-1, take_replies, association}, gateway->now};
    TAILQ_INSERT_TAIL(&gateway->associations, association, link);
    gateway->association_count++;
    if (!tsearch(association, &gateway->associations_by_flow, flow_compare) ||
        !watch_start(gateway, &association->socket, take_fd(&fd), EPOLLIN))
        end(gateway, association);
}

void datagrams_take(struct gateway *gateway, const struct packet *packet)
{
    const struct flow *flow = &packet->flow;
    struct association **found = tfind(flow, &gateway->associations_by_flow, flow_compare);
    struct route route;
    if (found) {
        touch(gateway, *found);
        (*found)->route.sent += packet->length - packet->data;
        if (send_data((*found)->socket.fd, packet) < 0)
            gateway_refuse(gateway, flow, NULL, errno);
        return;
    }
    if (!route_find(gateway, packet, &route))
        return;
    if (names_is_stand_in(&gateway->names, &flow->destination)) {
        route_refuse(gateway, &route, "the proxy carries only TCP; name the host in NO_PROXY");
        gateway_refuse(gateway, flow, NULL, ECONNREFUSED);
    } else if (gateway->is.settings->engine) {
        packet_seal(packet);
        gateway_send(gateway, packet->bytes, packet->length, &flow->destination, true);
    } else {
        associate(gateway, packet, &route);
    }
}
