/*
 * Builds the nftables table for a container's network; network/nftables.h loads it. One thread at
 * a time may use it.
 */
#pragma once

#include "base/map.h"
#include "format/json.h"
#include "network/settings.h"

/* The first tier that holds a destination decides. What none holds is blocked. */
enum tier {
    TIER_DENIED,
    TIER_NAMED, /* allowed, even if guarded */
    TIER_GUARDED,
    TIER_ALLOWED,
};

/* A destination or a port, and the nftables set that it goes into. */
struct firewall_element {
    const char *set;
    struct json *value;
};

struct firewall {
    struct arena arena;
    struct nft_ctx *nft;
    const char *table;
    struct map sets;
    struct buffer declarations;               /* not yet loaded */
    VECTOR(struct firewall_element) elements; /* likewise */
};

/* Prepares a firewall that blocks everything. */
void firewall_init(struct firewall *firewall, const char *container_id,
                   const struct settings *settings);

/* Adds the protocols and ports of `rule` at the addresses of `target`. */
void firewall_add(struct firewall *firewall, enum tier tier, const struct subnet *target,
                  const struct network_rule *rule);

/* Docker's resolver listens on the container's own loopback, and forwards queries from the host. */
void firewall_close_engine_resolver(struct firewall *firewall);

struct endpoint {
    enum protocol protocol;
    struct subnet address;
    unsigned port;
};
typedef VECTOR(struct endpoint) endpoint_list;
