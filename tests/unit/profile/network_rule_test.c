#include "profile/network_rule.h"
#include "unit.h"

/* "PROTOCOLS TARGET PORT..." */
static const char *described(const struct network_rule *rule)
{
    const char *target = rule->name ?: "any";
    if (rule->subnet.family != AF_UNSPEC)
        target =
            text_format(arena, "%s/%u", subnet_address(arena, &rule->subnet), rule->subnet.length);
    const char *text = text_format(arena, "%s%s%s %s", rule->protocols & PROTOCOL_TCP ? "t" : "",
                                   rule->protocols & PROTOCOL_UDP ? "u" : "",
                                   rule->protocols & PROTOCOL_ICMP ? "i" : "", target);
    VECTOR_FOREACH (port, &rule->ports)
        text = text_format(arena, "%s %u", text, *port);
    return text;
}

static const struct {
    const char *text, *meaning;
} good[] = {
    {"example.com:443", "tu example.com 443"},
    {" TCP://Example.COM.:80, 443 ", "t example.com 80 443"},
    {"udp://*:*", "u any"},
    {"*", "tu any"},
    {":80", "tu any 80"},
    {"icmp://", "i any"},
    {"3com.example", "tu 3com.example"},
    {"localhost:5432", "tu 127.0.0.1/32 5432"},
    {"10.1.2.3/12:22", "tu 10.0.0.0/12 22"},
    {"0.0.0.0/0", "tu 0.0.0.0/0"},
    {"::1", "tu ::1/128"},
    {"2001:db8::80", "tu 2001:db8::80/128"},
    {"[2001:DB8::1]:443", "tu 2001:db8::1/128 443"},
    {"tcp://[fc00::/7]:1", "t fc00::/7 1"},
    {"[::ffff:10.0.0.0/104]", "tu 10.0.0.0/8"},
};

LOOP_TEST(a_rule_means_what_it_says, ARRAY_LENGTH(good))
{
    struct network_rule rule;
    assert_ok(network_rule_parse(arena, good[_i].text, RULE_ALLOWS, &rule, err));
    ck_assert_str_eq(described(&rule), good[_i].meaning);
}

static const struct {
    const char *text, *cause;
} bad[] = {
    {"", "is empty"},
    {"https://example.com", "the scheme is not"},
    {"tcp://udp://a", "the scheme is not"},
    {"example.com/simple", "has no path"},
    {"a*.example.com", "wildcard"},
    {"*.*.example.com", "wildcard"},
    {"example.com:", "is no port"},
    {"example.com:0", "is no port"},
    {"example.com:65536", "is no port"},
    {"example.com:80,*", "is no port"},
    {"example.com:80-90", "is no port"},
    {"icmp://example.com:1", "icmp has no ports"},
    {"10.0.0.0/33", "no host name"},
    {"10.0.0", "no host name"},
    {"010.0.0.1", "no host name"},
    {"2130706433", "no host name"},
    {"0x7f000001", "no host name"},
    {".", "no host name"},
    {"a b", "no host name"},
    {"a\n1.2.3.4 b", "no host name"},
    {"a..b", "no host name"},
    {"fe80::1%eth0", "no IPv6 address"},
    {"[::1", "brackets hold"},
    {"[::1]80", "brackets hold"},
    {"[example.com]:80", "brackets hold"},
};

LOOP_TEST(a_malformed_rule_is_refused_with_its_cause, ARRAY_LENGTH(bad))
{
    struct network_rule rule;
    ck_assert_int_lt(network_rule_parse(arena, bad[_i].text, RULE_ALLOWS, &rule, err), 0);
    assert_message(bad[_i].cause);
}

TEST(a_denial_takes_no_name_and_covers_ping_unless_it_has_ports)
{
    struct network_rule rule;
    assert_ok(network_rule_parse(arena, "10.0.0.1", RULE_DENIES, &rule, err));
    ck_assert_str_eq(described(&rule), "tui 10.0.0.1/32");
    assert_ok(network_rule_parse(arena, "10.0.0.1:22", RULE_DENIES, &rule, err));
    ck_assert_str_eq(described(&rule), "tu 10.0.0.1/32 22");
    assert_ok(network_rule_parse(arena, "*.Example.com.", RULE_DENIES, &rule, err));
    ck_assert_str_eq(described(&rule), "tui *.example.com");
}

TEST(a_subnet_contains_only_its_own_family_and_prefix)
{
    struct subnet range = subnet_of_text("172.16.0.0/12");
    struct subnet last = subnet_of_text("172.31.255.255");
    struct subnet next = subnet_of_text("172.32.0.0");
    struct subnet all_six = subnet_of_text("::/0");
    ck_assert(subnet_contains(&range, &last) && !subnet_contains(&last, &range));
    ck_assert(!subnet_contains(&range, &next) && !subnet_contains(&all_six, &next));
    ck_assert(subnet_contains(&(struct subnet){0}, &next));
}

TEST(listening_ports_are_lists_and_ranges)
{
    port_ranges ranges = {0};
    assert_ok(port_ranges_parse(arena, "0, 5-29,65535", &ranges, err));
    struct port_set set = {0};
    VECTOR_FOREACH (range, &ranges)
        port_set_mark(&set, range->first, range->last, true);
    port_set_mark(&set, 7, 17, false);
    for (unsigned port = 0; port < PORT_COUNT; port++)
        if (port_set_has(&set, port) !=
            (port == 0 || port == 5 || port == 6 || (port > 17 && port < 30) || port == 65535))
            ck_abort_msg("port %u", port);

    string_list wrong = text_split(arena, "|9-1|1-|http|1,,2|65536|1-2-3", '|');
    VECTOR_FOREACH (text, &wrong)
        ck_assert_int_lt(port_ranges_parse(arena, *text, &ranges, err), 0);
}
