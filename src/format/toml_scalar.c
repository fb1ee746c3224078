/* TOML's values without quotes: booleans, numbers and dates. */
#include <ctype.h>
#include <stdlib.h>

#include "format/toml_scanner.h"

static const char decimal[] = "0123456789";

/* The `take` functions step over what they match. After a false, the position means nothing. */

static bool take_one_of(const char **at, const char *characters)
{
    bool found = **at && strchr(characters, **at);
    *at += found;
    return found;
}

static bool take_field(const char **at, int width, int min, int max, int *value)
{
    *value = 0;
    for (int i = 0; i < width; i++) {
        if (!take_one_of(at, decimal))
            return false;
        *value = *value * 10 + (*at)[-1] - '0';
    }
    return *value >= min && *value <= max;
}

static int days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static bool take_date(const char **at)
{
    int year = 0;
    int month = 0;
    int day = 0;
    return take_field(at, 4, 0, 9999, &year) && take_one_of(at, "-") &&
           take_field(at, 2, 1, 12, &month) && take_one_of(at, "-") &&
           take_field(at, 2, 1, days_in_month(year, month), &day);
}

static bool take_hour_and_minute(const char **at)
{
    int field = 0;
    return take_field(at, 2, 0, 23, &field) && take_one_of(at, ":") &&
           take_field(at, 2, 0, 59, &field);
}

static bool take_time(const char **at)
{
    int second = 0;
    if (!take_hour_and_minute(at))
        return false;
    if (!take_one_of(at, ":"))
        return true;
    if (!take_field(at, 2, 0, 60, &second))
        return false;
    if (!take_one_of(at, "."))
        return true;
    size_t fraction = strspn(*at, decimal);
    *at += fraction;
    return fraction > 0;
}

static bool take_offset(const char **at)
{
    return take_one_of(at, "Zz") || (take_one_of(at, "+-") && take_hour_and_minute(at));
}

bool toml_date_type(const char *text, enum toml_type *type)
{
    const char *at = text;
    *type = TOML_LOCAL_TIME;
    if (!take_date(&at))
        return take_time(&text) && !*text;

    *type = TOML_LOCAL_DATE;
    if (!*at)
        return true;
    if (!take_one_of(&at, "Tt ") || !take_time(&at))
        return false;
    *type = *at ? TOML_DATETIME : TOML_LOCAL_DATETIME;
    return !*at || (take_offset(&at) && !*at);
}

/* An underscore may stand only between two digits. */
static bool take_digits(const char **at, const char *digits)
{
    do {
        size_t count = strspn(*at, digits);
        if (count == 0)
            return false;
        *at += count;
    } while (take_one_of(at, "_"));
    return true;
}

static bool take_whole_part(const char **at)
{
    take_one_of(at, "+-");
    return take_one_of(at, "0") || take_digits(at, decimal);
}

/* 0 if `word` is no integer. */
static int integer_base(const char *word)
{
    static const struct {
        const char *prefix, *digits;
        int base;
    } bases[] = {{"0x", "0123456789abcdefABCDEF", 16}, {"0o", "01234567", 8}, {"0b", "01", 2}};

    for (size_t i = 0; i < ARRAY_LENGTH(bases); i++) {
        const char *at = text_after(word, bases[i].prefix);
        if (at && take_digits(&at, bases[i].digits) && !*at)
            return bases[i].base;
    }
    return take_whole_part(&word) && !*word ? 10 : 0;
}

static bool is_float(const char *word)
{
    const char *magnitude = word + (*word == '+' || *word == '-');
    if (text_equal(magnitude, "inf") || text_equal(magnitude, "nan"))
        return true;
    if (!take_whole_part(&word) || (take_one_of(&word, ".") && !take_digits(&word, decimal)))
        return false;
    if (!take_one_of(&word, "eE"))
        return !*word;
    take_one_of(&word, "+-");
    return take_digits(&word, decimal) && !*word;
}

static char *drop_underscores(char *word)
{
    char *out = word;
    for (const char *in = word; *in; in++)
        if (*in != '_')
            *out++ = *in;
    *out = '\0';
    return word;
}

/* NULL if it does not fit in 64 bits. */
static const char *integer_in_decimal(struct arena *arena, char *word, int base)
{
    errno = 0;
    long long number = strtoll(drop_underscores(word) + (base == 10 ? 0 : 2), NULL, base);
    return errno ? NULL : text_format(arena, "%lld", number);
}

static const char *word_end(const char *at)
{
    while (isalnum((unsigned char)*at) || (*at && strchr("_+-.:", *at)))
        at++;
    return at;
}

static char *take_word(struct toml_scanner *scanner)
{
    const char *start = scanner->at;
    const char *at = start;
    /* A space may part a date from its time. */
    bool has_time = take_date(&at) && take_one_of(&at, " ") && isdigit((unsigned char)*at);
    scanner->at = word_end(has_time ? at : start);
    return text_copy(scanner->arena, start, (size_t)(scanner->at - start));
}

int toml_scan_scalar(struct toml_scanner *scanner, struct toml *value)
{
    const char *start = scanner->at;
    if (*start && strchr("/$~", *start))
        return toml_fail(scanner, start, "a path needs quotes around it");
    char *word = take_word(scanner);
    if (!*word)
        return toml_expected(scanner, "a value");

    int base = integer_base(word);
    value->text = word;
    if (text_equal(word, "true") || text_equal(word, "false")) {
        value->type = TOML_BOOLEAN;
    } else if (base) {
        value->type = TOML_INTEGER;
        value->text = integer_in_decimal(scanner->arena, word, base);
        if (!value->text)
            return toml_fail(scanner, start, "the integer does not fit in 64 bits with a sign");
    } else if (is_float(word)) {
        value->type = TOML_FLOAT;
        drop_underscores(word);
    } else if (!toml_date_type(word, &value->type)) {
        return toml_fail(scanner, start,
                         "%.60s is not a number, a date, true or false; text needs quotes", word);
    }
    value->length = strlen(value->text);
    return 0;
}
