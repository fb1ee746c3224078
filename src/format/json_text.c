#include "format/json_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

#include "base/file.h"
#include "base/text_file.h"

/* yajl does not look at what its allocator returns. */
static void *resize_memory(void *context, void *memory, size_t size)
{
    (void)context;
    void *resized = realloc(memory, size);
    if (!resized)
        out_of_memory();
    return resized;
}

static void *allocate_memory(void *context, size_t size)
{
    return resize_memory(context, NULL, size);
}

static void free_memory(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static yajl_alloc_funcs allocator = {allocate_memory, resize_memory, free_memory, NULL};

struct builder {
    struct arena *arena;
    struct json *root;
    struct json *open; /* the innermost array or object that has not ended */
    unsigned depth, values;
    const char *key;
    const char *problem;
};

/* yajl's callbacks return false to stop the parse. */
static bool stop(struct builder *builder, const char *problem)
{
    builder->problem = problem;
    return false;
}

static bool place(struct builder *builder, enum json_type type, const char *text)
{
    if (++builder->values > JSON_VALUE_LIMIT)
        return stop(builder, text_format(builder->arena, "more values than the limit of %d",
                                         JSON_VALUE_LIMIT));
    struct json *value = json_new(builder->arena, type, text);
    if (builder->open)
        json_add(builder->open, builder->key, value);
    else
        builder->root = value;
    builder->key = NULL;
    if (type == JSON_ARRAY || type == JSON_OBJECT)
        builder->open = value;
    return true;
}

static const char *copy_string(struct builder *builder, const unsigned char *text, size_t length)
{
    if (!memchr(text, '\0', length))
        return text_copy(builder->arena, (const char *)text, length);
    builder->problem = "a string holds \\u0000";
    return NULL;
}

static int on_null(void *builder)
{
    return place(builder, JSON_NULL, NULL);
}

static int on_bool(void *builder, int value)
{
    return place(builder, JSON_BOOL, value ? "true" : "false");
}

static int on_number(void *context, const char *text, size_t length)
{
    struct builder *builder = context;
    return place(builder, JSON_NUMBER, text_copy(builder->arena, text, length));
}

static int on_string(void *builder, const unsigned char *text, size_t length)
{
    const char *copy = copy_string(builder, text, length);
    return copy && place(builder, JSON_STRING, copy);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct builder *builder = context;
    builder->key = copy_string(builder, text, length);
    return builder->key != NULL;
}

static bool begin(struct builder *builder, enum json_type type)
{
    if (++builder->depth > JSON_DEPTH_LIMIT)
        return stop(builder, text_format(builder->arena, "nested deeper than the limit of %d",
                                         JSON_DEPTH_LIMIT));
    return place(builder, type, NULL);
}

static int on_object(void *builder)
{
    return begin(builder, JSON_OBJECT);
}

static int on_array(void *builder)
{
    return begin(builder, JSON_ARRAY);
}

static int on_end(void *context)
{
    struct builder *builder = context;
    builder->open = builder->open->parent;
    builder->depth--;
    return true;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(struct json *const *)a)->key, (*(struct json *const *)b)->key);
}

static int on_object_end(void *context)
{
    struct builder *builder = context;
    struct json **members = arena_alloc(builder->arena, builder->open->count, sizeof(void *));
    size_t count = 0;
    JSON_FOREACH (member, builder->open)
        members[count++] = member;

    qsort(members, count, sizeof(void *), compare_keys);
    for (size_t i = 1; i < count; i++)
        if (compare_keys(&members[i - 1], &members[i]) == 0)
            return stop(builder, text_format(builder->arena, "%s is given twice; keep one",
                                             json_path(builder->arena, members[i])));
    return on_end(builder);
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_bool,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_object_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

/* Names the common typo at `at` - 1, where yajl stopped. NULL if yajl's message is enough. */
static const char *describe_slip(struct arena *arena, const char *text, size_t length, size_t at)
{
    if (at == 0 || at > length)
        return NULL;
    const char *found = text + at - 1;
    const char *before = found;
    while (before > text && isspace((unsigned char)*--before)) {
    }
    if ((*found == '}' || *found == ']') && *before == ',')
        return "a comma before the closing bracket; remove it";
    return text_describe_pasted(arena, text_copy(arena, found, MIN(length - at + 1, 4)));
}

static const char *yajl_problem(struct arena *arena, yajl_handle parser)
{
    unsigned char *message = yajl_get_error(parser, false, NULL, 0);
    const char *text = (const char *)message;
    const char *problem = text_format(arena, "not JSON (%.*s)", (int)strcspn(text, "\n"), text);
    yajl_free_error(parser, message);
    return problem;
}

/* Whether `escape` is a \u whose second digit, after a "d", is one of `digits`. */
static bool is_surrogate(const char *escape, const char *digits)
{
    return escape[0] == '\\' && escape[1] == 'u' && tolower((unsigned char)escape[2]) == 'd' &&
           strchr(digits, tolower((unsigned char)escape[3]));
}

/* yajl turns half a surrogate pair into "?" or the like. `text` is JSON, so escapes are whole. */
static const char *find_lone_surrogate(const char *text, const char *end)
{
    const size_t width = strlen("\\ud800");
    for (const char *at = text; (at = memchr(at, '\\', (size_t)(end - at)));) {
        if (!is_surrogate(at, "89abcdef"))
            at += 2;
        else if (is_surrogate(at, "89ab") && is_surrogate(at + width, "cdef"))
            at += 2 * width;
        else
            return at;
    }
    return NULL;
}

/* Parses `text` into the builder's tree. Returns the offset at which parsing stopped. */
static size_t build(struct builder *builder, const char *text, size_t length)
{
    yajl_handle parser = yajl_alloc(&callbacks, &allocator, builder);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    /* yajl's own check misses an unfinished string after the end. */
    yajl_config(parser, yajl_allow_trailing_garbage, 1);

    yajl_status status = yajl_parse(parser, (const unsigned char *)text, length);
    size_t at = yajl_get_bytes_consumed(parser);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    if (status == yajl_status_error) {
        const char *slip = describe_slip(builder->arena, text, length, at);
        builder->problem = slip ? text_format(builder->arena, "not JSON: found %s", slip)
                                : yajl_problem(builder->arena, parser);
    }
    yajl_free(parser);

    for (; !builder->problem && at < length; at++)
        if (!text[at] || !strchr(" \t\r\n", text[at]))
            builder->problem = "text follows the end of the document";

    const char *lone = builder->problem ? NULL : find_lone_surrogate(text, text + length);
    if (!lone)
        return at;
    builder->problem = text_format(
        builder->arena, "%.6s is half of a surrogate pair; write the character as UTF-8", lone);
    return (size_t)(lone - text) + 1;
}

struct json *json_parse(struct arena *arena, const char *name, const char *text, size_t length,
                        struct error *err)
{
    size_t mark = text_mark_length(text, length);
    text += mark;
    length -= mark;
    if (text_is_utf16(text, length)) {
        error_set(err, "%s is UTF-16; save it as UTF-8", name);
        return NULL;
    }

    struct builder builder = {.arena = arena};
    size_t end = build(&builder, text, length);
    if (!builder.problem)
        return builder.root;

    size_t line = 1;
    size_t column = 1;
    for (size_t at = 0; at + 1 < end; at++) {
        line += text[at] == '\n';
        column = text[at] == '\n' ? 1 : column + 1;
    }
    error_set(err, "%s:%zu:%zu: %s", name, line, column, builder.problem);
    return NULL;
}

struct json *json_load(struct arena *arena, int dir, const char *path, struct error *err)
{
    struct buffer text;
    if (file_read(arena, dir, path, JSON_SIZE_LIMIT, &text, err) < 0)
        return NULL;
    return json_parse(arena, path, text.data, text.length, err);
}

struct json *json_load_input(struct arena *arena, const char *name, struct error *err)
{
    struct buffer text;
    if (fd_read_all(arena, STDIN_FILENO, name, JSON_SIZE_LIMIT, &text, err) < 0)
        return NULL;
    return json_parse(arena, name, text.data, text.length, err);
}

static void generate(yajl_gen out, const struct json *value)
{
    switch (value->type) {
    case JSON_NULL:
        yajl_gen_null(out);
        break;
    case JSON_BOOL:
        yajl_gen_bool(out, text_equal(value->text, "true"));
        break;
    case JSON_NUMBER:
        yajl_gen_number(out, value->text, strlen(value->text));
        break;
    case JSON_STRING:
        yajl_gen_string(out, (const unsigned char *)value->text, strlen(value->text));
        break;
    case JSON_ARRAY:
        yajl_gen_array_open(out);
        JSON_FOREACH (item, value)
            generate(out, item);
        yajl_gen_array_close(out);
        break;
    case JSON_OBJECT:
        yajl_gen_map_open(out);
        JSON_FOREACH (member, value) {
            yajl_gen_string(out, (const unsigned char *)member->key, strlen(member->key));
            generate(out, member);
        }
        yajl_gen_map_close(out);
        break;
    }
}

char *json_format(struct arena *arena, const struct json *value, enum json_layout layout)
{
    yajl_gen out = yajl_gen_alloc(&allocator);
    yajl_gen_config(out, yajl_gen_beautify, layout == JSON_INDENTED);
    yajl_gen_config(out, yajl_gen_indent_string, "  ");
    generate(out, value);

    const unsigned char *bytes = NULL;
    size_t length = 0;
    yajl_gen_get_buf(out, &bytes, &length);
    char *text = text_copy(arena, (const char *)bytes, length);
    yajl_gen_free(out);
    return text;
}

int json_check_utf8(struct arena *arena, const struct json *value, struct error *err)
{
    if (value->type == JSON_STRING && !utf8_is_valid(value->text, strlen(value->text)))
        return error_set(err, "%s: \"%s\" is not UTF-8, which JSON cannot hold",
                         json_path(arena, value), value->text);
    JSON_FOREACH (item, value)
        if (json_check_utf8(arena, item, err) < 0)
            return -1;
    return 0;
}
