#include "base/map.h"
#include "base/text.h"
#include "unit.h"

TEST(printable_text_cannot_drive_a_terminal)
{
    ck_assert_str_eq(text_printable(arena, "a\x1b[2J\n\xc2\x9b\xff \xc3\xa9"),
                     "a\\x1b[2J\\x0a\\xc2\\x9b\\xff \xc3\xa9");
}

TEST(a_number_is_digits_alone_and_in_range)
{
    static const char *const wrong[] = {"", " 1", "+1", "-1", "1x", "256", "99999999999999999999"};
    uint64_t value = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++)
        ck_assert_msg(!text_to_uint(wrong[i], 255, &value), "%s", wrong[i]);
    ck_assert(text_to_uint("255", 255, &value));
    ck_assert_uint_eq(value, 255);
}

TEST(a_message_that_is_too_long_keeps_its_way_out)
{
    error_set(err, "open %04000d", 0);
    error_advise(err, "try less");
    assert_message("open 000");
    assert_message("000; try less");
}

TEST(a_text_matches_a_list_of_patterns_only_as_a_whole)
{
    ck_assert(text_matches_any(".env.local", ".env .env.*"));
    ck_assert(text_matches_any("/run/a/bus", "*.sock /run/*/bus"));
    ck_assert(!text_matches_any(".envrc", ".env .env.*"));
}

TEST(a_set_copies_its_keys_and_tells_which_are_new)
{
    struct map set = {0};
    char key[] = "a";
    ck_assert(map_add(arena, &set, key));
    *key = 'b';
    ck_assert(!map_add(arena, &set, "a"));
    ck_assert(map_add(arena, &set, key));
}

TEST(an_ensured_value_starts_as_zero_and_stays)
{
    struct map counts = {0};
    for (int expected = 0; expected < 3; expected++) {
        int *count = map_ensure(arena, &counts, "a", sizeof(*count));
        ck_assert_int_eq(*count, expected);
        ++*count;
    }
}
