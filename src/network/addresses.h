/* Puts the rules' addresses in the firewall, and guards those that a wide rule must not open. */
#pragma once

#include "network/firewall.h"

/* Adds the rules that have no name, and the guarded ranges. */
void addresses_add_rules(struct firewall *firewall, const struct settings *settings);

/* Guards those of the host's own addresses that are not yet in `known`, and adds them there. */
MUST_USE int addresses_guard_host(struct firewall *firewall, struct map *known, struct error *err);

/* A socket that becomes readable when the host gets an address. */
MUST_USE int addresses_watch_host(struct error *err);
