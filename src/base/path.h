/* Paths as text. Nothing here looks at a file system. */
#pragma once

#include "base/text.h"

enum {
    LINK_LIMIT = 40 /* that the kernel follows for one path */
};

/*
 * `base`/`path` without doubled or trailing slashes and without "." components. ".." stays, as
 * only the file system knows where it leads. `path` is appended even if it starts with a slash.
 */
char *path_join(struct arena *arena, const char *base, const char *path);

/* As path_join, but an absolute `path` stands alone. */
char *path_absolute(struct arena *arena, const char *base, const char *path);

/* The magic link in /proc to what `fd` holds, for calls that take no descriptor. */
const char *path_of_descriptor(struct arena *arena, int fd);

/* The rest take absolute paths in the form that path_join gives. */

/* What follows `folder` in `path`, with no leading slash: "" if they are equal, NULL if outside. */
const char *path_below(const char *path, const char *folder);

/* The folder that holds `path`; "/" for "/". */
char *path_parent(struct arena *arena, const char *path);
const char *path_name(const char *path);

/* Orders paths so that a folder comes directly before all that is in it. */
int path_compare(const char *a, const char *b);
