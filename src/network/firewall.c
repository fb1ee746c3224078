/*
 * Destinations are elements of hash sets, one set for each tier and prefix length, so a packet
 * costs the same whatever their number. They go to libnftables as JSON values; the text that it
 * parses holds nothing from a profile.
 */
#include "network/firewall.h"

#include <inttypes.h>
#include <netinet/in.h>

static const struct {
    const char *chain, *verdict;
} tiers[] = {
    [TIER_DENIED] = {"denied", "goto blocked"},
    [TIER_NAMED] = {"named", "accept"},
    [TIER_GUARDED] = {"guarded", "goto blocked"},
    [TIER_ALLOWED] = {"allowed", "accept"},
};

static const struct family {
    int number;
    const char *header, *type, *echo;
    unsigned icmp;
} families[] = {
    {AF_INET, "ip", "ipv4_addr", "icmp", IPPROTO_ICMP},
    {AF_INET6, "ip6", "ipv6_addr", "icmpv6", IPPROTO_ICMPV6},
};

/*
 * No connection is tracked: without raw sockets, TCP begins only with a SYN, and ICMP other than
 * an echo request comes only from the kernel. A dropped datagram fails its sender with EPERM,
 * but an IPv6 ping must be told.
 * A socket that is bound to the interface can address the loopback through it, and pasta would
 * deliver that to the host's. A routing header hides the real destination.
 */
static const char fixed_chains[] =
    "chain denied {}; chain named {}; chain guarded {}; chain allowed {}; chain record {};"
    "chain local {}; set listening { type inet_service; };"
    "chain inbound { tcp dport @listening accept; reject with tcp reset; };"
    "chain blocked { jump record; meta l4proto 6 reject with tcp reset;"
    "  meta l4proto 58 reject with icmpv6 admin-prohibited; drop; };"
    "chain output { type filter hook output priority 0; policy drop;"
    "  tcp flags & (syn | ack) != syn accept;"
    "  jump local;"
    "  oifname \"lo\" accept;"
    "  icmp type { 0, 3, 11, 12 } accept;"
    "  icmpv6 type { 1, 2, 3, 4, 129, 131, 132, 133, 135, 136, 143 } accept;"
    "  ip daddr { 0.0.0.0/8, 127.0.0.0/8 } goto blocked;"
    "  ip6 daddr { ::/96, ::ffff:0:0/96 } goto blocked;"
    "  exthdr rt exists goto blocked;"
    "  jump denied; jump named; jump guarded; jump allowed; goto blocked; };"
    "chain input { type filter hook input priority 0; policy accept;"
    "  tcp flags & (syn | ack) == syn iifname != \"lo\" jump inbound; };";

static void declare(struct firewall *firewall, const char *text)
{
    struct arena *arena = &firewall->arena;
    buffer_add_text(arena, &firewall->declarations,
                    text_format(arena, "table inet %s { %s }\n", firewall->table, text));
}

static void add_element(struct firewall *firewall, const char *set, struct json *value)
{
    VECTOR_PUSH(&firewall->arena, &firewall->elements, (struct firewall_element){set, value});
}

static void declare_record(struct firewall *firewall, const struct family *family)
{
    const char *ip = family->header;
    declare(firewall,
            text_format(&firewall->arena,
                        "set blocked_%s { type %s . inet_proto . inet_service; size 256;"
                        "  flags dynamic; };"
                        "set pinged_%s { type %s; size 256; flags dynamic; };"
                        "chain record {"
                        "  meta l4proto { 6, 17 } add @blocked_%s"
                        "    { %s daddr . meta l4proto . th dport };"
                        "  %s type echo-request add @pinged_%s { %s daddr }; };",
                        ip, family->type, ip, family->type, ip, ip, family->echo, ip, ip));
}

void firewall_init(struct firewall *firewall, const char *container_id,
                   const struct settings *settings)
{
    struct arena *arena = &firewall->arena;
    const char *owner = text_format(arena, "%s/%s", container_id, settings->layer ?: "");
    firewall->table = text_format(arena, "sandlock_%016" PRIx64, text_hash(owner, strlen(owner)));

    /* An engine keeps the namespace of a container that it restarts, with our table in it. */
    if (!settings->connects) {
        declare(firewall, "");
        buffer_add_text(arena, &firewall->declarations,
                        text_format(arena, "delete table inet %s\n", firewall->table));
    }
    declare(firewall, fixed_chains);
    /* pasta 2023.03 sends all answers to the last source, which in an address probe is ::. */
    if (settings->connects)
        declare(firewall, "chain local { ip6 saddr :: drop; };");
    for (size_t i = 0; i < ARRAY_LENGTH(families) && settings->record; i++)
        declare_record(firewall, &families[i]);
    /* A job's ports are reached through its loopback alone. */
    for (unsigned port = 1; port < PORT_COUNT && !settings->connects; port++)
        if (port_set_has(&settings->published.allowed, port))
            add_element(firewall, "listening", json_uint(arena, port));
}

/* Declares the set for such destinations, and the rule that looks in it, on first use. */
static const char *set_for(struct firewall *firewall, enum tier tier, const struct family *family,
                           const struct subnet *target, bool has_port)
{
    struct arena *arena = &firewall->arena;
    char *name = text_format(arena, "%s_%s_%u%s", tiers[tier].chain, family->header, target->length,
                             has_port ? "_port" : "");
    if (!map_add(arena, &firewall->sets, name))
        return name;

    declare(firewall, text_format(arena,
                                  "set %s { type %s . inet_proto%s; };"
                                  "chain %s { %s daddr & %s . meta l4proto%s @%s %s; };",
                                  name, family->type, has_port ? " . inet_service" : "",
                                  tiers[tier].chain, family->header, subnet_mask(arena, target),
                                  has_port ? " . th dport" : "", name, tiers[tier].verdict));
    return name;
}

static void add_destination(struct firewall *firewall, const char *set, const char *address,
                            unsigned protocol, unsigned port)
{
    struct arena *arena = &firewall->arena;
    struct json *value = json_object(arena);
    struct json *parts = json_add(value, "concat", json_array(arena));
    json_append(parts, json_string(arena, address));
    json_append(parts, json_uint(arena, protocol));
    if (port)
        json_append(parts, json_uint(arena, port));
    add_element(firewall, set, value);
}

static void add_in_family(struct firewall *firewall, enum tier tier, const struct family *family,
                          struct subnet target, const struct network_rule *rule)
{
    target.family = family->number;
    const char *set = set_for(firewall, tier, family, &target, rule->ports.count > 0);
    const char *address = subnet_address(&firewall->arena, &target);
    const unsigned numbers[] = {
        [PROTOCOL_TCP] = IPPROTO_TCP, [PROTOCOL_UDP] = IPPROTO_UDP, [PROTOCOL_ICMP] = family->icmp};
    for (unsigned protocol = PROTOCOL_TCP; protocol <= PROTOCOL_ICMP; protocol <<= 1) {
        if (!(rule->protocols & protocol))
            continue;
        if (!rule->ports.count)
            add_destination(firewall, set, address, numbers[protocol], 0);
        VECTOR_FOREACH (port, &rule->ports)
            add_destination(firewall, set, address, numbers[protocol], *port);
    }
}

void firewall_close_engine_resolver(struct firewall *firewall)
{
    declare(firewall, "chain local { ip daddr 127.0.0.11 goto blocked; };");
}

void firewall_add(struct firewall *firewall, enum tier tier, const struct subnet *target,
                  const struct network_rule *rule)
{
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++)
        if (target->family == families[i].number || target->family == AF_UNSPEC)
            add_in_family(firewall, tier, &families[i], *target, rule);
}
