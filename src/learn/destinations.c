#include "learn/destinations.h"

#include "network/special_addresses.h"
#include "profile/http_rule.h"

/* Whether a rule for a range that holds this address still leaves it closed. */
static bool must_be_named(const struct learned *learned, const struct subnet *address)
{
    VECTOR_FOREACH (own, &learned->host_addresses)
        if (subnet_contains(own, address))
            return true;
    return address_is_special(address);
}

/* `name` is NULL for a destination that has none. */
static bool rule_matches(const struct learned *learned, const struct network_rule *rule,
                         enum rule_sense sense, const struct subnet *address, const char *name)
{
    if (rule->name)
        return network_rule_matches_name(rule, name);
    if (address_is_localhost(address))
        return rule_holds_localhost(rule) &&
               (sense == RULE_DENIES || subnet_is_loopback(&rule->subnet));
    if (!subnet_contains(&rule->subnet, address))
        return false;
    return sense == RULE_DENIES ||
           ((!name || network_rule_is_wide(rule)) &&
            (rule_names_its_target(rule) || !must_be_named(learned, address)));
}

static bool is_listed(struct learned *learned, const profile_texts *list, enum rule_sense sense,
                      const struct destination *to, const char *name)
{
    VECTOR_FOREACH (written, list) {
        struct network_rule rule;
        struct error invalid;
        if (network_rule_parse(learned->arena, written->value, sense, &rule, &invalid) == 0 &&
            network_rule_covers(&rule, to->protocols, to->port) &&
            rule_matches(learned, &rule, sense, &to->address, name))
            return true;
    }
    return false;
}

/* There, a network rule would only turn a failed connection into a 403. */
static bool http_allow_decides(struct learned *learned, const struct destination *to)
{
    if (!learned->given->http.allow.count || to->protocols != PROTOCOL_TCP)
        return false;
    struct profile_numbers ports = profile_http_ports(learned->arena, learned->given);
    VECTOR_FOREACH (port, &ports.values)
        if (*port == to->port)
            return true;
    return false;
}

static bool http_allow_opens(struct learned *learned, const struct destination *to,
                             const char *name)
{
    VECTOR_FOREACH (written, &learned->given->http.allow) {
        struct http_rule rule;
        struct error invalid;
        if (http_rule_parse(learned->arena, written->value, &rule, &invalid) == 0 &&
            network_rule_covers(&rule.host, PROTOCOL_TCP, to->port) &&
            rule_matches(learned, &rule.host, RULE_ALLOWS, &to->address, name))
            return true;
    }
    return false;
}

static void allow(struct learned *learned, const struct destination *to, const char *name)
{
    struct arena *arena = learned->arena;
    const char *target = name ?: subnet_address(arena, &to->address);
    if (text_equal(target, "127.0.0.1"))
        target = "localhost";
    const char *rule = network_rule_format(arena, to->protocols, target, to->port);

    const struct profile *given = learned->given;
    bool all_but_denied = given->network.allows_all_but_denied;
    bool is_http = http_allow_decides(learned, to);
    if (is_listed(learned, &given->network.deny, RULE_DENIES, to, name))
        learned_report(learned, "reach", rule, "network.deny denies it");
    else if (subnet_is_loopback(&to->address) && !address_is_localhost(&to->address))
        learned_report(learned, "reach", rule,
                       "of the host's loopback, a job reaches only 127.0.0.1 and ::1");
    else if (is_http && http_allow_opens(learned, to, name))
        return;
    else if (is_http)
        learned_report(learned, "reach", rule,
                       "it needs a rule in http.allow, which `run --net-audit` prints");
    else if (all_but_denied && must_be_named(learned, &to->address))
        learned_report(learned, "reach", rule,
                       "an `allow` would close all that `deny` alone leaves open");
    else if (!all_but_denied && !is_listed(learned, &given->network.allow, RULE_ALLOWS, to, name) &&
             !profile_texts_have(&learned->additions.network.allow, rule))
        learned_add(learned, "network.allow", rule);
}

static void allow_by_its_names(struct learned *learned, const struct socket_observer *seen,
                               struct destination to)
{
    const char *address = subnet_address(learned->arena, &to.address);
    const string_list *names = map_get(&seen->names, address);
    if (address_is_localhost(&to.address)) {
        to.address = subnet_of_text("127.0.0.1");
        allow(learned, &to, NULL);
    } else if (!names || must_be_named(learned, &to.address)) {
        allow(learned, &to, NULL);
    } else {
        VECTOR_FOREACH (name, names)
            allow(learned, &to, *name);
    }
}

static bool has_port(struct learned *learned, const profile_texts *list, unsigned port)
{
    port_ranges ranges = {0};
    struct error invalid;
    VECTOR_FOREACH (written, list)
        if (port_ranges_parse(learned->arena, written->value, &ranges, &invalid) < 0)
            return false;
    VECTOR_FOREACH (range, &ranges)
        if (range->first <= port && port <= range->last)
            return true;
    return false;
}

static void allow_listening(struct learned *learned, unsigned port)
{
    const char *text = text_format(learned->arena, "%u", port);
    if (has_port(learned, &learned->given->network.deny_bind, port))
        learned_report(learned, "listen on port", text, "network.deny_bind denies it");
    else if (!has_port(learned, &learned->given->network.allow_bind, port))
        learned_add(learned, "network.allow_bind", text);
}

/* To sort a name's addresses, getaddrinfo connects a datagram socket to each, and sends nothing. */
static bool is_route_probe(struct learned *learned, const struct socket_observer *seen,
                           const struct destination *to)
{
    struct arena *arena = learned->arena;
    const char *address = subnet_address(arena, &to->address);
    if (to->protocols != PROTOCOL_UDP || !to->only_connected ||
        !(address_is_localhost(&to->address) || map_get(&seen->names, address)))
        return false;
    VECTOR_FOREACH (other, &seen->destinations)
        if (other->protocols == PROTOCOL_TCP && other->port == to->port)
            return true;
    return false;
}

void destinations_learn(struct learned *learned, struct socket_observer *seen)
{
    struct error unlisted;
    if (seen->destinations.count &&
        host_addresses_list(learned->arena, &learned->host_addresses, &unlisted) < 0)
        learned_note(learned, "%s", unlisted.message);
    VECTOR_FOREACH (listed, &seen->listed.reached) {
        string_list used = listed_names_used(*listed);
        VECTOR_FOREACH (name, &used)
            socket_add_name(seen, (*listed)->address, *name);
    }
    VECTOR_FOREACH (to, &seen->destinations) {
        bool is_local = subnet_is_loopback(&to->address) || address_is_localhost(&to->address);
        /* A job has a loopback of its own on which to talk to itself. */
        if (is_local && (!to->port || port_set_has(&seen->bound, to->port)))
            port_set_mark(&seen->listening, to->port, to->port, false);
        else if (!is_route_probe(learned, seen, to))
            allow_by_its_names(learned, seen, *to);
    }
    for (unsigned port = 1; port < PORT_COUNT; port++)
        if (port_set_has(&seen->listening, port))
            allow_listening(learned, port);
}
