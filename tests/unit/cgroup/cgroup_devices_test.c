#include "cgroup/device_rules.h"
#include "format/json_text.h"
#include "unit.h"

#define DENY_ALL "{'allow': false, 'access': 'rwm'}"
#define FUSE "'type': 'c', 'major': 10, 'minor': 229"

/* The JSON is written with single quotes. */
static const struct json *parse_list(const char *items)
{
    char *text = text_format(arena, "[%s]", items);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    return json_parse(arena, "test", text, strlen(text), err);
}

/* "+RULE;-RULE;...", or NULL if v1 refuses them. */
static const char *for_v1(const char *rules)
{
    struct json_reader reader = {.arena = arena, .err = err};
    device_rules all = device_rules_read(&reader, parse_list(rules));
    device_rules_check_v1(&reader, &all);
    const char *text = "";
    VECTOR_FOREACH (rule, &all)
        text = text_format(arena, "%s%c%s;", text, rule->allow ? '+' : '-',
                           device_rule_format(arena, rule));
    return reader.failed ? NULL : text;
}

TEST(no_rules_imply_none)
{
    ck_assert_str_eq(for_v1(""), "");
}

TEST(a_blanket_denial_is_followed_by_the_default_devices)
{
    const char *rules = for_v1(DENY_ALL);
    ck_assert_ptr_nonnull(text_after(rules, "-a *:* rwm;+c *:* m;+b *:* m;+c 1:3 rwm;"));
    ck_assert_str_eq(strstr(rules, "+c 136"), "+c 136:* rwm;");
}

static bool restrict_fuse(const char *rules)
{
    struct json_reader reader = {.arena = arena, .err = err};
    device_rules all = device_rules_read(&reader, parse_list(rules));
    return device_rules_restrict(&reader, &all, json_first(parse_list("{" FUSE "}")));
}

TEST(a_node_is_restricted_unless_it_may_be_read_and_written)
{
    ck_assert(restrict_fuse(DENY_ALL));
    ck_assert(restrict_fuse(DENY_ALL ", {'allow': true, " FUSE ", 'access': 'r'}"));
    ck_assert(!restrict_fuse(DENY_ALL ", {'allow': true, 'major': 10, 'access': 'rw'}"));
    ck_assert(!restrict_fuse("{'allow': false, 'type': 'b'}"));
}

TEST(an_aimed_denial_outlasts_the_defaults)
{
    const char *rules = for_v1(DENY_ALL ", {'allow': false, 'type': 'c', 'major': 1, 'minor': 5}");
    ck_assert_str_eq(strstr(rules, "-c"), "-c 1:5 rwm;");
}

TEST(an_aimed_denial_outlasts_a_later_blanket_one)
{
    const char *rules = for_v1(
        DENY_ALL ", {'allow': false, 'type': 'c', 'major': 1, 'minor': 5},"
                 "{'allow': false, 'type': 'c', 'major': 1, 'minor': 7, 'access': 'w'},"
                 "{'allow': false, 'type': 'c', 'major': 10}, {'allow': false, 'type': 'b'}");
    ck_assert_ptr_nonnull(strstr(rules, "+c *:* m;+b *:* m;+c 1:3 rwm;+c 1:7 rm;+c 1:8 rwm;"));
}

TEST(a_rule_for_everything_replaces_those_before_it)
{
    ck_assert_str_eq(for_v1(DENY_ALL ", {'allow': true}"), "+a *:* rwm;");
}

TEST(a_narrower_rule_for_both_types_is_not_left_to_mean_everything)
{
    ck_assert_str_eq(for_v1("{'allow': false, 'major': 8, 'access': 'w'}"), "-b 8:* w;-c 8:* w;");
}

TEST(a_hole_that_v1_would_not_make_is_refused)
{
    ck_assert_ptr_null(for_v1(DENY_ALL ", {'allow': true, 'type': 'c', 'major': 10},"
                                       "{'allow': false, " FUSE "}"));
    assert_message("[2]: cgroup v1 cannot take \"c 10:229 rwm\" out of \"c 10:* rwm\"");
}

TEST(an_unknown_kind_of_access_is_refused)
{
    ck_assert_ptr_null(for_v1("{'allow': true, 'access': 'rx'}"));
    assert_message("[0].access");
}
