#include "network/addresses.h"

#include <linux/rtnetlink.h>

#include "network/special_addresses.h"

/* slirp4netns can show the host's loopback there. */
static const char *const engine_aliases[] = {"10.0.2.2", "fd00::2", NULL};

static const struct network_rule everything = {
    .protocols = PROTOCOL_TCP | PROTOCOL_UDP | PROTOCOL_ICMP,
};

/* Closes an IPv4 range in its NAT64 spelling as well. */
static void shut_out(struct filter *filter, enum tier tier, const struct subnet *range,
                     const struct network_rule *rule)
{
    filter_add(filter, tier, range, rule);
    if (range->family != AF_INET)
        return;
    struct subnet translated = nat64_prefix;
    memcpy(translated.bytes + translated.length / 8, range->bytes, 4);
    translated.length += range->length;
    filter_add(filter, tier, &translated, rule);
}

static void guard(struct filter *filter, const char *const *ranges)
{
    for (; *ranges; ranges++) {
        struct subnet range = subnet_of_text(*ranges);
        shut_out(filter, TIER_GUARDED, &range, &everything);
    }
}

void addresses_add_rules(struct filter *filter, const struct settings *settings)
{
    VECTOR_FOREACH (each, &settings->deny)
        shut_out(filter, TIER_DENIED, &each->rule.subnet, &each->rule);

    bool has_ranges = false;
    VECTOR_FOREACH (each, &settings->allow) {
        bool named = rule_names_its_target(&each->rule);
        has_ranges |= !named;
        if (!each->rule.name)
            filter_add(filter, named ? TIER_NAMED : TIER_ALLOWED, &each->rule.subnet, &each->rule);
    }
    if (has_ranges)
        guard(filter, special_ranges);
    if (has_ranges && !settings->connects)
        guard(filter, engine_aliases);
}

int addresses_guard_host(struct filter *filter, struct map *known, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    subnet_list addresses = {0};
    if (host_addresses_list(&arena, &addresses, err) < 0)
        return -1;
    VECTOR_FOREACH (address, &addresses) {
        char *key = subnet_address(&filter->arena, address);
        if (!address_is_special(address) && !map_get(known, key)) {
            map_put(&filter->arena, known, key, key);
            shut_out(filter, TIER_GUARDED, address, &everything);
        }
    }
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
