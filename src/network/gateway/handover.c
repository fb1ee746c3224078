/* Gives a connection that HTTP rules bind to the interceptor, once its first bytes name a host. */
#include <stdio.h>

#include "network/gateway/connection.h"
#include "network/interceptor.h"
#include "network/special_addresses.h"

/* Returns false if the connection is to be reset. */
static bool send_sockets(struct gateway *gateway, struct connection *connection,
                         const struct handover *handover)
{
    int channel = gateway->is.interceptor;
    if (message_send(channel, INTERCEPTOR_TAKE, PAYLOAD(handover), connection->job.fd) < 0 ||
        message_send(channel, INTERCEPTOR_TAKE, NO_PAYLOAD, connection->outside.fd) < 0) {
        if (record_warn(&gateway->record, INTERCEPTOR_DIED))
            message_send(gateway->helper, TELL_INTERCEPTOR_DIED, NO_PAYLOAD, -1);
        return false;
    }
    /* A close would not end the watch on a socket that another process has. */
    epoll_ctl(gateway->epoll, EPOLL_CTL_DEL, connection->job.fd, NULL);
    epoll_ctl(gateway->epoll, EPOLL_CTL_DEL, connection->outside.fd, NULL);
    connection->route.is_recorded = true;
    relay_end(&connection->in);
    relay_end(&connection->out);
    return true;
}

/* The interceptor refuses each request for another host than the one that it is told of. */
bool connection_hand_over(struct gateway *gateway, struct connection *connection, const char *host)
{
    struct route *route = &connection->route;
    struct subnet literal;
    bool is_localhost = text_equal(host, "localhost");
    bool is_name = *host && !is_localhost && !subnet_parse(host, &literal);
    if (is_name && !route_allows_name(gateway, route, host))
        return false;
    struct handover handover = {
        .address = route->target.address,
        .port = route->target.port,
        .name_leads_there = route_name_leads_there(gateway, route),
        .asks_for_localhost = is_localhost && address_is_localhost(&route->target.address),
        .is_proxys = connection_rewrites_requests(gateway, connection),
        .lacks_rule = route->lacks_rule,
    };
    snprintf(handover.name, sizeof(handover.name), "%s",
             is_name || route->by_name ? route->name : "");
    return send_sockets(gateway, connection, &handover);
}
