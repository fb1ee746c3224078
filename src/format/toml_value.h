/* The tree that a TOML document is parsed into. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    TOML_SIZE_LIMIT = 8 * 1024 * 1024,
    TOML_VALUE_LIMIT = 200000,
    TOML_DEPTH_LIMIT = 64,
};

enum toml_type {
    TOML_TABLE,
    TOML_ARRAY,
    TOML_STRING,
    TOML_INTEGER,
    TOML_FLOAT,
    TOML_BOOLEAN,
    TOML_DATETIME,
    TOML_LOCAL_DATETIME,
    TOML_LOCAL_DATE,
    TOML_LOCAL_TIME,
};

/* How a value came to be, which decides what may be added to it. */
enum toml_form {
    TOML_INLINE,  /* after "=", or in an array */
    TOML_HEADED,  /* by [header] or [[header]]; also the root */
    TOML_IMPLIED, /* a, in [a.b] */
    TOML_DOTTED,  /* a, in a.b = 1 */
};

struct toml_span {
    uint32_t start, end;   /* byte offsets */
    uint32_t line, column; /* of the start, from 1; a column counts characters */
};

struct toml {
    enum toml_type type;
    enum toml_form form;
    const char *key; /* its name, in a table */
    /*
     * A string's content, an integer in decimal, a float as strtod reads it, "true" or "false", or
     * a date as written. Keys and strings end in a NUL, but may hold one too.
     */
    const char *text;
    size_t key_length, length;
    struct toml_span key_span;
    struct toml_span span;     /* of an inline value, or of a table's header; else of its key */
    struct toml *first, *last; /* the items of an array, the members of a table */
    struct toml *parent, *next;
    unsigned depth;
};

#define TOML_FOREACH(item, container) \
    for (const struct toml *item = (container)->first; item; item = item->next)

/* The keys that lead to a value: "program.env.CC". "" for the root. */
const char *toml_path(struct arena *arena, const struct toml *value);

/* Whether `text` is a date, a time or both as TOML writes them, and which. */
MUST_USE bool toml_date_type(const char *text, enum toml_type *type);
