/* The host's file tree, and which parts of it a learned profile may name. No path has links. */
#pragma once

#include "trace/paths.h"

struct host_tree {
    const char *home; /* as ${HOME} spells it */
    const char *real_home;
    const char *directory;        /* the caller's; NULL if it is gone */
    const char *former_directory; /* $OLDPWD, or NULL */
    string_list secrets;
};

struct host_tree host_tree_new(struct arena *arena, const struct host *host);

/* Whether the caller's directory is a project's: neither the home nor above it. */
bool host_tree_has_checkout(const struct host_tree *tree);

/* `path`, with `real_home` replaced by `home`. */
const char *host_tree_spell(struct arena *arena, const struct host_tree *tree, const char *path);

/* The file or folder of keys that `path` lies in, or NULL. */
const char *host_tree_secret_around(const struct host_tree *tree, const char *path);

/* The package or build cache that `path` lies in, where names come and go; else `path` itself. */
const char *host_tree_cache_around(struct arena *arena, const struct host_tree *tree,
                                   const char *path);

/* Why no grant of `path` is ever learned, or NULL. */
const char *host_tree_objection(struct arena *arena, const struct host_tree *tree,
                                const char *path);

/* Whether this folder may be granted in place of what was used in it. */
bool host_tree_may_fold(struct arena *arena, const struct host_tree *tree, const char *folder);

/* `path` from the checkout, as it would be in any other. NULL if it lies elsewhere. */
const char *host_tree_relative(const struct host_tree *tree, const char *path);

/* Whether `path` is below the caller's project folder, so that a fresh checkout may lack it. */
bool host_tree_is_in_checkout(const struct host_tree *tree, const char *path);
