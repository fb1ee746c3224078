/* The toml-test suite, whose expected values are JSON in the form {"type": ..., "value": ...}. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "format/json_text.h"
#include "format/toml.h"
#include "unit.h"

static const char suite[] = SOURCE_DIR "/../shared/data/toml-test";

static struct buffer load(const char *name)
{
    struct buffer content;
    assert_ok(
        file_read(arena, AT_FDCWD, path_join(arena, suite, name), TOML_SIZE_LIMIT, &content, err));
    return content;
}

static string_list cases(const char *kind)
{
    string_list found = {0};
    string_list files = text_split(arena, load("files-toml-1.1.0").data, '\n');
    VECTOR_FOREACH (file, &files)
        if (text_after(*file, kind) && strstr(*file, ".toml"))
            VECTOR_PUSH(arena, &found, *file);
    ck_assert_uint_gt(found.count, 200);
    return found;
}

/* Our JSON reader refuses a NUL, so on both sides U+2400 stands in for it. */
static const char *without_nuls(const char *text, size_t length)
{
    struct buffer shown = {0};
    buffer_add_text(arena, &shown, "");
    for (size_t i = 0; i < length; i++)
        buffer_add_text(arena, &shown, text[i] ? (char[]){text[i], '\0'} : "\u2400");
    return shown.data;
}

static const struct json *load_expected(const char *toml_name)
{
    int stem = (int)(strlen(toml_name) - strlen("toml"));
    struct buffer text = load(text_format(arena, "%.*sjson", stem, toml_name));
    for (char *at = text.data; (at = strchr(at, '\\')); at += 2)
        if (text_after(at, "\\u0000"))
            at[2] = '2', at[3] = '4';
    const struct json *expected = json_parse(arena, toml_name, text.data, text.length, err);
    ck_assert_msg(expected, "%s", err->message);
    return expected;
}

/* One spelling of a date or time: a T, a Z, seconds, and a fraction without trailing zeros. */
static const char *plain_date(const char *text)
{
    char *date = text_copy(arena, text, strlen(text));
    for (char *at = date; (at = strpbrk(at, " tz"));)
        *at = *at == 'z' ? 'Z' : 'T';
    const char *colon = strchr(date, ':');
    if (!colon)
        return date;

    const char *after_minute = colon + strlen(":00");
    char *offset = NULL;
    double seconds = *after_minute == ':' ? strtod(after_minute + 1, &offset) : 0;
    return text_format(arena, "%.*s:%.9f%s", (int)(after_minute - date), date, seconds,
                       offset ? offset : after_minute);
}

static bool same_float(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static bool same_scalar(const struct toml *value, const struct json *expected)
{
    static const char *const type_names[] = {
        [TOML_STRING] = "string",         [TOML_INTEGER] = "integer",
        [TOML_FLOAT] = "float",           [TOML_BOOLEAN] = "bool",
        [TOML_DATETIME] = "datetime",     [TOML_LOCAL_DATETIME] = "datetime-local",
        [TOML_LOCAL_DATE] = "date-local", [TOML_LOCAL_TIME] = "time-local",
    };
    const struct json *type = json_get(expected, "type");
    if (!type || type->type != JSON_STRING || !text_equal(type->text, type_names[value->type]))
        return false;

    const char *text = json_get(expected, "value")->text;
    if (value->type == TOML_FLOAT)
        return same_float(strtod(value->text, NULL), strtod(text, NULL));
    if (value->type >= TOML_DATETIME)
        return text_equal(plain_date(value->text), plain_date(text));
    return text_equal(without_nuls(value->text, value->length), text);
}

static bool same(const struct toml *value, const struct json *expected)
{
    if (value->type != TOML_TABLE && value->type != TOML_ARRAY)
        return same_scalar(value, expected);
    if (expected->type != (value->type == TOML_TABLE ? JSON_OBJECT : JSON_ARRAY))
        return false;

    size_t count = 0;
    const struct json *next = expected->first;
    TOML_FOREACH (item, value) {
        const struct json *twin =
            item->key ? json_get(expected, without_nuls(item->key, item->key_length)) : next;
        if (!twin || !same(item, twin))
            return false;
        next = twin->next;
        count++;
    }
    return count == expected->count;
}

START_TEST(each_valid_case_of_toml_test_gives_its_values)
{
    string_list names = cases("valid");
    VECTOR_FOREACH (name, &names) {
        struct buffer text = load(*name);
        const struct toml *root = toml_parse(arena, *name, text.data, text.length, err);
        ck_assert_msg(root, "%s", err->message);
        ck_assert_msg(same(root, load_expected(*name)), "%s has other values", *name);
    }
}

START_TEST(each_invalid_case_of_toml_test_is_refused_with_a_place)
{
    string_list names = cases("invalid");
    VECTOR_FOREACH (name, &names) {
        struct buffer text = load(*name);
        ck_assert_msg(!toml_parse(arena, *name, text.data, text.length, err), "%s is read", *name);
        assert_message(text_format(arena, "%s:", *name));
    }
}

/* Check cannot skip a test. .ci/run counts the lines that start with "skipped:". */
__attribute__((constructor)) static void register_if_present(void)
{
    const TTest *tests[] = {each_valid_case_of_toml_test_gives_its_values,
                            each_invalid_case_of_toml_test_is_refused_with_a_place};
    for (size_t i = 0; i < ARRAY_LENGTH(tests); i++)
        if (access(suite, F_OK) == 0)
            unit_register(__FILE__, tests[i], 1);
        else
            fprintf(stderr, "skipped: %s, as %s is absent\n", tests[i]->name, suite);
}
