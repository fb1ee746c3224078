#include "profile/http_rule.h"

#include "profile/credential.h"
#include "unit.h"

/* `sent` is NULL for a path that is refused. */
static const struct {
    const char *written, *sent, *decoded;
} paths[] = {
    {"/", "/", "/"},
    {"/a/b/", "/a/b/", "/a/b/"},
    {"//a/./b//", "/a/b/", "/a/b/"},
    {"/a/../../b", "/b", "/b"},
    {"/a/b/%2E%2e", "/a/", "/a/"},
    {"/%61%20b/%2561", "/%61%20b/%2561", "/a b/%61"},
    {"/@team%2fword", "/@team%2fword", "/@team/word"},
    {"/a;v=1/.../.b", "/a;v=1/.../.b", "/a;v=1/.../.b"},
    {.written = ""},
    {.written = "*"},
    {.written = "/a/..%2fb"},
    {.written = "/a%2f%2fb"},
    {.written = "/a%2f"},
    {.written = "/a/..;/b"},
    {.written = "/;/b"},
    {.written = "/%252e%252E/b"},
    {.written = "/a\\b"},
    {.written = "/a%5Cb"},
    {.written = "/a%00"},
    {.written = "/a%0a"},
    {.written = "/a%2"},
    {.written = "/a#/../b"},
};

LOOP_TEST(a_path_has_one_reading_or_is_refused, ARRAY_LENGTH(paths))
{
    struct http_path path = {0};
    const char *problem =
        http_path_read(arena, paths[_i].written, strlen(paths[_i].written), &path);
    ck_assert(!problem == !!paths[_i].sent);
    ck_assert_pstr_eq(path.sent, paths[_i].sent);
    ck_assert_pstr_eq(path.decoded, paths[_i].decoded);
}

static const struct {
    const char *rule, *path;
    bool allows, denies;
} matches[] = {
    {"", "/a/b", true, true},       {"/", "/", true, true},
    {"/", "/a", false, false},      {"/a", "/a/", true, true},
    {"/a/", "/%61", true, true},    {"/a", "/ab", false, false},
    {"/a", "/a/b", false, false},   {"/a*", "/ab/c", true, true},
    {"/a/*", "/a/", true, true},    {"/a/*", "/a", false, true},
    {"/a/*", "/ab", false, false},  {"/a/*", "/a/../b", false, false},
    {"/a/*", "/A/b", false, true},  {"/a/*", "/a;x/b", false, true},
    {"/a/*", "/a%2Fb", true, true}, {"/.*", "/.env", true, true},
    {"/.*", "/env", false, false},  {"/a%2A", "/a*", true, true},
    {"/a%2A", "/ab", false, false},
};

LOOP_TEST(a_rule_covers_its_path_and_a_denial_also_its_other_spellings, ARRAY_LENGTH(matches))
{
    struct http_rule rule;
    struct http_path path;
    assert_ok(http_rule_parse(arena, text_format(arena, " get  A.test%s ", matches[_i].rule), &rule,
                              err));
    ck_assert_str_eq(rule.method, "GET");
    ck_assert_str_eq(rule.host.name, "a.test");
    ck_assert_ptr_null(http_path_read(arena, matches[_i].path, strlen(matches[_i].path), &path));
    ck_assert(http_rule_covers_path(&rule, RULE_ALLOWS, &path) == matches[_i].allows);
    ck_assert(http_rule_covers_path(&rule, RULE_DENIES, &path) == matches[_i].denies);
}

TEST(a_files_rule_and_the_flags_differ_only_by_the_name)
{
    const char *flags = auth_rule_add_name(arena, "* a.test:8443/v1/*  basic:ann add-only", "npm");
    struct auth_rule rule;
    assert_ok(auth_rule_parse(arena, flags, &rule, err));
    ck_assert(rule.shape == SHAPE_BASIC && rule.add_only);
    ck_assert_str_eq(rule.argument, "ann");
    const char *name = NULL;
    ck_assert_str_eq(auth_rule_drop_name(arena, flags, &name),
                     "* a.test:8443/v1/* basic:ann add-only");
    ck_assert_str_eq(name, rule.credential);
}
