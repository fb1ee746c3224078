#include "profile/merge.h"

#include "profile/expand.h"
#include "profile/read.h"
#include "unit.h"

#define READ_B "filesystem.read = ['/b']"
#define LONG "/a-path-that-is-long-enough-to-take-up-half-of-a-line"

static const struct {
    const char *before, *added, *after;
} cases[] = {
    {"", READ_B, "[filesystem]\nread = [\"/b\"]\n"},
    {"# only a comment", READ_B, "# only a comment\n\n[filesystem]\nread = [\"/b\"]\n"},
    {"[filesystem]\nread  = [ '/a' ] # mine\n", READ_B,
     "[filesystem]\nread  = [ '/a', \"/b\" ] # mine\n"},
    {"[filesystem]\nread = ['/a',]", READ_B, "[filesystem]\nread = ['/a', \"/b\",]"},
    {"[filesystem]\nread = []\n", READ_B, "[filesystem]\nread = [\"/b\"]\n"},
    {"[filesystem]\nread = [ ]\n", READ_B, "[filesystem]\nread = [\"/b\" ]\n"},
    {"[filesystem]\nread = [\n\t'/a', # one, ]\n\t# '/off',\n]\n", READ_B,
     "[filesystem]\nread = [\n\t'/a', # one, ]\n\t# '/off',\n\t\"/b\",\n]\n"},
    {"[filesystem]\nread = [\n    '/a' # one,\n]\n", READ_B,
     "[filesystem]\nread = [\n    '/a', # one,\n    \"/b\"\n]\n"},
    {"[filesystem]\nread = [ # none\n]\n", READ_B, "[filesystem]\nread = [ # none\n  \"/b\",\n]\n"},
    {"[filesystem]\nread = ['" LONG "']\n", "filesystem.read = ['" LONG "/b']",
     "[filesystem]\nread = ['" LONG "',\n  \"" LONG "/b\"]\n"},
    {"[filesystem] # files\n\n# limits\n[limits]\n", READ_B,
     "[filesystem] # files\nread = [\"/b\"]\n\n# limits\n[limits]\n"},
    {"[filesystem]\n  deny = [\n  ] # none", READ_B,
     "[filesystem]\n  deny = [\n  ] # none\n  read = [\"/b\"]"},
    {"\xef\xbb\xbf"
     "filesystem.deny = []\r\n",
     READ_B,
     "\xef\xbb\xbf"
     "filesystem.read = [\"/b\"]\r\nfilesystem.deny = []\r\n"},
    {"[filesystem]\r\nread = [\r\n  '/a',\r\n]\r\n", READ_B,
     "[filesystem]\r\nread = [\r\n  '/a',\r\n  \"/b\",\r\n]\r\n"},
    {"filesystem = { deny = [] }\n", READ_B, "filesystem = { read = [\"/b\"], deny = [] }\n"},
    {"filesystem = {}\n", READ_B, "filesystem = { read = [\"/b\"] }\n"},
    {"[program.env]\nA = 'b'\n", "program.cwd = '${HOME}/$$'",
     "[program.env]\nA = 'b'\n\n[program]\ncwd = \"${HOME}/$$\"\n"},
    {"[program]\n[program.env]\nA = 'b'\n", "program.cwd = '/'",
     "[program]\ncwd = \"/\"\n[program.env]\nA = 'b'\n"},
    {"[limits]\nmemory   = '1M' # tight\n", "limits.memory = '2G'",
     "[limits]\nmemory   = \"2G\" # tight\n"},
    {"# as it is\n[limits]", "", "# as it is\n[limits]"},
};

LOOP_TEST(a_merge_changes_nothing_but_what_it_adds, ARRAY_LENGTH(cases))
{
    struct profile added;
    assert_ok(profile_parse(arena, "a", cases[_i].added, strlen(cases[_i].added), &added, err));
    assert_ok(profile_expand(arena, &added, "/home/a", err));
    const char *merged = profile_merge(arena, "p", cases[_i].before, &added, "/home/a", err);
    ck_assert_msg(merged, "%s", err->message);
    ck_assert_str_eq(merged, cases[_i].after);
}

TEST(a_text_that_is_no_profile_is_refused_with_its_place)
{
    ck_assert_ptr_null(
        profile_merge(arena, "p", "filesystem = 1", &(struct profile){0}, "/home/a", err));
    assert_message("p:1:14");
}
