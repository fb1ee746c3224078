/*
 * An ordered JSON tree that can be edited. Numbers stay text, so that a document passes through
 * unchanged. Strings are not copied: they must live as long as the tree.
 */
#pragma once

#include "base/text.h"

enum json_type {
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json {
    enum json_type type;
    const char *text;          /* of a string, a number, "true" or "false" */
    const char *key;           /* its name, in an object */
    struct json *first, *last; /* the items of an array, the members of an object */
    size_t count;
    struct json *parent, *next;
};

/* Visits each item or member. `container` may be NULL. */
#define JSON_FOREACH(item, container) \
    for (struct json *item = json_first(container); item; item = item->next)

static inline struct json *json_first(const struct json *container)
{
    return container ? container->first : NULL;
}

struct json *json_new(struct arena *arena, enum json_type type, const char *text);
struct json *json_object(struct arena *arena);
struct json *json_array(struct arena *arena);
struct json *json_string(struct arena *arena, const char *text);
/* For a path or a message that others will read: what is not UTF-8 is escaped as for a terminal. */
struct json *json_utf8_string(struct arena *arena, const char *text);
struct json *json_bool(struct arena *arena, bool value);
struct json *json_int(struct arena *arena, int64_t value);
struct json *json_uint(struct arena *arena, uint64_t value);
struct json *json_strings(struct arena *arena, const string_list *list);
struct json *json_copy(struct arena *arena, const struct json *value);

/* A member, or NULL if `object` is NULL or the member is absent or null. */
struct json *json_get(const struct json *object, const char *key);

/* The member as a whole number, or 0. */
uint64_t json_number(const struct json *object, const char *key);

/* These take a value that is in no other tree, and return it. */
struct json *json_append(struct json *array, struct json *value);
/* Adds a member that is known to be new. */
struct json *json_add(struct json *object, const char *key, struct json *value);
/* Adds a member, or replaces it where it stands. */
struct json *json_set(struct json *object, const char *key, struct json *value);

/* The member `key`, which is first added as an empty object or array if it is absent. */
struct json *json_ensure(struct arena *arena, struct json *object, const char *key,
                         enum json_type type);

void json_remove(struct json *object, const char *key);

/* Where a value stands in its document: "linux.devices[2].path". "" for the root. */
const char *json_path(struct arena *arena, const struct json *value);
