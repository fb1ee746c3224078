/*
 * Destinations are elements of hash sets, one set for each tier and prefix length, so a packet
 * costs the same whatever their number. They go to libnftables as JSON values; the text that it
 * parses holds nothing from a profile.
 */
#include "network/filter.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <nftables/libnftables.h>

#include "format/json_text.h"

enum {
    /* In a user namespace, a transaction must fit the default buffer of a socket. */
    ELEMENTS_AT_A_TIME = 2000,
};

struct filter_element {
    const char *set;
    struct json *value;
};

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
static const char skeleton[] =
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

static void declare(struct filter *filter, const char *text)
{
    struct arena *arena = &filter->arena;
    buffer_add_text(arena, &filter->declarations,
                    text_format(arena, "table inet %s { %s }\n", filter->table, text));
}

static void add_element(struct filter *filter, const char *set, struct json *value)
{
    VECTOR_PUSH(&filter->arena, &filter->elements, (struct filter_element){set, value});
}

static void declare_record(struct filter *filter, const struct family *family)
{
    const char *ip = family->header;
    declare(filter, text_format(&filter->arena,
                                "set blocked_%s { type %s . inet_proto . inet_service; size 256;"
                                "  flags dynamic; };"
                                "set pinged_%s { type %s; size 256; flags dynamic; };"
                                "chain record {"
                                "  meta l4proto { 6, 17 } add @blocked_%s"
                                "    { %s daddr . meta l4proto . th dport };"
                                "  %s type echo-request add @pinged_%s { %s daddr }; };",
                                ip, family->type, ip, family->type, ip, ip, family->echo, ip, ip));
}

static int open_context(void *context, struct error *err)
{
    struct filter *filter = context;
    filter->nft = nft_ctx_new(NFT_CTX_DEFAULT);
    if (!filter->nft || nft_ctx_buffer_output(filter->nft) || nft_ctx_buffer_error(filter->nft))
        return error_errno(err, "open nftables");
    return 0;
}

int filter_open(struct filter *filter, const struct sandbox *sandbox,
                const struct settings *settings, struct error *err)
{
    struct arena *arena = &filter->arena;
    const char *owner = text_format(arena, "%s/%s", sandbox->id, settings->layer ?: "");
    filter->table = text_format(arena, "sandlock_%016" PRIx64, text_hash(owner, strlen(owner)));

    /* An engine keeps the namespace of a container that it restarts, with our table in it. */
    if (!settings->connects) {
        declare(filter, "");
        buffer_add_text(arena, &filter->declarations,
                        text_format(arena, "delete table inet %s\n", filter->table));
    }
    declare(filter, skeleton);
    /* pasta 2023.03 sends all answers to the last source, which in an address probe is ::. */
    if (settings->connects)
        declare(filter, "chain local { ip6 saddr :: drop; };");
    for (size_t i = 0; i < ARRAY_LENGTH(families) && settings->record; i++)
        declare_record(filter, &families[i]);
    /* A job's ports are reached through its loopback alone. */
    for (unsigned port = 1; port < PORT_COUNT && !settings->connects; port++)
        if (port_set_has(&settings->published.allowed, port))
            add_element(filter, "listening", json_uint(arena, port));
    return sandbox_visit(sandbox, open_context, filter, err);
}

/* Declares the set for such destinations, and the rule that looks in it, on first use. */
static const char *set_for(struct filter *filter, enum tier tier, const struct family *family,
                           const struct subnet *target, bool has_port)
{
    struct arena *arena = &filter->arena;
    char *name = text_format(arena, "%s_%s_%u%s", tiers[tier].chain, family->header, target->length,
                             has_port ? "_port" : "");
    const char *known = map_get(&filter->sets, name);
    if (known)
        return known;
    map_put(arena, &filter->sets, name, name);

    declare(filter, text_format(arena,
                                "set %s { type %s . inet_proto%s; };"
                                "chain %s { %s daddr & %s . meta l4proto%s @%s %s; };",
                                name, family->type, has_port ? " . inet_service" : "",
                                tiers[tier].chain, family->header, subnet_mask(arena, target),
                                has_port ? " . th dport" : "", name, tiers[tier].verdict));
    return name;
}

static void add_destination(struct filter *filter, const char *set, const char *address,
                            unsigned protocol, unsigned port)
{
    struct arena *arena = &filter->arena;
    struct json *value = json_object(arena);
    struct json *parts = json_add(value, "concat", json_array(arena));
    json_append(parts, json_string(arena, address));
    json_append(parts, json_uint(arena, protocol));
    if (port)
        json_append(parts, json_uint(arena, port));
    add_element(filter, set, value);
}

static void add_in_family(struct filter *filter, enum tier tier, const struct family *family,
                          struct subnet target, const struct network_rule *rule)
{
    target.family = family->number;
    const char *set = set_for(filter, tier, family, &target, rule->ports.count > 0);
    const char *address = subnet_address(&filter->arena, &target);
    const unsigned numbers[] = {
        [PROTOCOL_TCP] = IPPROTO_TCP, [PROTOCOL_UDP] = IPPROTO_UDP, [PROTOCOL_ICMP] = family->icmp};
    for (unsigned protocol = PROTOCOL_TCP; protocol <= PROTOCOL_ICMP; protocol <<= 1) {
        if (!(rule->protocols & protocol))
            continue;
        if (!rule->ports.count)
            add_destination(filter, set, address, numbers[protocol], 0);
        VECTOR_FOREACH (port, &rule->ports)
            add_destination(filter, set, address, numbers[protocol], *port);
    }
}

void filter_close_engine_resolver(struct filter *filter)
{
    declare(filter, "chain local { ip daddr 127.0.0.11 goto blocked; };");
}

void filter_add(struct filter *filter, enum tier tier, const struct subnet *target,
                const struct network_rule *rule)
{
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++)
        if (target->family == families[i].number || target->family == AF_UNSPEC)
            add_in_family(filter, tier, &families[i], *target, rule);
}

static int run(struct filter *filter, const char *commands, unsigned flags, struct error *err)
{
    nft_ctx_output_set_flags(filter->nft, flags);
    if (nft_run_cmd_from_buffer(filter->nft, commands) == 0)
        return 0;
    const char *said = nft_ctx_get_error_buffer(filter->nft);
    return error_set(err,
                     "load the packet filter: %.*s; the kernel needs nf_tables, with its inet "
                     "family and reject",
                     (int)strcspn(said, "\n"), said);
}

/* {VERB: {KIND: {"family": "inet", "table": ours, "name": NAME}}}; returns the innermost. */
static struct json *add_command(struct filter *filter, struct json *document, const char *verb,
                                const char *kind, const char *name)
{
    struct arena *arena = &filter->arena;
    struct json *command =
        json_append(json_ensure(arena, document, "nftables", JSON_ARRAY), json_object(arena));
    struct json *object =
        json_ensure(arena, json_ensure(arena, command, verb, JSON_OBJECT), kind, JSON_OBJECT);
    json_add(object, "family", json_string(arena, "inet"));
    json_add(object, "table", json_string(arena, filter->table));
    json_add(object, "name", json_string(arena, name));
    return object;
}

static int run_json(struct filter *filter, const struct json *document, struct error *err)
{
    return run(filter, json_format(&filter->arena, document, JSON_COMPACT),
               NFT_CTX_OUTPUT_JSON | NFT_CTX_OUTPUT_NUMERIC_PROTO, err);
}

static int send_some_elements(struct filter *filter, struct error *err)
{
    struct arena *arena = &filter->arena;
    struct json *document = json_object(arena);
    struct map by_set = {0};
    size_t left = filter->elements.count;
    for (int i = 0; i < ELEMENTS_AT_A_TIME && left; i++) {
        const struct filter_element *element = &filter->elements.items[--left];
        struct json *values = map_get(&by_set, element->set);
        if (!values) {
            values = json_add(add_command(filter, document, "add", "element", element->set), "elem",
                              json_array(arena));
            map_put(arena, &by_set, element->set, values);
        }
        json_append(values, json_copy(arena, element->value));
    }
    if (run_json(filter, document, err) < 0)
        return -1; /* They stay for the next commit. */
    filter->elements.count = left;
    return 0;
}

int filter_commit(struct filter *filter, struct error *err)
{
    if (filter->declarations.length && run(filter, filter->declarations.data, 0, err) < 0)
        return -1;
    filter->declarations = (struct buffer){0};
    while (filter->elements.count)
        if (send_some_elements(filter, err) < 0)
            return -1;
    return 0;
}

/* An address alone was pinged. The rest are {"concat": [ADDRESS, PROTOCOL, PORT]}. */
static bool read_destination(const struct json *element, struct destination *destination)
{
    const struct json *parts = json_get(element, "concat");
    if (!parts) {
        destination->protocol = PROTOCOL_ICMP;
        return element->text && subnet_parse(element->text, &destination->address);
    }
    uint64_t port = 0;
    if (parts->count != 3 || !text_to_uint(parts->last->text, UINT16_MAX, &port))
        return false;
    destination->protocol = text_equal(parts->first->next->text, "6") ? PROTOCOL_TCP : PROTOCOL_UDP;
    destination->port = (unsigned)port;
    return subnet_parse(parts->first->text, &destination->address);
}

int filter_list_blocked(struct filter *filter, destination_list *blocked, struct error *err)
{
    static const char *const sets[] = {"blocked_ip", "blocked_ip6", "pinged_ip", "pinged_ip6"};
    struct arena *arena = &filter->arena;
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++) {
        const char *request = text_format(arena, "list set inet %s %s\n", filter->table, sets[i]);
        if (run(filter, request, NFT_CTX_OUTPUT_JSON | NFT_CTX_OUTPUT_NUMERIC_PROTO, err) < 0)
            return -1;
        const char *text = nft_ctx_get_output_buffer(filter->nft);
        const struct json *answer = json_parse(arena, "nftables", text, strlen(text), err);
        if (!answer)
            return -1;
        JSON_FOREACH (item, json_get(answer, "nftables"))
            JSON_FOREACH (element, json_get(json_get(item, "set"), "elem")) {
                struct destination destination = {0};
                if (read_destination(element, &destination))
                    VECTOR_PUSH(arena, blocked, destination);
            }
    }
    return 0;
}
