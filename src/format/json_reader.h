/*
 * Typed values from a JSON tree. The first wrong one is recorded with its JSON path and the rest
 * are harmless, so a document is read as a plain list of fields and checked once at the end.
 *
 * Each function reads the member `key` of `object`, or `object` itself where `key` is NULL.
 * `object` may be NULL. An absent, null or wrong value reads as NULL, false, empty or `fallback`.
 */
#pragma once

#include "base/error.h"
#include "format/json.h"

struct json_reader {
    struct arena *arena;
    struct error *err;
    bool failed;
};

/* Records "PATH: message", unless something was recorded before. */
PRINTF_LIKE(4, 5)
void json_reject(struct json_reader *reader, const struct json *object, const char *key,
                 const char *format, ...);

/* Rejects the member if `object` is there without it. Returns whether it is there. */
bool json_require(struct json_reader *reader, const struct json *object, const char *key);

const struct json *json_read_object(struct json_reader *reader, const struct json *object,
                                    const char *key);
/* Also rejects null items, which would pass json_require as absent objects. */
const struct json *json_read_array(struct json_reader *reader, const struct json *object,
                                   const char *key);
const char *json_read_string(struct json_reader *reader, const struct json *object,
                             const char *key);
/* Rejects an absent value too, and then reads as "". */
const char *json_need_string(struct json_reader *reader, const struct json *object,
                             const char *key);
/* As json_need_string, for a string that must start with a slash. */
const char *json_need_path(struct json_reader *reader, const struct json *object, const char *key);
string_list json_read_strings(struct json_reader *reader, const struct json *object,
                              const char *key);
string_list json_read_paths(struct json_reader *reader, const struct json *object, const char *key);
bool json_read_bool(struct json_reader *reader, const struct json *object, const char *key);
uint64_t json_read_uint(struct json_reader *reader, const struct json *object, const char *key,
                        uint64_t max, uint64_t fallback);
int64_t json_read_int(struct json_reader *reader, const struct json *object, const char *key,
                      int64_t min, int64_t max, int64_t fallback);

/* A row of a table that gives names their values. A row without a name ends the table. */
struct named_value {
    const char *name;
    int64_t value;
};

/* A string that must be one of the table's names. */
int64_t json_read_named(struct json_reader *reader, const struct json *object, const char *key,
                        const struct named_value *table, int64_t fallback);
