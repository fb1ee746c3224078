#include "format/json_reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/path.h"

static const char *const type_names[] = {
    [JSON_NULL] = "null",       [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",
    [JSON_STRING] = "a string", [JSON_ARRAY] = "an array",     [JSON_OBJECT] = "an object",
};

void json_reject(struct json_reader *reader, const struct json *object, const char *key,
                 const char *format, ...)
{
    if (reader->failed)
        return;
    reader->failed = true;

    char problem[sizeof(reader->err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof(problem), format, args);
    va_end(args);

    const char *path = object ? json_path(reader->arena, object) : "";
    if (key)
        path = text_format(reader->arena, "%s%s%s", path, *path ? "." : "", key);
    error_set(reader->err, "%s: %s", *path ? path : "the document", problem);
}

static const struct json *locate(const struct json *object, const char *key)
{
    if (key)
        return json_get(object, key);
    return object && object->type != JSON_NULL ? object : NULL;
}

bool json_require(struct json_reader *reader, const struct json *object, const char *key)
{
    bool present = locate(object, key) != NULL;
    if (object && !present)
        json_reject(reader, object, key, "is required");
    return present;
}

static const struct json *read_typed(struct json_reader *reader, const struct json *object,
                                     const char *key, enum json_type type)
{
    const struct json *value = locate(object, key);
    if (!value || value->type == type)
        return value;
    json_reject(reader, value, NULL, "must be %s, not %s", type_names[type],
                type_names[value->type]);
    return NULL;
}

const struct json *json_read_object(struct json_reader *reader, const struct json *object,
                                    const char *key)
{
    return read_typed(reader, object, key, JSON_OBJECT);
}

const struct json *json_read_array(struct json_reader *reader, const struct json *object,
                                   const char *key)
{
    const struct json *array = read_typed(reader, object, key, JSON_ARRAY);
    JSON_FOREACH (item, array)
        if (!json_require(reader, item, NULL))
            return NULL;
    return array;
}

const char *json_read_string(struct json_reader *reader, const struct json *object, const char *key)
{
    const struct json *value = read_typed(reader, object, key, JSON_STRING);
    return value ? value->text : NULL;
}

const char *json_need_string(struct json_reader *reader, const struct json *object, const char *key)
{
    json_require(reader, object, key);
    const char *text = json_read_string(reader, object, key);
    return text ? text : "";
}

const char *json_need_path(struct json_reader *reader, const struct json *object, const char *key)
{
    const char *path = json_need_string(reader, object, key);
    if (*path != '/')
        json_reject(reader, object, key, "must be an absolute path, not \"%s\"", path);
    return path;
}

string_list json_read_strings(struct json_reader *reader, const struct json *object,
                              const char *key)
{
    string_list list = {0};
    JSON_FOREACH (item, json_read_array(reader, object, key))
        VECTOR_PUSH(reader->arena, &list, json_need_string(reader, item, NULL));
    return list;
}

string_list json_read_paths(struct json_reader *reader, const struct json *object, const char *key)
{
    string_list paths = {0};
    JSON_FOREACH (item, json_read_array(reader, object, key))
        VECTOR_PUSH(reader->arena, &paths,
                    path_join(reader->arena, "/", json_need_path(reader, item, NULL)));
    return paths;
}

bool json_read_bool(struct json_reader *reader, const struct json *object, const char *key)
{
    const struct json *value = read_typed(reader, object, key, JSON_BOOL);
    return value && text_equal(value->text, "true");
}

uint64_t json_read_uint(struct json_reader *reader, const struct json *object, const char *key,
                        uint64_t max, uint64_t fallback)
{
    const struct json *value = read_typed(reader, object, key, JSON_NUMBER);
    uint64_t number = fallback;
    if (!value || text_to_uint(value->text, max, &number))
        return number;
    json_reject(reader, value, NULL, "must be a whole number from 0 to %" PRIu64 ", not %s", max,
                value->text);
    return fallback;
}

int64_t json_read_int(struct json_reader *reader, const struct json *object, const char *key,
                      int64_t min, int64_t max, int64_t fallback)
{
    const struct json *value = read_typed(reader, object, key, JSON_NUMBER);
    int64_t number = fallback;
    if (!value || text_to_int(value->text, min, max, &number))
        return number;
    json_reject(reader, value, NULL,
                "must be a whole number from %" PRId64 " to %" PRId64 ", not %s", min, max,
                value->text);
    return fallback;
}

int64_t json_read_named(struct json_reader *reader, const struct json *object, const char *key,
                        const struct named_value *table, int64_t fallback)
{
    const char *name = json_read_string(reader, object, key);
    if (!name)
        return fallback;
    for (const struct named_value *row = table; row->name; row++)
        if (text_equal(row->name, name))
            return row->value;

    string_list known = {0};
    for (const struct named_value *row = table; row->name; row++)
        VECTOR_PUSH(reader->arena, &known, row->name);
    json_reject(reader, object, key, "\"%s\" is not supported; use one of %s", name,
                text_join(reader->arena, &known, ", "));
    return fallback;
}
