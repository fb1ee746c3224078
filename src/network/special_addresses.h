/* Addresses that a wide rule such as "*" leaves closed: only a rule that names one opens it. */
#pragma once

#include "profile/network_rule.h"

/* The IPv4 address that one behind NAT64's prefix stands for; any other as it is. */
struct subnet address_without_nat64(const struct subnet *address);

/* Whether a name must not open this address: the loopback, link-local, cloud metadata... */
bool address_is_special(const struct subnet *address);

/* 127.0.0.1 and ::1, and the wildcards 0.0.0.0 and ::, which lead there. */
bool address_is_localhost(const struct subnet *address);

/* Whether the rule opens all of its target, even the host's own and special addresses. */
bool rule_names_its_target(const struct network_rule *rule);

/* Adds the addresses that the host's interfaces have now. */
MUST_USE int host_addresses_list(struct arena *arena, subnet_list *addresses, struct error *err);
