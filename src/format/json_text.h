/* JSON trees to and from text, through yajl. */
#pragma once

#include "base/error.h"
#include "format/json.h"

enum {
    JSON_SIZE_LIMIT = 16 * 1024 * 1024,
    JSON_VALUE_LIMIT = 1000000, /* a value of two bytes takes eighty in the tree */
    JSON_DEPTH_LIMIT = 64,
};

/*
 * Parses one document, or returns NULL with "NAME:LINE:COLUMN: cause". Refuses what two readers
 * could take differently: \u0000, half of a surrogate pair, a repeated key, text after the end.
 * Bytes that are not UTF-8 are kept, since a path may hold them.
 */
MUST_USE struct json *json_parse(struct arena *arena, const char *name, const char *text,
                                 size_t length, struct error *err);
MUST_USE struct json *json_load(struct arena *arena, int dir, const char *path, struct error *err);
/* From standard input, which errors call `name`. */
MUST_USE struct json *json_load_input(struct arena *arena, const char *name, struct error *err);

enum json_layout {
    JSON_COMPACT,
    JSON_INDENTED, /* ends in a newline */
};

char *json_format(struct arena *arena, const struct json *value, enum json_layout layout);

/* Fails, naming the value, if other programs could not read the document as it is meant. */
MUST_USE int json_check_utf8(struct arena *arena, const struct json *value, struct error *err);
