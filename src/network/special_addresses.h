/* The addresses that a rule must name, as the network helper and `learn` both see them. */
#pragma once

#include "profile/network_rule.h"

/* Followed by an IPv4 address, it is another spelling of that. */
extern const struct subnet nat64_prefix;

/* Without the loopback, which no packet reaches. A NULL ends them. */
extern const char *const special_ranges[];

/* Whether a name must not open this address: the loopback, link-local, cloud metadata... */
bool address_is_special(const struct subnet *address);

/* 127.0.0.1 and ::1, and the wildcards 0.0.0.0 and ::, which lead there. */
bool address_is_localhost(const struct subnet *address);

/* Whether it opens all of its target. Other ranges leave out the host and what is special. */
bool rule_names_its_target(const struct network_rule *rule);

/* Whether a rule with no name has 127.0.0.1 or ::1. What it says of either holds for both. */
bool rule_holds_localhost(const struct network_rule *rule);

/* Adds the addresses that the host's interfaces have now. */
MUST_USE int host_addresses_list(struct arena *arena, subnet_list *addresses, struct error *err);
