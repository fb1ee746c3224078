/* A request's path, as the rules compare it and as the server gets it. */
#pragma once

#include "base/text.h"

struct http_path {
    /* Decoded once, with no empty, "." or ".." part. It ends in a slash if the request's did. */
    const char *decoded;
    const char *without_parameters; /* the same, less what follows a ";" in each part */
    const char *sent;               /* the same parts, as they were spelled */
};

/* `text` has no query. Returns NULL, or why servers could differ on what it means. */
MUST_USE const char *http_path_read(struct arena *arena, const char *text, size_t length,
                                    struct http_path *path);
