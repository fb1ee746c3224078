/*
 * What the job saw, read from the overlay's layers. The overlay itself will not do: its answers are
 * undefined once the host has changed the folder beneath it.
 */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "workspace/store.h"

enum layer {
    LAYER_UPPER,
    LAYER_INDEX, /* root's overlay keeps each copied file that has several names there too */
    LAYER_LOWER,
};

/* Where the job's version of a path is. */
struct source {
    enum layer layer;
    const char *path;
};

/* Those that return an int without an error return -1 with errno set. */

/* As node_find. */
MUST_USE int layers_find(const struct workspace *workspace, struct source source, int *node,
                         struct stat *status);

/* The mark of a name that the job removed. */
bool layers_is_whiteout(const struct stat *status);
/* Whether this node of the upper layer began as a copy of one of the host's. */
bool layers_is_copy(int node);

/*
 * Sets `*shown` to the host's folder whose entries show through this folder of the upper layer, or
 * to NULL. `above` is the same for its parent.
 */
MUST_USE int layers_shown_through(struct arena *arena, int folder, const char *name,
                                  const char *above, const char **shown);

MUST_USE int layers_read_index(const struct workspace *workspace, struct map *index,
                               struct error *err);
/* The name in the index of the copy of this file of the host's, or NULL. */
const char *layers_find_in_index(const struct map *index, int node);
