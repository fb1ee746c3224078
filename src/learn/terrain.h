/* The host's file tree, and which parts of it a learned profile may name. Paths hold no links. */
#pragma once

#include "translate/view/view.h"

struct terrain {
    const char *home; /* as ${HOME} spells it */
    const char *real_home;
    const char *directory;        /* the caller's; NULL if it is gone */
    const char *former_directory; /* $OLDPWD, or NULL */
    string_list secrets;
    string_list project_secrets; /* files of the checkout, which may be granted around them */
};

struct terrain terrain_new(struct arena *arena, const struct host *host);

/* Follows an absolute path as `task` would at this moment. */
struct resolution terrain_resolve(struct arena *arena, pid_t task, const char *path);

/* `path`, but through the home as ${HOME} spells it. */
const char *terrain_spell(struct arena *arena, const struct terrain *terrain, const char *path);

/* Every job has its own, so the host's needs no grant. */
bool terrain_is_jobs_own(const char *path);

/* /tmp or /dev/shm, which a job gets empty. */
bool terrain_is_scratch(const char *path);
/* The entry of one of those that is `path` or holds it, or NULL. */
const char *terrain_scratch_entry(struct arena *arena, const char *path);

/* The file or folder of keys that `path` lies in, or NULL. */
const char *terrain_secret_around(const struct terrain *terrain, const char *path);

/* The package or build cache that `path` lies in, where names come and go; else `path` itself. */
const char *terrain_cache_around(struct arena *arena, const struct terrain *terrain,
                                 const char *path);

/* Why no grant of `path` is ever learned, or NULL. */
const char *terrain_objection(struct arena *arena, const struct terrain *terrain, const char *path);

/* Whether this folder may be granted in place of what was used in it. */
bool terrain_may_fold(struct arena *arena, const struct terrain *terrain, const char *folder);

/* Whether the caller's directory is a project's: neither the home nor above it. */
bool terrain_has_checkout(const struct terrain *terrain);

/* `path` from the checkout, as it would be in any other. NULL if it lies elsewhere. */
const char *terrain_relative(const struct terrain *terrain, const char *path);

/* Whether `path` is inside the caller's directory, which the next checkout may lack. */
bool terrain_is_in_checkout(const struct terrain *terrain, const char *path);
