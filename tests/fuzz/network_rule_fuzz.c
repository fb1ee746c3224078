/* An entry of each list in [network], [http] and [credentials]. */
#include "fuzz.h"
#include "profile/credential.h"

static void check_target(const struct network_rule *rule)
{
    struct subnet again;
    if (rule->name) {
        /* It goes to a resolver. */
        REQUIRE(is_host_name(text_after(rule->name, "*.") ?: rule->name) &&
                !subnet_parse(rule->name, &again));
    } else if (rule->subnet.family != AF_UNSPEC) {
        const char *address = subnet_address(arena, &rule->subnet);
        REQUIRE(subnet_parse(text_format(arena, "%s/%u", address, rule->subnet.length), &again));
        REQUIRE(subnet_contains(&again, &rule->subnet) && subnet_contains(&rule->subnet, &again));
    }
}

static void as_rule(const char *text, enum rule_sense sense)
{
    struct network_rule rule;
    if (!accepted(network_rule_parse(arena, text, sense, &rule, err)))
        return;
    REQUIRE(rule.protocols);
    check_target(&rule);
    VECTOR_FOREACH (port, &rule.ports)
        REQUIRE(*port && !(rule.protocols & PROTOCOL_ICMP));
}

static void as_ports(const char *text)
{
    port_ranges ranges = {0};
    if (!accepted(port_ranges_parse(arena, text, &ranges, err)))
        return;
    VECTOR_FOREACH (range, &ranges) {
        struct port_set set = {0};
        REQUIRE(range->first <= range->last && range->last < PORT_COUNT);
        port_set_mark(&set, range->first, range->last, true);
        REQUIRE(port_set_has(&set, range->first) && port_set_has(&set, range->last));
        REQUIRE(range->first == 0 || !port_set_has(&set, range->first - 1));
        REQUIRE(range->last == UINT16_MAX || !port_set_has(&set, range->last + 1));
    }
}

/* The path that the server gets reads as the one that was judged. */
static void as_path(const char *text)
{
    struct http_path path, again;
    if (http_path_read(arena, text, strlen(text), &path))
        return;
    REQUIRE(!http_path_read(arena, path.sent, strlen(path.sent), &again));
    REQUIRE(text_equal(again.sent, path.sent) && text_equal(again.decoded, path.decoded));
    REQUIRE(!text_matches_any(path.without_parameters, "*//* */./* */../* */. */.."));
}

static void as_http_rule(const char *text)
{
    struct http_rule rule;
    struct auth_rule auth;
    struct http_path root;
    if (accepted(http_rule_parse(arena, text, &rule, err)) && !http_path_read(arena, "/", 1, &root))
        REQUIRE(http_rule_covers_path(&rule, RULE_DENIES, &root) == (strlen(rule.path) <= 1));
    if (accepted(auth_rule_parse(arena, text, &auth, err)))
        REQUIRE(!network_rule_is_wide(&auth.requests.host));
    accepted(credential_parse(arena, text, &(struct credential){0}, err));
}

void fuzz(char *input, size_t length)
{
    const char *text = text_copy(arena, input, strnlen(input, length));
    as_rule(text, RULE_ALLOWS);
    as_rule(text, RULE_DENIES);
    as_ports(text);
    as_path(text);
    as_http_rule(text);
}
