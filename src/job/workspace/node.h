/*
 * One file, folder or link, by an O_PATH descriptor, so that nothing can take its place between two
 * steps. Those that return an int return -1 with errno set.
 */
#pragma once

#include <sys/stat.h>

#include "base/text.h"

/* Follows no link, on the way or at the end. */
MUST_USE int node_open(int root, const char *path);
MUST_USE int node_open_parent(int root, const char *path);

/* Gives the mode 0 where there is no such file, or where a link or a file is in the way. */
MUST_USE int node_examine(int root, const char *path, struct stat *status);

/* Makes `name` another name of the node or, where the kernel will not have that, a copy. */
MUST_USE int node_link_or_copy(int node, int folder, const char *name);

/* Owner, extended attributes, mode and times. */
MUST_USE int node_copy_metadata(int from, int to);
/* Returns whether all of those but the times are the same. */
MUST_USE int node_metadata_equal(int a, int b);

/* What overlayfs notes on the files of its upper layer: "opaque", "redirect", "origin"... */
bool node_has_overlay_mark(int node, const char *mark);
MUST_USE int node_drop_overlay_marks(int node);
