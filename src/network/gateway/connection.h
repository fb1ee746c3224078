/* A TCP connection through the gateway: connections.c makes it, and carry.c takes it from there. */
#pragma once

#include "network/events.h"
#include "network/gateway/gateway.h"
#include "network/gateway/relay.h"
#include "network/inspector.h"

enum {
    SYN_SIZE_LIMIT = 40 + 60,
    PATIENCE_MS = 30 * 1000, /* for the rest of a head, a proxy's answer or the next query */
};

struct connection {
    struct flow flow; /* first, as the key of gateway.held */
    TAILQ_ENTRY(connection) link;
    enum {
        CONNECTING, /* the job's SYN is held in these three */
        TUNNELING,
        ACCEPTING,
        CARRYING,
        RESOLVING,
    } state;
    bool is_incoming; /* `outside` is a client of the host's, and `job` is the one that connects */
    bool is_query;    /* to our resolver */
    int64_t deadline; /* 0 for none */

    struct packet syn;
    uint8_t syn_bytes[SYN_SIZE_LIMIT];
    struct route route;
    const struct proxy *proxy;
    bool has_logged_in;
    bool is_intercepted;
    size_t attempts;

    struct watch job, outside;
    struct direction out, in;
    struct inspector inspector;
    bool job_has_closed;
    unsigned partial_reads;
};

/* `resets` it, so that a failure does not pass for the end of the data. */
void connection_close(struct gateway *gateway, struct connection *connection, bool resets);

/* Once both sockets are connected, and again at each event. It may close the connection. */
void connection_start_carrying(struct gateway *gateway, struct connection *connection);
void connection_carry(struct gateway *gateway, struct connection *connection);

/* A proxy makes the Host from the URL, so where it is to get an address it must tunnel instead. */
static inline bool connection_rewrites_requests(const struct gateway *gateway,
                                                const struct connection *connection)
{
    return connection->proxy == &gateway->is.proxies->plain &&
           !(gateway->denies_addresses && *connection->route.name);
}

/* `host` is the one that its first bytes name, or "". Returns false if it is to be reset. */
bool connection_hand_over(struct gateway *gateway, struct connection *connection, const char *host);
