/* Applies the rules to a flow and to the names that it carries, and records the outcome. */
#include <stdio.h>

#include "network/gateway/gateway.h"

const char *route_host(struct arena *arena, const struct route *route)
{
    if (address_is_localhost(&route->target.address))
        return "localhost";
    return *route->name ? route->name : subnet_address(arena, &route->target.address);
}

static const char *rule_for(struct arena *arena, const struct route *route, const char *host)
{
    return network_rule_format(arena, route->target.protocol, host, route->target.port);
}

static const char *rule_for_address(struct arena *arena, const struct route *route)
{
    struct route nameless = {.target = route->target};
    return rule_for(arena, route, route_host(arena, &nameless));
}

static void set_name(struct route *route, const char *name)
{
    snprintf(route->name, sizeof(route->name), "%s", name);
}

static enum verdict judge(struct gateway *gateway, const struct route *route, const char *name)
{
    struct target target = route->target;
    target.name = name;
    return verdict_of_target(gateway->is.settings, &target);
}

/* Takes the first name that is allowed, or else the first of all. */
static enum verdict choose_name(struct gateway *gateway, struct route *route,
                                const string_list *names, enum verdict so_far)
{
    VECTOR_FOREACH (name, names) {
        enum verdict verdict = judge(gateway, route, *name);
        if (!*route->name || (verdict > so_far && so_far < VERDICT_BY_NAME)) {
            set_name(route, *name);
            so_far = verdict;
        }
    }
    return so_far;
}

static void record_refusal(struct gateway *gateway, struct route *route, struct use use)
{
    AUTO_ARENA struct arena arena = {0};
    use.destination = rule_for(&arena, route, route_host(&arena, route));
    use.count = 1;
    record_add(&gateway->record, &gateway->record.blocked, use);
    route->is_recorded = true;
}

/* The audit lets through whatever "*" would. */
static bool settle(struct gateway *gateway, struct route *route, enum verdict verdict)
{
    route->lacks_rule =
        verdict == VERDICT_BLOCKED && gateway->is.settings->audit && !route->target.guarded;
    if (verdict >= VERDICT_BY_NAME || route->lacks_rule)
        return true;
    AUTO_ARENA struct arena arena = {0};
    const char *rule = route->target.guarded ? rule_for_address(&arena, route)
                                             : rule_for(&arena, route, route_host(&arena, route));
    struct use use = {.rule = verdict == VERDICT_DENIED ? NULL : rule};
    if (!use.rule && route->target.protocol == PROTOCOL_UDP &&
        settings_intercept(gateway->is.settings, route->target.port))
        use.cause = "HTTP rules bind this port, and cannot be applied to UDP";
    record_refusal(gateway, route, use);
    return false;
}

bool route_find(struct gateway *gateway, const struct packet *packet, struct route *route)
{
    const struct flow *flow = &packet->flow;
    const struct subnet *address = &flow->destination;
    *route = (struct route){.target = {flow->protocol, *address, flow->port,
                                       .guarded = gateway_guards(gateway, address)}};
    AUTO_ARENA struct arena arena = {0};
    string_list names = {0};
    names_find(&arena, &gateway->names, address, &names);
    enum verdict verdict = choose_name(gateway, route, &names, judge(gateway, route, NULL));
    /* The container finds these names in its /etc/hosts, and so never asks for them. */
    if (verdict == VERDICT_BLOCKED && !subnet_is_loopback(address)) {
        route->target.given = gateway->is.settings->engine;
        verdict = choose_name(gateway, route, gateway_hosts_names(gateway, address), verdict);
    }
    route->by_name = verdict != VERDICT_OPEN && *route->name;
    if (verdict == VERDICT_BLOCKED && !*route->name && !route->target.guarded &&
        resolver_defers(gateway, packet))
        return false;
    bool is_jobs_own = subnet_is_loopback(address) && !address_is_localhost(address);
    if (!is_jobs_own && settle(gateway, route, verdict))
        return true;
    gateway_refuse(gateway, flow, packet, ECONNREFUSED);
    return false;
}

void route_end(struct gateway *gateway, const struct route *route)
{
    if (route->is_recorded)
        return;
    AUTO_ARENA struct arena arena = {0};
    const char *destination = rule_for(&arena, route, route_host(&arena, route));
    record_add(&gateway->record, &gateway->record.allowed,
               (struct use){destination, route->lacks_rule ? destination : NULL, NULL, 1,
                            route->sent, route->received, false});
}

bool route_allows_name(struct gateway *gateway, struct route *route, const char *name)
{
    if (text_equal(name, route->name))
        return true;
    if (route->sent)
        route_end(gateway, route);
    route->sent = route->received = 0;
    set_name(route, name);
    return settle(gateway, route, judge(gateway, route, name));
}

bool route_name_leads_there(struct gateway *gateway, const struct route *route)
{
    AUTO_ARENA struct arena arena = {0};
    string_list names = {0};
    names_find(&arena, &gateway->names, &route->target.address, &names);
    return string_list_has(&names, route->name) ||
           string_list_has(gateway_hosts_names(gateway, &route->target.address), route->name);
}

bool route_allows_unchecked(struct gateway *gateway, struct route *route, const char *problem)
{
    AUTO_ARENA struct arena arena = {0};
    if (gateway->is.settings->audit) {
        set_name(route, "");
        route->lacks_rule = true;
    } else {
        if (route->sent)
            route_end(gateway, route);
        bool has_address = !names_is_stand_in(&gateway->names, &route->target.address);
        const char *rule = has_address ? rule_for_address(&arena, route) : NULL;
        record_refusal(gateway, route, (struct use){.rule = rule, .cause = problem});
    }
    return !route->is_recorded;
}

void route_refuse(struct gateway *gateway, struct route *route, const char *cause)
{
    record_refusal(gateway, route, (struct use){.cause = cause});
}

/* An engine's own names, such as `db`, mean nothing to the caller's proxy. */
static bool is_engines_name(struct gateway *gateway, const char *name)
{
    if (!gateway->is.settings->engine)
        return false;
    const string_list *domains = &gateway_resolvers(gateway)->search;
    VECTOR_FOREACH (domain, domains)
        if (host_name_is_below(name, *domain))
            return true;
    return !strchr(name, '.');
}

bool route_proxy_takes_name(struct gateway *gateway, const char *name)
{
    return proxies_choose(gateway->is.proxies, name, 0) && !gateway->denies_addresses &&
           !is_engines_name(gateway, name);
}

const struct proxy *route_proxy(struct gateway *gateway, const struct route *route)
{
    AUTO_ARENA struct arena arena = {0};
    const struct proxy *proxy =
        proxies_choose(gateway->is.proxies, route_host(&arena, route), route->target.port);
    if (!proxy || route->target.guarded || route->target.given ||
        is_engines_name(gateway, route->name))
        return NULL;
    return proxy;
}
