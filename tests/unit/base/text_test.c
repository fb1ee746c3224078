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
