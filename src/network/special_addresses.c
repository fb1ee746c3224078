#include "network/special_addresses.h"

#include <ifaddrs.h>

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

struct subnet address_without_nat64(const struct subnet *address)
{
    static const struct subnet prefix = {AF_INET6, 96, {0x00, 0x64, 0xff, 0x9b}};
    if (!subnet_contains(&prefix, address))
        return *address;
    struct subnet plain = {AF_INET, address->length - prefix.length, {0}};
    memcpy(plain.bytes, address->bytes + prefix.length / 8, 4);
    return plain;
}

bool address_is_special(const struct subnet *address)
{
    struct subnet plain = address_without_nat64(address);
    for (size_t i = 0; i < ARRAY_LENGTH(special_ranges); i++) {
        struct subnet range = subnet_of_text(special_ranges[i]);
        if (subnet_contains(&range, &plain))
            return true;
    }
    return subnet_is_loopback(&plain);
}

bool address_is_localhost(const struct subnet *address)
{
    for (size_t i = 0; i < ARRAY_LENGTH(localhost); i++) {
        const struct subnet wildcard = {localhost[i].family, localhost[i].length, {0}};
        if (subnet_contains(&localhost[i], address) || subnet_contains(&wildcard, address))
            return true;
    }
    return false;
}

bool rule_names_its_target(const struct network_rule *rule)
{
    return rule->name || subnet_is_single(&rule->subnet) || address_is_special(&rule->subnet);
}

int host_addresses_list(struct arena *arena, subnet_list *addresses, struct error *err)
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) < 0)
        return error_errno(err, "list the host's addresses");
    for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET || family == AF_INET6)
            VECTOR_PUSH(arena, addresses, subnet_of_socket(each->ifa_addr));
    }
    freeifaddrs(list);
    return 0;
}
