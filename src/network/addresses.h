/* Puts the rules' addresses in the filter, and keeps wide rules from the host and its link. */
#pragma once

#include "network/filter.h"

/* Adds the rules that have no name, and the guarded ranges. */
void addresses_add_rules(struct filter *filter, const struct settings *settings);

/* Guards those of the host's own addresses that are not yet in `known`, which is the filter's. */
MUST_USE int addresses_guard_host(struct filter *filter, struct map *known, struct error *err);

/* A socket that becomes readable when the host gets an address. */
MUST_USE int addresses_watch_host(struct error *err);
