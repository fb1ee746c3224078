#include "network/settings.h"

#include "network/special_addresses.h"

enum {
    LISTED_RANGE_LIMIT = 64, /* the ports of a larger range are forwarded only once in use */
};

struct parser {
    struct arena *arena;
    struct settings *settings;
    const char *place, *fallback, *control;
    port_ranges allow_bind, deny_bind;
    struct error *err;
};

static int add_rule(struct parser *parser, const char *text, enum rule_sense sense)
{
    struct placed_rule placed = {.place = parser->place};
    if (network_rule_parse(parser->arena, text, sense, &placed.rule, parser->err) < 0)
        return -1;
    struct settings *settings = parser->settings;
    VECTOR_PUSH(parser->arena, sense == RULE_ALLOWS ? &settings->allow : &settings->deny, placed);
    return 0;
}

static int parse_argument(struct parser *parser, const char *argument)
{
    struct settings *settings = parser->settings;
    const struct {
        const char *prefix, **value;
    } plain[] = {
        {"check=", &settings->check},       {"layer=", &settings->layer},
        {"root=", &settings->root},         {"hosts=", &settings->hosts},
        {"resolver=", &settings->resolver}, {"nameservers=", &settings->nameservers},
        {"record=", &settings->record},     {"port_remap=", &settings->port_remap},
        {"door=", &parser->control},        {"at=", &parser->place},
        {"default=", &parser->fallback},
    };
    const char *value = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(plain); i++) {
        if ((value = text_after(argument, plain[i].prefix))) {
            *plain[i].value = value;
            return 0;
        }
    }
    if ((value = text_after(argument, "allow=")))
        return add_rule(parser, value, RULE_ALLOWS);
    if ((value = text_after(argument, "deny=")))
        return add_rule(parser, value, RULE_DENIES);
    if ((value = text_after(argument, "deny_bind=")))
        return port_ranges_parse(parser->arena, value, &parser->deny_bind, parser->err);
    if (!(value = text_after(argument, "allow_bind=")))
        return error_set(parser->err, "unknown argument %s; convert the profile again", argument);
    settings->bind_place = parser->place;
    return port_ranges_parse(parser->arena, value, &parser->allow_bind, parser->err);
}

static void mark(struct port_policy *policy, struct port_range range, bool allowed)
{
    range.first = range.first ?: 1;
    port_set_mark(&policy->allowed, range.first, range.last, allowed);
    if (!allowed || range.last - range.first < LISTED_RANGE_LIMIT)
        port_set_mark(&policy->listed, range.first, range.last, allowed);
}

static void mark_rule(struct port_policy *policy, const struct network_rule *rule, bool allowed)
{
    if (!rule->ports.count)
        mark(policy, (struct port_range){1, UINT16_MAX}, allowed);
    VECTOR_FOREACH (port, &rule->ports)
        mark(policy, (struct port_range){*port, *port}, allowed);
}

static void mark_host_ports(struct settings *settings, const struct network_rule *rule,
                            bool allowed)
{
    if (rule->protocols & PROTOCOL_TCP)
        mark_rule(&settings->host_tcp, rule, allowed);
    if (rule->protocols & PROTOCOL_UDP)
        mark_rule(&settings->host_udp, rule, allowed);
}

static int plan_host_ports(struct settings *settings, struct error *err)
{
    VECTOR_FOREACH (each, &settings->allow) {
        if (!subnet_is_loopback(&each->rule.subnet))
            continue;
        if (!rule_holds_localhost(&each->rule) || each->rule.protocols == PROTOCOL_ICMP)
            return error_set(err,
                             "%s: of the host's loopback, a job reaches only TCP and UDP ports of "
                             "127.0.0.1 and ::1; write localhost:PORT",
                             each->place);
        mark_host_ports(settings, &each->rule, true);
    }
    VECTOR_FOREACH (each, &settings->deny)
        if (rule_holds_localhost(&each->rule))
            mark_host_ports(settings, &each->rule, false);

    for (unsigned port = 1; port < PORT_COUNT; port++)
        if (port_set_has(&settings->host_tcp.listed, port) &&
            port_set_has(&settings->published.listed, port))
            return error_set(err,
                             "%s: the job cannot both listen on port %u and reach localhost:%u; "
                             "remove one of the two",
                             settings->bind_place, port, port);
    return 0;
}

int settings_parse(struct arena *arena, char *const *args, struct settings *settings,
                   struct error *err)
{
    struct parser parser = {.arena = arena, .settings = settings, .place = "network", .err = err};
    settings->connects = *args && text_equal(*args, "connect");
    if (!settings->connects && !(*args && text_equal(*args, "filter")))
        return error_set(err, "this is a hook that " PACKAGE_NAME " puts in a config");
    while (*++args)
        if (parse_argument(&parser, *args) < 0)
            return -1;

    if (parser.control)
        settings->control = text_equal(parser.control, "knocks") ? CONTROL_CONNECT : CONTROL_LISTEN;
    const struct placed_rule all = {{.protocols = ALL_PROTOCOLS}, ""};
    if (parser.fallback && text_equal(parser.fallback, "allow"))
        VECTOR_PUSH(arena, &settings->allow, all);
    VECTOR_FOREACH (range, &parser.allow_bind)
        mark(&settings->published, *range, true);
    VECTOR_FOREACH (range, &parser.deny_bind)
        mark(&settings->published, *range, false);
    return settings->connects ? plan_host_ports(settings, err) : 0;
}

bool rules_cover(const rule_list *rules, enum protocol protocol, const struct subnet *address,
                 unsigned port)
{
    VECTOR_FOREACH (each, rules)
        if (!each->rule.name && subnet_contains(&each->rule.subnet, address) &&
            network_rule_covers(&each->rule, protocol, port))
            return true;
    return false;
}

bool settings_allow_dns(const struct settings *settings, const subnet_list *nameservers)
{
    bool allowed = false;
    VECTOR_FOREACH (each, &settings->allow)
        allowed |= network_rule_is_wide(&each->rule);
    VECTOR_FOREACH (server, nameservers)
        allowed |= rules_cover(&settings->allow, PROTOCOL_UDP, server, DNS_PORT) &&
                   !rules_cover(&settings->deny, PROTOCOL_UDP, server, DNS_PORT);
    const struct subnet anywhere = {.family = AF_INET};
    return allowed && !rules_cover(&settings->deny, PROTOCOL_UDP, &anywhere, DNS_PORT);
}

bool settings_need_pasta(const struct settings *settings)
{
    bool leaves = !port_set_is_empty(&settings->host_udp.allowed);
    VECTOR_FOREACH (each, &settings->allow)
        leaves |= !subnet_is_loopback(&each->rule.subnet);
    return leaves && settings->connects;
}
