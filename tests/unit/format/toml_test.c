#include "format/toml.h"
#include "unit.h"

static const struct toml *parse(const char *text)
{
    return toml_parse(arena, "f", text, strlen(text), err);
}

static const char *source_of(const char *text, struct toml_span span)
{
    return text_format(arena, "%u:%u %.*s", span.line, span.column, (int)(span.end - span.start),
                       text + span.start);
}

static const char *repeat(const char *text, size_t count)
{
    struct buffer repeated = {0};
    while (count--)
        buffer_add_text(arena, &repeated, text);
    return repeated.data;
}

TEST(keys_and_values_know_where_they_stand)
{
    const char *text = "\xef\xbb\xbf[ a ] # b\r\n'é'.list = [\r\n  \"é\", 0x10, # c\r\n]\r\n";
    const struct toml *table = parse(text)->first;
    const struct toml *list = table->first->first;
    ck_assert_str_eq(source_of(text, table->span), "1:1 [ a ]");
    ck_assert_str_eq(source_of(text, table->key_span), "1:3 a");
    ck_assert_str_eq(source_of(text, list->key_span), "2:5 list");
    ck_assert_str_eq(source_of(text, list->span), "2:12 [\r\n  \"é\", 0x10, # c\r\n]");
    ck_assert_str_eq(source_of(text, list->last->span), "3:8 0x10");
    ck_assert_str_eq(list->last->text, "16");
    ck_assert_str_eq(toml_path(arena, list->last), "a.é.list");
}

TEST(a_multiline_string_reads_the_same_with_crlf)
{
    ck_assert_str_eq(parse("a = '''\r\nx\r\ny'''\r\n")->first->text, "x\ny");
}

static const char *const mistakes[][2] = {
    {"[t]\na = [“x”]", "f:2:6: t.a: expected a value, found the typographic quote “"},
    {"a = \"x”\n", "f:1:7: a: expected the end of the string, found the typographic quote ”"},
    {"‘a’ = 1", "f:1:1: expected a key, found the typographic quote ‘"},
    {"a\xc2\xa0= 1", "f:1:2: a: expected \"=\", found a no-break space"},
    {"```toml", "f:1:1: expected a key, found a Markdown code fence"},
    {"a = 'caf\xe9'", "f:1:9: byte 0xe9 is not UTF-8"},
    {"a = 1\rb = 2", "f:1:6: a carriage return without a line feed"},
    {"a = \"x\nb = 1", "f:1:5: a: the string has no closing quote"},
    {"a = \"C:\\src\"", "f:1:8: a: unknown escape"},
    {"a = 512M", "f:1:5: a: 512M is not a number, a date, true or false; text needs quotes"},
    {"a = [/usr]", "f:1:6: a: a path needs quotes"},
    {"a = ['x'\n 'y']", "f:2:2: a: expected \",\" or \"]\""},
    {"a = 9223372036854775808", "f:1:5: a: the integer does not fit"},
    {"[t]\na = 1\na = 2", "f:3:1: t.a: already defined on line 2"},
    {"[t]\n[u]\n[t]", "f:3:2: t: already defined on line 1"},
};

LOOP_TEST(a_mistake_is_reported_with_its_place_and_cause, ARRAY_LENGTH(mistakes))
{
    ck_assert_ptr_null(parse(mistakes[_i][0]));
    assert_message(mistakes[_i][1]);
}

static const char *const utf16[] = {"\xff\xfe[\0", "\xfe\xff\0[", "[\0a\0", "\0[\0a"};

LOOP_TEST(utf16_is_named, ARRAY_LENGTH(utf16))
{
    ck_assert_ptr_null(toml_parse(arena, "f", utf16[_i], 4, err));
    assert_message("f:1:1: the file is in UTF-16; save it as UTF-8");
}

static const char *const nestings[][2] = {
    {"a = ", "["}, {"a = ", "{a = "}, {"", "a."}, {"[", "a."}};

LOOP_TEST(nesting_past_the_limit_is_refused, ARRAY_LENGTH(nestings))
{
    const char *levels = repeat(nestings[_i][1], 100000);
    ck_assert_ptr_null(parse(text_format(arena, "%s%s", nestings[_i][0], levels)));
    assert_message("nested deeper than the limit of 64");
}

TEST(nesting_up_to_the_limit_is_read)
{
    ck_assert_ptr_nonnull(parse(text_format(arena, "a = %s%s", repeat("[", TOML_DEPTH_LIMIT),
                                            repeat("]", TOML_DEPTH_LIMIT))));
}

TEST(values_are_read_up_to_the_limit_and_refused_past_it)
{
    struct buffer text = {0};
    for (int i = 0; i < TOML_VALUE_LIMIT; i++)
        buffer_add_text(arena, &text, text_format(arena, "key%d = 1\n", i));
    ck_assert_uint_eq(parse(text.data)->last->span.line, TOML_VALUE_LIMIT);

    buffer_add_text(arena, &text, "more = 1\n");
    ck_assert_ptr_null(parse(text.data));
    assert_message("more values than the limit of 200000");
}

TEST(a_file_past_the_size_limit_is_refused)
{
    ck_assert_ptr_null(parse(repeat("#", TOML_SIZE_LIMIT + 1)));
    assert_message("larger than the limit of 8 MiB");
}
