/* Puts the rules' addresses in the filter, and keeps wide rules from the host and its surroundings.
 */
#pragma once

#include "network/filter.h"

/* Whether a name must not open this address: the loopback, link-local, cloud metadata... */
bool address_is_special(const struct subnet *address);

/* Adds the rules that have no name, and the guarded ranges. */
void addresses_add_rules(struct filter *filter, const struct settings *settings);

/* Guards those of the host's own addresses that are not yet in `known`, which is the filter's. */
MUST_USE int addresses_guard_host(struct filter *filter, struct map *known, struct error *err);

/* A socket that becomes readable when the host gets an address. */
MUST_USE int addresses_watch_host(struct error *err);
