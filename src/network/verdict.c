#include "network/verdict.h"

#include <sys/param.h>

#include "network/special_addresses.h"

static bool holds_address(const struct network_rule *rule, const struct subnet *address)
{
    struct subnet plain = address_without_nat64(address);
    return subnet_contains(&rule->subnet, address) || subnet_contains(&rule->subnet, &plain) ||
           (address_is_localhost(address) && rule_holds_localhost(rule));
}

static bool allows_address(const struct network_rule *rule, const struct target *target)
{
    if (address_is_localhost(&target->address))
        return subnet_is_loopback(&rule->subnet) && rule_holds_localhost(rule);
    return subnet_contains(&rule->subnet, &target->address) &&
           (!target->guarded || rule_names_its_target(rule));
}

static bool allows_name(const struct network_rule *rule, const struct target *target)
{
    /* The server name of QUIC is not checked, so it takes a rule that says udp://. */
    if (target->protocol == PROTOCOL_UDP && target->port == HTTPS_PORT &&
        rule->protocols != PROTOCOL_UDP)
        return false;
    if (target->guarded)
        return target->given && target->name && text_equal(rule->name, target->name);
    return network_rule_matches_name(rule, target->name);
}

static enum verdict judge_target(const struct layer *layer, const struct target *target)
{
    VECTOR_FOREACH (rule, &layer->deny)
        if (network_rule_covers(rule, target->protocol, target->port) &&
            (rule->name ? network_rule_matches_name(rule, target->name)
                        : holds_address(rule, &target->address)))
            return VERDICT_DENIED;
    enum verdict verdict = VERDICT_BLOCKED;
    VECTOR_FOREACH (rule, &layer->allow) {
        if (!network_rule_covers(rule, target->protocol, target->port))
            continue;
        if (!rule->name && allows_address(rule, target))
            return VERDICT_OPEN;
        if (rule->name && allows_name(rule, target))
            verdict = VERDICT_BY_NAME;
    }
    return verdict;
}

enum verdict verdict_of_target(const struct settings *settings, const struct target *target)
{
    /* HTTP/3 would pass the HTTP rules unseen. */
    if (target->protocol == PROTOCOL_UDP && target->port &&
        settings_intercept(settings, target->port))
        return VERDICT_DENIED;
    enum verdict verdict = VERDICT_OPEN;
    VECTOR_FOREACH (layer, &settings->layers) {
        enum verdict own = judge_target(layer, target);
        verdict = MIN(verdict, own);
    }
    return verdict;
}

static bool resolves_all(const struct layer *layer, const subnet_list *nameservers)
{
    struct target server = {PROTOCOL_UDP, {.family = AF_INET}, .port = DNS_PORT};
    if (judge_target(layer, &server) == VERDICT_DENIED)
        return false;
    VECTOR_FOREACH (rule, &layer->allow)
        if (network_rule_is_wide(rule))
            return true;
    VECTOR_FOREACH (address, nameservers) {
        server.address = *address;
        if (judge_target(layer, &server) == VERDICT_OPEN)
            return true;
    }
    return false;
}

static enum verdict judge_lookup(const struct layer *layer, const char *name,
                                 const subnet_list *nameservers)
{
    VECTOR_FOREACH (rule, &layer->deny)
        if (rule->protocols == PROTOCOLS && network_rule_matches_name(rule, name))
            return VERDICT_DENIED;
    if (resolves_all(layer, nameservers))
        return VERDICT_OPEN;
    VECTOR_FOREACH (rule, &layer->allow)
        if (network_rule_matches_name(rule, name))
            return VERDICT_BY_NAME;
    return VERDICT_BLOCKED;
}

enum verdict verdict_of_lookup(const struct settings *settings, const char *name,
                               const subnet_list *nameservers)
{
    enum verdict verdict = VERDICT_OPEN;
    VECTOR_FOREACH (layer, &settings->layers) {
        enum verdict own = judge_lookup(layer, name, nameservers);
        verdict = MIN(verdict, own);
    }
    return verdict;
}

bool http_rule_covers_host(const struct http_rule *rule, const struct http_target *target)
{
    const struct network_rule *host = &rule->host;
    return network_rule_covers(host, PROTOCOL_TCP, target->port) &&
           (host->name ? network_rule_matches_name(host, target->name)
                       : holds_address(host, &target->address));
}

static bool covers_request(const struct http_rule *rule, enum rule_sense sense, const char *method,
                           const struct http_path *path)
{
    return (!rule->method || text_equal(rule->method, method)) &&
           http_rule_covers_path(rule, sense, path);
}

bool http_rule_covers(const struct http_rule *rule, enum rule_sense sense,
                      const struct http_target *target, const char *method,
                      const struct http_path *path)
{
    return http_rule_covers_host(rule, target) && covers_request(rule, sense, method, path);
}

/* Where any address is allowed, a bare one may be that of a host which a denial names. */
static bool may_be_any_host(const struct layer *layer, const struct http_target *target)
{
    if (target->name || address_is_localhost(&target->address))
        return false;
    bool is_wide = false;
    VECTOR_FOREACH (rule, &layer->allow) {
        if (network_rule_is_wide(rule))
            is_wide = true;
        else if (!rule->name && subnet_contains(&rule->subnet, &target->address))
            return false;
    }
    return is_wide;
}

enum verdict verdict_of_request(const struct settings *settings, const struct http_target *target,
                                const char *method, const struct http_path *path,
                                const struct http_rule **denial)
{
    enum verdict verdict = VERDICT_OPEN;
    VECTOR_FOREACH (layer, &settings->layers) {
        if (!http_layer_binds(&layer->http, target->port))
            continue;
        bool is_unknown = layer->http.deny.count && may_be_any_host(layer, target);
        VECTOR_FOREACH (rule, &layer->http.deny) {
            if ((http_rule_covers_host(rule, target) || (is_unknown && rule->host.name)) &&
                covers_request(rule, RULE_DENIES, method, path)) {
                *denial = rule;
                return VERDICT_DENIED;
            }
        }
        bool is_allowed = !layer->http.allow.count;
        VECTOR_FOREACH (rule, &layer->http.allow)
            is_allowed = is_allowed || http_rule_covers(rule, RULE_ALLOWS, target, method, path);
        verdict = is_allowed ? verdict : VERDICT_BLOCKED;
    }
    return verdict;
}

bool rules_deny_addresses(const struct settings *settings)
{
    VECTOR_FOREACH (layer, &settings->layers)
        VECTOR_FOREACH (rule, &layer->deny)
            if (!rule->name && !network_rule_is_wide(rule) && !address_is_special(&rule->subnet))
                return true;
    return false;
}
