#include "network/settings.h"

#include "unit.h"

static struct settings *try_parse(const char *words)
{
    struct settings *settings = ARENA_NEW(arena, struct settings);
    string_list args = text_split(arena, words, ' ');
    return settings_parse(arena, (char *const *)args.items, settings, err) < 0 ? NULL : settings;
}

static struct settings *parse(const char *words)
{
    struct settings *settings = try_parse(words);
    ck_assert_msg(settings, "%s", err->message);
    return settings;
}

TEST(the_arguments_in_converted_bundles_keep_their_meaning)
{
    ck_assert_int_eq(parse("filter door=knocks")->control, CONTROL_CONNECT);
    ck_assert_int_eq(parse("connect door=awaits")->control, CONTROL_LISTEN);
    ck_assert_int_eq(parse("connect")->control, CONTROL_NONE);
    ck_assert(parse("connect")->connects && !parse("filter")->connects);
}

static const struct {
    const char *words, *message;
} refused[] = {
    {"--help", "this is a hook"},
    {"connect colour=red", "unknown argument colour=red"},
    {"connect allow=a:0", "is no port"},
    {"connect at=p:1 allow=127.0.0.53:53", "p:1: of the host's loopback"},
    {"connect allow=localhost:80 at=p:2 allow_bind=80", "p:2: the job cannot both listen"},
};

LOOP_TEST(wrong_arguments_are_refused_with_their_place, ARRAY_LENGTH(refused))
{
    ck_assert_ptr_null(try_parse(refused[_i].words));
    assert_message(refused[_i].message);
}

TEST(a_denied_port_is_not_published_whatever_the_order)
{
    const struct port_policy *ports = &parse("connect deny_bind=81 allow_bind=80-82")->published;
    for (unsigned port = 79; port <= 83; port++) {
        ck_assert_int_eq(port_set_has(&ports->allowed, port), port == 80 || port == 82);
        ck_assert_int_eq(port_set_has(&ports->listed, port), port == 80 || port == 82);
    }
}

TEST(a_large_range_of_ports_is_not_taken_ahead)
{
    const struct port_policy *ports = &parse("connect allow_bind=*")->published;
    ck_assert(port_set_has(&ports->allowed, 8080) && port_set_is_empty(&ports->listed));
}

TEST(only_a_rule_that_names_localhost_reaches_it)
{
    ck_assert(port_set_is_empty(&parse("connect allow=* default=allow")->host_tcp.allowed));
    const struct settings *settings = parse("connect allow=tcp://localhost:5,6 deny=[::1]:6");
    ck_assert(port_set_has(&settings->host_tcp.allowed, 5));
    ck_assert(!port_set_has(&settings->host_tcp.allowed, 6));
    ck_assert(port_set_is_empty(&settings->host_udp.allowed));
}

static const struct {
    const char *words;
    bool dns, pasta;
} needs[] = {
    {"connect allow=*:443", true, true},
    {"connect default=allow", true, true},
    {"connect allow=192.0.2.53:53", true, true},
    {"connect allow=192.0.2.0/24 deny=192.0.2.53", false, true},
    {"connect allow=* deny=*:53", false, true},
    {"connect allow=example.test", false, true},
    {"connect allow=udp://localhost:5", false, true},
    {"connect allow=tcp://localhost:5 allow_bind=80", false, false},
    {"filter allow=*", true, false},
};

LOOP_TEST(dns_and_pasta_are_given_only_to_rules_that_need_them, ARRAY_LENGTH(needs))
{
    subnet_list servers = {0};
    VECTOR_PUSH(arena, &servers, subnet_of_text("192.0.2.53"));
    const struct settings *settings = parse(needs[_i].words);
    ck_assert_int_eq(settings_allow_dns(settings, &servers), needs[_i].dns);
    ck_assert_int_eq(settings_need_pasta(settings), needs[_i].pasta);
}
