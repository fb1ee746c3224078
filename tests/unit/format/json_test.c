#include "format/json_reader.h"
#include "format/json_text.h"
#include "unit.h"

static struct json *parse(const char *text)
{
    return json_parse(arena, "doc", text, strlen(text), err);
}

TEST(a_document_passes_through_unchanged)
{
    const char *text = "{\"z\":18446744073709551615,\"a\":[1.50,null,true,\"\\n\\\"\"],\"m\":{}}";
    ck_assert_str_eq(json_format(arena, parse(text), JSON_COMPACT), text);
}

TEST(a_byte_order_mark_and_crlf_change_nothing)
{
    const struct json *document = parse("\xef\xbb\xbf{\r\n\"a\": 1\r\n}\r\n\r\n");
    ck_assert_str_eq(json_format(arena, document, JSON_COMPACT), "{\"a\":1}");
}

TEST(a_surrogate_pair_is_one_character)
{
    const struct json *document = parse("[\"\\ud83d\\uDE00 \\ud7ff \\\\ud800\"]");
    ck_assert_str_eq(document->first->text, "\U0001F600 \uD7FF \\ud800");
}

static const struct {
    const char *text, *message;
} refused[] = {
    {"{\"a\":\"x\\u0000\"}", "\\u0000"},
    {"{\"a\":{\"b\":1,\"c\":2,\"b\":3}}", "a.b is given twice"},
    {"[\"a\\ud800b\"]", "doc:1:4: \\ud800 is half of a surrogate pair"},
    {"[\"\\uD800\\u0041\"]", "\\uD800 is half of a surrogate pair"},
    {"{\"\\\\\\udce9\": 1}", "\\udce9 is half of a surrogate pair"},
    {"{} \"abc", "text follows the end"},
    {"{}\n{}", "doc:2:1: text follows the end"},
    {"{\n  \"a\": ]", "doc:2:8: not JSON"},
    {"", "not JSON"},
    {"\xff\xfe{", "UTF-16"},
    {"[1, \n]", "doc:2:1: not JSON: found a comma before the closing bracket"},
    {"{“a”: 1}", "doc:1:2: not JSON: found the typographic quote “"},
    {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "limit of 64"},
};

LOOP_TEST(an_ambiguous_or_broken_document_is_refused, ARRAY_LENGTH(refused))
{
    ck_assert_ptr_null(parse(refused[_i].text));
    assert_message(refused[_i].message);
}

static const char *array_of(size_t items)
{
    struct buffer text = {0};
    for (size_t i = 0; i < items; i++)
        buffer_add_text(arena, &text, i ? ",1" : "[1");
    buffer_add_text(arena, &text, "]");
    return text.data;
}

TEST(values_are_read_up_to_the_limit_and_refused_past_it)
{
    ck_assert_uint_eq(parse(array_of(JSON_VALUE_LIMIT - 1))->count, JSON_VALUE_LIMIT - 1);
    ck_assert_ptr_null(parse(array_of(JSON_VALUE_LIMIT)));
    assert_message("more values than the limit of 1000000");
}

TEST(editing_keeps_the_order)
{
    struct json *object = parse("{\"a\":1,\"b\":2,\"c\":3}");
    json_set(object, "a", json_int(arena, -1));
    json_remove(object, "c");
    json_append(json_ensure(arena, object, "d", JSON_ARRAY), json_bool(arena, false));
    ck_assert_str_eq(json_format(arena, object, JSON_COMPACT), "{\"a\":-1,\"b\":2,\"d\":[false]}");
}

TEST(the_first_wrong_value_is_named_by_its_path)
{
    struct json_reader reader = {.arena = arena, .err = err};
    const struct json *document = parse("{\"a\":[{\"n\":1},{\"n\":256},{\"n\":\"x\"}]}");
    JSON_FOREACH (item, json_read_array(&reader, document, "a"))
        json_read_uint(&reader, item, "n", 255, 0);
    ck_assert_str_eq(err->message, "a[1].n: must be a whole number from 0 to 255, not 256");
}
