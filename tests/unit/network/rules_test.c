/* From the helper's document to verdicts. Nothing is loaded, and nothing is sent. */
#include "format/json_text.h"
#include "network/names.h"
#include "network/special_addresses.h"
#include "network/verdict.h"
#include "unit.h"

static struct settings *try_parse(const char *first, const char *layers)
{
    struct settings *settings = ARENA_NEW(arena, struct settings);
    const char *text = json_format(arena, unit_json(layers), JSON_COMPACT);
    const char *args[] = {first, text_copy(arena, text, 1), text + 1, NULL};
    return settings_parse(arena, (char *const *)args, settings, err) < 0 ? NULL : settings;
}

static struct settings *parse(const char *layers)
{
    struct settings *settings = try_parse("{}", text_format(arena, "[%s]", layers));
    ck_assert_msg(settings, "%s", err->message);
    return settings;
}

static const char *const refused[][3] = {
    {"connect", "[{}]", "convert it again"},
    {"{\"engine\": 1}", "[{}]", "engine"},
    {"{}", "[]", "there is no layer"},
    {"{}", "[{'allow': ['a:0']}]", "is no port"},
};

LOOP_TEST(a_wrong_document_is_refused, ARRAY_LENGTH(refused))
{
    ck_assert_ptr_null(try_parse(refused[_i][0], refused[_i][1]));
    assert_message(refused[_i][2]);
}

TEST(a_port_is_published_only_if_each_layer_allows_it)
{
    const struct settings *settings =
        parse("{'denyBind': ['81'], 'allowBind': ['80-83']}, {'allowBind': ['70-82']}");
    for (unsigned port = 79; port <= 83; port++) {
        ck_assert_int_eq(port_set_has(&settings->bindable, port), port == 80 || port == 82);
        ck_assert_int_eq(port_set_has(&settings->listed, port), port == 80 || port == 82);
    }
    settings = parse("{'allowBind': ['*']}");
    ck_assert(port_set_has(&settings->bindable, 8080) && port_set_is_empty(&settings->listed));
}

#define TCP PROTOCOL_TCP
#define UDP PROTOCOL_UDP
#define WILDCARD "{'allow': ['*.a.test:443'], 'deny': ['*.no.a.test', 'b.a.test:443']}"

static const struct {
    const char *layers;
    enum protocol protocol;
    const char *address;
    unsigned port;
    const char *name;
    enum verdict verdict;
    bool given;
} targets[] = {
    {"{'allow': ['tcp://192.0.2.1:80']}", TCP, "192.0.2.1", 80, .verdict = VERDICT_OPEN},
    {"{'allow': ['tcp://192.0.2.1:80']}", UDP, "192.0.2.1", 80, .verdict = VERDICT_BLOCKED},
    {"{'allowAll': true, 'deny': ['192.0.2.0/24']}", TCP, "64:ff9b::c000:201", 1,
     .verdict = VERDICT_DENIED},
    {"{'allowAll': true}", TCP, "169.254.169.254", 80, .verdict = VERDICT_BLOCKED},
    {"{'allow': ['169.254.0.0/16']}", TCP, "169.254.169.254", 80, .verdict = VERDICT_OPEN},
    {"{'allowAll': true}", TCP, "127.0.0.1", 5, .verdict = VERDICT_BLOCKED},
    {"{'allow': ['localhost:5']}", TCP, "::1", 5, .verdict = VERDICT_OPEN},
    {"{'allow': ['localhost'], 'deny': ['[::1]:5']}", TCP, "127.0.0.1", 5,
     .verdict = VERDICT_DENIED},
    {WILDCARD, TCP, "192.0.2.1", 443, "x.y.a.test", .verdict = VERDICT_BY_NAME},
    {WILDCARD, TCP, "192.0.2.1", 443, "a.test", .verdict = VERDICT_BLOCKED},
    {WILDCARD, TCP, "192.0.2.1", 443, "xa.test", .verdict = VERDICT_BLOCKED},
    {WILDCARD, TCP, "192.0.2.1", 443, "x.no.a.test", .verdict = VERDICT_DENIED},
    {WILDCARD, TCP, "192.0.2.1", 443, "b.a.test", .verdict = VERDICT_DENIED},
    {WILDCARD, TCP, "192.0.2.1", 443, .verdict = VERDICT_BLOCKED},
    {WILDCARD, UDP, "192.0.2.1", 443, "x.a.test", .verdict = VERDICT_BLOCKED},
    {"{'allow': ['udp://a.test']}", UDP, "192.0.2.1", 443, "a.test", .verdict = VERDICT_BY_NAME},
    {"{'allow': ['a.test']}", TCP, "169.254.1.2", 80, "a.test", .verdict = VERDICT_BLOCKED},
    {"{'allow': ['a.test']}", TCP, "169.254.1.2", 80, "a.test", VERDICT_BY_NAME, .given = true},
    {"{'allow': ['*.test']}", TCP, "169.254.1.2", 80, "a.test", VERDICT_BLOCKED, .given = true},
    {"{'allowAll': true}, {'allow': ['a.test']}", TCP, "192.0.2.1", 80, "a.test",
     .verdict = VERDICT_BY_NAME},
    {"{'allowAll': true}, {}", TCP, "192.0.2.1", 80, .verdict = VERDICT_BLOCKED},
};

LOOP_TEST(a_target_gets_the_strictest_verdict_of_the_layers, ARRAY_LENGTH(targets))
{
    struct subnet address = subnet_of_text(targets[_i].address);
    const struct target target = {
        targets[_i].protocol,         address,          targets[_i].port, targets[_i].name,
        address_is_special(&address), targets[_i].given};
    ck_assert_int_eq(verdict_of_target(parse(targets[_i].layers), &target), targets[_i].verdict);
}

static const struct {
    const char *layers, *name;
    enum verdict verdict;
} lookups[] = {
    {"{'allow': ['*:443']}", "a.test", VERDICT_OPEN},
    {"{'allow': ['192.0.2.53:53']}", "a.test", VERDICT_OPEN},
    {"{'allow': ['192.0.2.0/24'], 'deny': ['192.0.2.53']}", "a.test", VERDICT_BLOCKED},
    {"{'allow': ['*'], 'deny': ['*:53']}", "a.test", VERDICT_BLOCKED},
    {"{'allow': ['*', 'a.test'], 'deny': ['*:53']}", "a.test", VERDICT_BY_NAME},
    {WILDCARD, "b.a.test", VERDICT_BY_NAME},
    {WILDCARD, "x.no.a.test", VERDICT_DENIED},
    {WILDCARD ", {'allow': ['other.test']}", "x.a.test", VERDICT_BLOCKED},
};

LOOP_TEST(only_an_allowed_name_is_looked_up, ARRAY_LENGTH(lookups))
{
    struct resolver_file file = resolver_file_parse(
        arena, text_duplicate(arena, "# a\r\nnameserver\t192.0.2.53 # b\r\nsearch A.test. c\n"));
    ck_assert_str_eq(text_join(arena, &file.search, " "), "a.test c");
    ck_assert_int_eq(
        verdict_of_lookup(parse(lookups[_i].layers), lookups[_i].name, &file.nameservers),
        lookups[_i].verdict);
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

TEST(an_address_keeps_its_latest_names_and_old_ones_are_forgotten)
{
    struct names names = {0};
    struct subnet address = subnet_of_text("192.0.2.1");
    names_add(&names, &address, "a");
    names_add(&names, &address, "b");
    names_add(&names, &address, "a");
    string_list found = {0};
    names_find(arena, &names, &address, &found);
    ck_assert_str_eq(text_join(arena, &found, " "), "a b");

    for (unsigned i = 0; i < 40000; i++)
        names_stand_in(&names, text_format(arena, "n%u", i));
    found.count = 0;
    names_find(arena, &names, &address, &found);
    ck_assert_uint_eq(found.count, 0);
    arena_free(&names.newer.arena);
    arena_free(&names.older.arena);
}
