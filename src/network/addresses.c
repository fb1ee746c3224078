#include "network/addresses.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>

static const char *const special_ranges[] = {
    "0.0.0.0/8",       /* this host */
    "169.254.0.0/16",  /* link-local, with most clouds' metadata */
    "224.0.0.0/4",     /* multicast, which the host hears too */
    "255.255.255.255", /* broadcast */
    "100.100.100.200", /* Alibaba Cloud's metadata */
    "168.63.129.16",   /* Azure's host agent */
    "192.0.0.0/24",    /* Oracle Cloud's old metadata, and a job's own link */
    "::/96",           /* this host */
    "fe80::/10",       /* link-local */
    "ff00::/8",        /* multicast */
    "fd00:ec2::/32",   /* Amazon's metadata */
    "fd20:ce::254",    /* Google's */
    "2002::/16",       /* 6to4, another spelling of any IPv4 address */
};

/* slirp4netns can show the host's loopback there. */
static const char *const engine_aliases[] = {"10.0.2.2", "fd00::2"};

static const struct network_rule everything = {
    .protocols = PROTOCOL_TCP | PROTOCOL_UDP | PROTOCOL_ICMP,
};

/* Followed by an IPv4 address, it is another spelling of that. */
static const struct subnet nat64 = {AF_INET6, 96, {0x00, 0x64, 0xff, 0x9b}};

bool address_is_special(const struct subnet *address)
{
    struct subnet plain = {.family = AF_INET};
    if (subnet_contains(&nat64, address)) {
        plain.length = address->length - nat64.length;
        memcpy(plain.bytes, address->bytes + nat64.length / 8, 4);
        address = &plain;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(special_ranges); i++) {
        struct subnet range = subnet_of_text(special_ranges[i]);
        if (subnet_contains(&range, address))
            return true;
    }
    return subnet_is_loopback(address);
}

/* Closes an IPv4 range in its NAT64 spelling as well. */
static void shut_out(struct filter *filter, enum tier tier, const struct subnet *range,
                     const struct network_rule *rule)
{
    filter_add(filter, tier, range, rule);
    if (range->family != AF_INET)
        return;
    struct subnet translated = nat64;
    memcpy(translated.bytes + translated.length / 8, range->bytes, 4);
    translated.length += range->length;
    filter_add(filter, tier, &translated, rule);
}

static void guard(struct filter *filter, const char *const *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct subnet range = subnet_of_text(ranges[i]);
        shut_out(filter, TIER_GUARDED, &range, &everything);
    }
}

static bool names_its_target(const struct network_rule *rule)
{
    return rule->name || subnet_is_single(&rule->subnet) || address_is_special(&rule->subnet);
}

void addresses_add_rules(struct filter *filter, const struct settings *settings)
{
    VECTOR_FOREACH (each, &settings->deny)
        shut_out(filter, TIER_DENIED, &each->rule.subnet, &each->rule);

    bool has_ranges = false;
    VECTOR_FOREACH (each, &settings->allow) {
        bool named = names_its_target(&each->rule);
        has_ranges |= !named;
        if (!each->rule.name)
            filter_add(filter, named ? TIER_NAMED : TIER_ALLOWED, &each->rule.subnet, &each->rule);
    }
    if (has_ranges)
        guard(filter, special_ranges, ARRAY_LENGTH(special_ranges));
    if (has_ranges && !settings->connects)
        guard(filter, engine_aliases, ARRAY_LENGTH(engine_aliases));
}

int addresses_guard_host(struct filter *filter, struct map *known, struct error *err)
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) < 0)
        return error_errno(err, "list the host's addresses");
    for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6)
            continue;
        struct subnet address = subnet_of_socket(each->ifa_addr);
        char *key = subnet_address(&filter->arena, &address);
        if (!address_is_special(&address) && !map_get(known, key)) {
            map_put(&filter->arena, known, key, key);
            shut_out(filter, TIER_GUARDED, &address, &everything);
        }
    }
    freeifaddrs(list);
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
