#include "network/addresses.h"

#include <linux/rtnetlink.h>

#include "network/special_addresses.h"

/* Where slirp4netns can show a container the host's loopback. */
static const char *const engine_aliases[] = {"10.0.2.2", "fd00::2", NULL};

static const struct network_rule everything = {.protocols = ALL_PROTOCOLS};

/* Closes an IPv4 range in its NAT64 spelling as well. */
static void add_closed(struct firewall *firewall, enum tier tier, const struct subnet *range,
                       const struct network_rule *rule)
{
    firewall_add(firewall, tier, range, rule);
    if (range->family != AF_INET)
        return;
    struct subnet translated = nat64_prefix;
    memcpy(translated.bytes + translated.length / 8, range->bytes, 4);
    translated.length += range->length;
    firewall_add(firewall, tier, &translated, rule);
}

static void guard(struct firewall *firewall, const char *const *ranges)
{
    for (; *ranges; ranges++) {
        struct subnet range = subnet_of_text(*ranges);
        add_closed(firewall, TIER_GUARDED, &range, &everything);
    }
}

void addresses_add_rules(struct firewall *firewall, const struct settings *settings)
{
    VECTOR_FOREACH (each, &settings->deny)
        add_closed(firewall, TIER_DENIED, &each->rule.subnet, &each->rule);

    bool has_ranges = false;
    VECTOR_FOREACH (each, &settings->allow) {
        bool named = rule_names_its_target(&each->rule);
        has_ranges |= !named;
        if (!each->rule.name)
            firewall_add(firewall, named ? TIER_NAMED : TIER_ALLOWED, &each->rule.subnet,
                         &each->rule);
    }
    if (has_ranges)
        guard(firewall, special_ranges);
    if (has_ranges && !settings->connects)
        guard(firewall, engine_aliases);
}

int addresses_guard_host(struct firewall *firewall, struct map *known, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    subnet_list addresses = {0};
    if (host_addresses_list(&arena, &addresses, err) < 0)
        return -1;
    VECTOR_FOREACH (address, &addresses)
        if (!address_is_special(address) &&
            map_add(&firewall->arena, known, subnet_address(&arena, address)))
            add_closed(firewall, TIER_GUARDED, address, &everything);
    return 0;
}

int addresses_watch_host(struct error *err)
{
    const struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                       .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    AUTO_CLOSE int watch = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (watch < 0 || bind(watch, (const struct sockaddr *)&groups, sizeof(groups)) < 0)
        return error_errno(err, "watch the host's addresses");
    return take_fd(&watch);
}
