#include "profile/instant.h"

#include <stdlib.h>
#include <time.h>

#include "format/toml_value.h"

enum {
    DATE_LENGTH = sizeof("2026-01-01") - 1,
    NANOSECONDS = 1000 * 1000 * 1000,
};

#define START_OF_2262 INT64_C(9214646400) /* in that year, nanoseconds outgrow 64 bits */

static const char digits[] = "0123456789";

/* `text` is known to be well-formed. */
static int64_t seconds_of_date(const char *text)
{
    struct tm fields = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (rest && *rest)
        rest = strptime(rest + 1, "%H:%M", &fields);
    if (rest && *rest == ':')
        strptime(rest + 1, "%S", &fields);
    const char *sign = strpbrk(text + DATE_LENGTH, "+-");
    if (sign)
        strptime(sign + 1, "%H:%M", &zone); /* musl has no %z */
    int offset = (zone.tm_hour * 60 + zone.tm_min) * 60;
    return timegm(&fields) - (sign && *sign == '-' ? -offset : offset);
}

static int64_t fraction_of(const char *text)
{
    const char *at = strchr(text, '.') ?: ".";
    size_t count = strspn(at + 1, digits);
    int64_t nanoseconds = 0;
    for (int64_t weight = NANOSECONDS / 10; weight && count--; weight /= 10)
        nanoseconds += (*++at - '0') * weight;
    return nanoseconds;
}

int instant_parse(const char *text, int64_t *nanoseconds, struct error *err)
{
    enum toml_type type = TOML_DATETIME;
    const char *end = text + strspn(text, digits);
    bool is_seconds = end > text && (!*end || (*end == '.' && !end[1 + strspn(end + 1, digits)]));
    if (!is_seconds && (!toml_date_type(text, &type) || type == TOML_LOCAL_TIME))
        return error_set(err,
                         "\"%.60s\" is not a time; write seconds since 1970, or a date such as "
                         "\"2026-01-01T00:00:00Z\"",
                         text);
    int64_t seconds = is_seconds ? strtoll(text, NULL, 10) : seconds_of_date(text);
    if (seconds < 0 || seconds >= START_OF_2262)
        return error_set(err, "\"%.60s\" is not in the years 1970 to 2261, which Linux can count",
                         text);
    *nanoseconds = seconds * NANOSECONDS + fraction_of(text);
    return 0;
}
