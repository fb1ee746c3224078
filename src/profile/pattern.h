/* Patterns of paths, as filesystem.deny has them. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Whether `text` holds *, ? or [...] outside each occurrence of `literal`, which may be NULL. */
bool pattern_is_one(struct arena *arena, const char *text, const char *literal);

struct pattern {
    const char *base;       /* the path before the first component that has a wildcard */
    string_list components; /* from there on: each is ** or a pattern for fnmatch(3) */
};

/* `literal` is as for pattern_is_one. The error names no place. */
MUST_USE int pattern_parse(struct arena *arena, const char *text, const char *literal,
                           struct pattern *pattern, struct error *err);

static inline bool pattern_crosses_folders(const char *component)
{
    return text_equal(component, "**");
}

bool pattern_component_matches(const char *component, const char *name);

/* Whether the components match `path`, which is relative, or a folder above it. */
bool pattern_covers(struct arena *arena, const struct pattern *pattern, const char *path);
