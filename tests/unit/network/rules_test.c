/* From the helper's arguments to the firewall's sets. Nothing is loaded, and nothing is sent. */
#include "format/json_text.h"
#include "network/addresses.h"
#include "network/names.h"
#include "network/special_addresses.h"
#include "unit.h"

static struct settings settings;
static struct firewall firewall;
static struct names names;

static void build(const char *words)
{
    arena_free(&firewall.arena);
    arena_free(&names.arena);
    settings = (struct settings){0};
    firewall = (struct firewall){0};
    names = (struct names){0};
    string_list args = text_split(arena, words, ' ');
    assert_ok(settings_parse(arena, (char *const *)args.items, &settings, err));
    firewall_init(&firewall, "id", &settings);
    addresses_add_rules(&firewall, &settings);
}

static bool holds(const char *set, const char *parts)
{
    const char *wanted = json_format(arena, unit_json(parts), JSON_COMPACT);
    VECTOR_FOREACH (element, &firewall.elements)
        if (text_equal(element->set, set) &&
            text_equal(json_format(arena, json_get(element->value, "concat"), JSON_COMPACT),
                       wanted))
            return true;
    return false;
}

TEST(a_rule_opens_only_its_protocol_and_ports)
{
    build("connect allow=tcp://192.0.2.1:80,443");
    ck_assert(holds("named_ip_32_port", "['192.0.2.1', 6, 80]"));
    ck_assert(holds("named_ip_32_port", "['192.0.2.1', 6, 443]"));
    ck_assert_uint_eq(firewall.elements.count, 2);
}

TEST(a_denied_range_is_denied_through_nat64_too)
{
    build("connect deny=udp://192.0.2.0/24");
    ck_assert(holds("denied_ip_24", "['192.0.2.0', 17]"));
    ck_assert(holds("denied_ip6_120", "['64:ff9b::c000:200', 17]"));
}

LOOP_TEST(a_wide_rule_guards_the_link_and_an_engines_way_to_the_host, 2)
{
    build(_i ? "filter allow=tcp://*" : "connect allow=tcp://*");
    ck_assert(holds("allowed_ip_0", "['0.0.0.0', 6]") && holds("allowed_ip6_0", "['::', 6]"));
    ck_assert(holds("guarded_ip_16", "['169.254.0.0', 6]"));
    ck_assert_int_eq(holds("guarded_ip_32", "['10.0.2.2', 6]"), _i);
}

static const struct {
    const char *address;
    bool special, localhost;
} addresses[] = {
    {"127.0.0.1", true, true},    {"::1", true, true},
    {"0.0.0.0", true, true},      {"::", true, true},
    {"127.0.0.53", true, false},  {"fe80::1", true, false},
    {"169.254.0.1", true, false}, {"64:ff9b::7f00:1", true, false},
    {"192.0.2.1", false, false},  {"64:ff9b::c000:201", false, false},
};

LOOP_TEST(special_addresses_are_known_in_each_spelling, ARRAY_LENGTH(addresses))
{
    struct subnet address = subnet_of_text(addresses[_i].address);
    ck_assert_int_eq(address_is_special(&address), addresses[_i].special);
    ck_assert_int_eq(address_is_localhost(&address), addresses[_i].localhost);
}

/* The C library resolves an address to itself, without asking a name server. */
static int resolve_to(const char *address)
{
    build("connect at=p:1 allow=tcp://a.test:80 allow=udp://a.test:53");
    VECTOR_FOREACH (each, &settings.allow)
        each->rule.name = address;
    names_collect(&names, &settings);
    return names_resolve(&names, err);
}

TEST(a_name_gets_one_line_and_each_of_its_rules_once)
{
    assert_ok(resolve_to("192.0.2.7"));
    for (int round = 0; round < 2; round++) {
        ck_assert_str_eq(names_allow(arena, &names, &firewall).data, "192.0.2.7 192.0.2.7\n");
        ck_assert_uint_eq(firewall.elements.count, 2);
    }
    ck_assert(holds("named_ip_32_port", "['192.0.2.7', 6, 80]"));
    ck_assert(holds("named_ip_32_port", "['192.0.2.7', 17, 53]"));
}

TEST(a_name_does_not_open_a_special_address)
{
    ck_assert_int_lt(resolve_to("127.0.0.1"), 0);
    assert_message("p:1: 127.0.0.1 resolves to 127.0.0.1");
    ck_assert_uint_eq(names_allow(arena, &names, &firewall).length, 0);
    ck_assert_uint_eq(firewall.elements.count, 0);
}
