#include "account/passwd.h"
#include "unit.h"

static struct account account;

static int parse(const char *line)
{
    struct buffer text = {0};
    buffer_add_text(arena, &text, line);
    return passwd_parse(arena, &text, &account, err);
}

TEST(a_passwd_line_gives_the_account)
{
    assert_ok(parse("ada:x:5:6:Ada,,,:/home/a da:\n"));
    ck_assert_str_eq(account.name, "ada");
    ck_assert(account.uid == 5 && account.gid == 6);
    ck_assert_str_eq(account.home, "/home/a da");
    ck_assert_str_eq(account.shell, "/bin/sh");
}

static const char *const malformed[] = {
    "",
    "a:x:5:6::/home/a:/bin/s",
    "a:x:5:6::/home/a:\n\n",
    "a:x:5:6::/home/a:\na:x:5:6::/home/b:\n",
    "a:x:5:6::/home/a\n",
    "a:x:5:6::/home/a:b:/bin/sh\n",
    ":x:5:6::/home/a:\n",
    "a:x::6::/home/a:\n",
    "a:x:5:-6::/home/a:\n",
    "a:x:4294967301:6::/home/a:\n",
};

LOOP_TEST(anything_but_one_whole_line_of_seven_fields_is_refused, ARRAY_LENGTH(malformed))
{
    ck_assert_int_lt(parse(malformed[_i]), 0);
}
