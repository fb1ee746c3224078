#include "profile/instant.h"

#include "unit.h"

static const struct {
    const char *text;
    int64_t seconds, nanoseconds;
} instants[] = {
    {"0", 0, 0},
    {"981173106.25", 981173106, 250000000},
    {"1970-01-01", 0, 0},
    {"1969-12-31T23:00:00-01:00", 0, 0},
    {"2001-02-03T04:05:06Z", 981173106, 0},
    {"2001-02-03t04:05:06z", 981173106, 0},
    {"2001-02-03 04:05:06", 981173106, 0},
    {"2001-02-03T04:05", 981173100, 0},
    {"2001-02-03T09:35:06.5+05:30", 981173106, 500000000},
    {"2001-02-03T04:05:06.1234567899Z", 981173106, 123456789},
    {"2016-12-31T23:59:60Z", 1483228800, 0},
    {"2261-12-31T23:59:59.999999999Z", 9214646399, 999999999},
};

LOOP_TEST(an_instant_is_read_to_the_nanosecond, ARRAY_LENGTH(instants))
{
    int64_t instant = -1;
    assert_ok(instant_parse(instants[_i].text, &instant, err));
    ck_assert_int_eq(instant, instants[_i].seconds * 1000000000 + instants[_i].nanoseconds);
}

static const struct {
    const char *text, *cause;
} refused[] = {
    {"", "is not a time"},
    {"-1", "is not a time"},
    {".5", "is not a time"},
    {"1e9", "is not a time"},
    {"2001-02-29", "is not a time"},
    {"04:05:06", "is not a time"},
    {"2001-02-03T04:05:06Z ", "is not a time"},
    {"1970-01-01T00:00:00+00:01", "1970 to 2261"},
    {"2262-01-01", "1970 to 2261"},
    {"99999999999999999999", "1970 to 2261"},
};

LOOP_TEST(a_malformed_or_distant_instant_is_refused, ARRAY_LENGTH(refused))
{
    int64_t instant = 0;
    ck_assert_int_eq(instant_parse(refused[_i].text, &instant, err), -1);
    assert_message(refused[_i].cause);
}
