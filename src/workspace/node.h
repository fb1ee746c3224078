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

/* Starts as {0}. */
struct reused_parent {
    struct arena arena;
    const char *path;
    int fd;
};
/* node_open_parent for a run of paths in a private tree. `last` owns the descriptor. */
MUST_USE int node_reuse_parent(struct reused_parent *last, int root, const char *path);
void reused_parent_close(struct reused_parent *last);

/* Gives the mode 0 where there is no such file, or where a link or a file is in the way. */
MUST_USE int node_examine(int root, const char *path, struct stat *status);
/* Like node_examine, and opens `*node` for the caller to close; -1 if there is no such file. */
MUST_USE int node_find(int root, const char *path, int *node, struct stat *status);

/* Whether any process has the file open for writing, or holds a lock on it. */
bool node_is_in_use(int node);

/* Of anything but a folder. What cannot be read is not equal. */
bool node_content_equal(int a, int b);

/* These make `name`: as a copy, as another name of the node, or as whichever the kernel allows. */
MUST_USE int node_copy(int node, int folder, const char *name);
MUST_USE int node_link(int node, int folder, const char *name);
MUST_USE int node_link_or_copy(int node, const struct stat *status, int folder, const char *name);
/* A copy without the metadata. Returns it. */
MUST_USE int node_copy_content(int node, int folder, const char *name);

/* Fails with EEXIST rather than replace anything. */
MUST_USE int node_rename(int from_folder, const char *from, int to_folder, const char *to);
/* `ours` is a folder in which nobody else makes names. */
MUST_USE int node_exchange(int ours, const char *our_name, int folder, const char *name);

/* The rest are in metadata.c. */

/* Owner, extended attributes, mode and times. */
MUST_USE int node_copy_metadata(int from, int to);
int node_copy_times(int from, int to);
MUST_USE int node_copy_attribute(int from, int to, const char *name);
/* Returns whether all of those but the times are the same. */
MUST_USE int node_metadata_equal(int a, int b);
/* Of the owner and of the extended attributes that can be read. */
uint64_t node_hash_attributes(int node, const struct stat *status);

/* What overlayfs notes on the files of its upper layer: "opaque", "redirect"... As getxattr. */
MUST_USE ssize_t node_read_overlay_mark(int node, const char *mark, char *value, size_t size);
MUST_USE int node_drop_overlay_marks(int node);
