/*
 * TOML 1.1, as an ordered tree that knows where each key and value stands in the text, so that a
 * message can point at it and an edit can leave the rest of the file alone.
 */
#pragma once

#include "format/toml_value.h"

/* Returns the root table, or NULL with "NAME:LINE:COLUMN: KEY: cause". Skips a byte order mark. */
MUST_USE const struct toml *toml_parse(struct arena *arena, const char *name, const char *text,
                                       size_t length, struct error *err);
