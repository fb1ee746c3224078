#include "format/json.h"

#include <inttypes.h>

struct json *json_new(struct arena *arena, enum json_type type, const char *text)
{
    struct json *value = ARENA_NEW(arena, struct json);
    value->type = type;
    value->text = text;
    return value;
}

struct json *json_object(struct arena *arena)
{
    return json_new(arena, JSON_OBJECT, NULL);
}

struct json *json_array(struct arena *arena)
{
    return json_new(arena, JSON_ARRAY, NULL);
}

struct json *json_string(struct arena *arena, const char *text)
{
    return json_new(arena, JSON_STRING, text);
}

struct json *json_utf8_string(struct arena *arena, const char *text)
{
    bool valid = utf8_is_valid(text, strlen(text));
    return json_string(arena, valid ? text : text_printable(arena, text));
}

struct json *json_bool(struct arena *arena, bool value)
{
    return json_new(arena, JSON_BOOL, value ? "true" : "false");
}

struct json *json_int(struct arena *arena, int64_t value)
{
    return json_new(arena, JSON_NUMBER, text_format(arena, "%" PRId64, value));
}

struct json *json_uint(struct arena *arena, uint64_t value)
{
    return json_new(arena, JSON_NUMBER, text_format(arena, "%" PRIu64, value));
}

struct json *json_strings(struct arena *arena, const string_list *list)
{
    struct json *array = json_array(arena);
    VECTOR_FOREACH (item, list)
        json_append(array, json_string(arena, *item));
    return array;
}

struct json *json_copy(struct arena *arena, const struct json *value)
{
    struct json *copy = json_new(arena, value->type, value->text);
    JSON_FOREACH (item, value)
        json_add(copy, item->key, json_copy(arena, item));
    return copy;
}

struct json *json_get(const struct json *object, const char *key)
{
    JSON_FOREACH (member, object)
        if (member->key && text_equal(member->key, key))
            return member->type != JSON_NULL ? member : NULL;
    return NULL;
}

uint64_t json_number(const struct json *object, const char *key)
{
    const struct json *member = json_get(object, key);
    uint64_t number = 0;
    return member && text_to_uint(member->text, UINT64_MAX, &number) ? number : 0;
}

struct json *json_append(struct json *array, struct json *value)
{
    return json_add(array, NULL, value);
}

struct json *json_add(struct json *object, const char *key, struct json *value)
{
    value->key = key;
    value->parent = object;
    value->next = NULL;
    *(object->last ? &object->last->next : &object->first) = value;
    object->last = value;
    object->count++;
    return value;
}

struct json *json_set(struct json *object, const char *key, struct json *value)
{
    for (struct json **link = &object->first; *link; link = &(*link)->next) {
        if (!text_equal((*link)->key, key))
            continue;
        value->key = key;
        value->parent = object;
        value->next = (*link)->next;
        if (!value->next)
            object->last = value;
        return *link = value;
    }
    return json_add(object, key, value);
}

struct json *json_ensure(struct arena *arena, struct json *object, const char *key,
                         enum json_type type)
{
    struct json *member = json_get(object, key);
    return member ? member : json_set(object, key, json_new(arena, type, NULL));
}

void json_remove(struct json *object, const char *key)
{
    struct json *before = NULL;
    JSON_FOREACH (member, object) {
        if (text_equal(member->key, key)) {
            *(before ? &before->next : &object->first) = member->next;
            if (!member->next)
                object->last = before;
            object->count--;
            return;
        }
        before = member;
    }
}

const char *json_path(struct arena *arena, const struct json *value)
{
    if (!value->parent)
        return "";
    const char *above = json_path(arena, value->parent);
    if (value->key)
        return text_format(arena, "%s%s%s", above, *above ? "." : "", value->key);

    size_t index = 0;
    for (const struct json *item = value->parent->first; item != value; item = item->next)
        index++;
    return text_format(arena, "%s[%zu]", above, index);
}
