#include "git/index.h"
#include "git/settings.h"
#include "unit.h"

static git_settings settings;

static int parse(const char *text)
{
    settings = (git_settings){0};
    const struct buffer buffer = {text_duplicate(arena, text), strlen(text), 0};
    return git_config_parse(arena, &buffer, &settings, err);
}

/* As `git config --list` prints them, with | for the line ends. */
static const char *listing(void)
{
    string_list lines = {0};
    VECTOR_FOREACH (setting, &settings)
        VECTOR_PUSH(arena, &lines,
                    text_format(arena, "%s%s%s", git_setting_key(arena, setting),
                                setting->value ? "=" : "", setting->value ?: ""));
    return text_join(arena, &lines, "|");
}

static const struct {
    const char *text, *listing;
} configs[] = {
    {"", ""},
    {"[Core]\n\tHooksPath = h \n", "core.hookspath=h"},
    {"\xef\xbb\xbf[a]\r\nb=c\r\n\r\nd\r\n", "a.b=c|a.d"},
    {"[a] b = c # d\n[e]f=g;h", "a.b=c|e.f=g"},
    {"[a \"B\\\"\\c\"]d=e", "a.B\"c.d=e"},
    {"[A.B]c=d\n[a.b \"C\"]d=", "a.b.c=d|a.b.C.d="},
    {"[a]b = \" c ;\" d\\\n e", "a.b= c ; d e"},
    {"[a]b=c\\t\\n\\\\\\\"", "a.b=c\t\n\\\""},
    {"# [a]\\\n[b]c=d\n", "b.c=d"},
};

LOOP_TEST(a_config_is_read_as_git_reads_it_and_written_back_alike, ARRAY_LENGTH(configs))
{
    assert_ok(parse(configs[_i].text));
    ck_assert_str_eq(listing(), configs[_i].listing);
    assert_ok(parse(git_config_format(arena, &settings)));
    ck_assert_str_eq(listing(), configs[_i].listing);
}

static const char *const malformed[] = {
    "\n[a", "\n[]", "\n[a b]", "\n[a \"b]", "\n[a]1=b", "\n[a]b c", "\n[a]b=\"c", "\n[a]b=\\c",
};

LOOP_TEST(a_line_that_git_stops_at_is_named, ARRAY_LENGTH(malformed))
{
    ck_assert_int_lt(parse(malformed[_i]), 0);
    assert_message("line 2");
}

static const struct {
    const char *text;
    enum git_effect effect;
} kinds[] = {
    {"[core]bare=false", GIT_HARMLESS},
    {"[remote \"o\"]url=https://[::1]/x", GIT_HARMLESS},
    {"[color]ui=auto", GIT_HARMLESS},
    {"[core]fsmonitor=x", GIT_COMMAND},
    {"[remote \"o\"]url=ext::sh", GIT_INDIRECT},
    {"[filter \"x\"]clean=x", GIT_COMMAND},
    {"[includeIf \"onbranch:x\"]path=x", GIT_INDIRECT},
    {"[alias]a=!b", GIT_INDIRECT},
    {"[alias]a=b", GIT_UNKNOWN},
    {"[user]signingkey=~/key", GIT_UNKNOWN},
    {"[core]bar=x", GIT_UNKNOWN},
    {"[unknown]name=x", GIT_UNKNOWN},
};

LOOP_TEST(only_a_known_setting_is_harmless_or_dangerous, ARRAY_LENGTH(kinds))
{
    assert_ok(parse(kinds[_i].text));
    ck_assert_int_eq(git_setting_effect(settings.items), kinds[_i].effect);
}

static int give_index(const void *index, struct arena *memory, const char *name, size_t limit,
                      struct buffer *content, struct error *error)
{
    (void)memory, (void)name, (void)limit, (void)error;
    *content = *(const struct buffer *)index;
    return 0;
}

/* Of version 2, with one gitlink. */
static struct buffer index_with(const char *name)
{
    size_t length = strlen(name), size = 12 + ((62 + length + 8) & ~(size_t)7) + 20;
    char *data = arena_alloc(arena, size, 1);
    memcpy(data, "DIRC\0\0\0\2\0\0\0\1", 13);
    data[12 + 26] = (char)0xe0;
    data[12 + 61] = (char)length;
    memcpy(data + 12 + 62, name, length + 1);
    return (struct buffer){data, size, size};
}

static struct git_index paths;

static int read_index(struct buffer index)
{
    return git_index_read(arena, "/.git", 20, give_index, &index, &paths, err);
}

TEST(a_gitlink_is_found_unless_its_entry_is_cut_short)
{
    struct buffer index = index_with("deps/lib");
    assert_ok(read_index(index));
    ck_assert_str_eq(text_join(arena, &paths.gitlinks, " "), "deps/lib");
    ck_assert_str_eq(text_join(arena, &paths.folders, " "), "deps");
    for (index.length -= 21; index.length > 0; index.length--)
        ck_assert_int_lt(read_index(index), 0);
}

static const char *const escaping[] = {"../x", "/x", "a/../../x", "a//b", ".", "a/"};

LOOP_TEST(a_gitlink_cannot_lead_out_of_the_checkout, ARRAY_LENGTH(escaping))
{
    ck_assert_int_lt(read_index(index_with(escaping[_i])), 0);
    assert_message("damaged");
}

TEST(a_name_that_git_would_read_shorter_is_refused)
{
    struct buffer index = index_with("deps/lib");
    index.data[12 + 61] = 4;
    ck_assert_int_lt(read_index(index), 0);
}
