/* The nftables table in the container's network. One thread at a time may use it. */
#pragma once

#include "base/map.h"
#include "format/json.h"
#include "network/sandbox.h"
#include "network/settings.h"

/* The first tier that holds a destination decides. What none holds is blocked. */
enum tier {
    TIER_DENIED,
    TIER_NAMED, /* allowed, even if guarded */
    TIER_GUARDED,
    TIER_ALLOWED,
};

struct filter {
    struct arena arena;
    struct nft_ctx *nft;
    const char *table;
    struct map sets;
    struct buffer declarations; /* that have yet to be sent, like these elements */
    VECTOR(struct filter_element) elements;
};

/* Prepares a filter that blocks all. Nothing holds before filter_commit. */
MUST_USE int filter_open(struct filter *filter, const struct sandbox *sandbox,
                         const struct settings *settings, struct error *err);

/* Adds the protocols and ports of `rule` at the addresses of `target`. */
void filter_add(struct filter *filter, enum tier tier, const struct subnet *target,
                const struct network_rule *rule);

/* Docker's is on the container's own loopback, and asks on from the host. */
void filter_close_engine_resolver(struct filter *filter);

MUST_USE int filter_commit(struct filter *filter, struct error *err);

struct destination {
    enum protocol protocol;
    struct subnet address;
    unsigned port;
};
typedef VECTOR(struct destination) destination_list;

/* The first few hundred that were blocked, where the settings ask for a record. */
MUST_USE int filter_list_blocked(struct filter *filter, destination_list *blocked,
                                 struct error *err);
