#include "network/verdict.h"

#include <sys/param.h>

#include "network/special_addresses.h"

enum {
    QUIC_PORT = 443
};

static bool denies_address(const struct network_rule *rule, const struct subnet *address)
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
    if (target->protocol == PROTOCOL_UDP && target->port == QUIC_PORT &&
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
                        : denies_address(rule, &target->address)))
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

bool rules_deny_addresses(const struct settings *settings)
{
    VECTOR_FOREACH (layer, &settings->layers)
        VECTOR_FOREACH (rule, &layer->deny)
            if (!rule->name && !network_rule_is_wide(rule) && !address_is_special(&rule->subnet))
                return true;
    return false;
}
