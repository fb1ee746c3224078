#include "format/toml_value.h"

const char *toml_path(struct arena *arena, const struct toml *value)
{
    const char *path = NULL;
    for (; value; value = value->parent) {
        if (!value->key)
            continue;
        /* A key may be as long as the file. */
        path = text_format(arena, "%.100s%s%s", value->key, path ? "." : "", path ? path : "");
    }
    return path ? path : "";
}
