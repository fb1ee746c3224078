/* The paths that a traced task names. */
#pragma once

#include "translate/view/view.h"

/* Follows an absolute path as `task` would at this moment. */
struct resolution path_resolve_live(struct arena *arena, pid_t task, const char *path);

/* Whether every job has its own version of `path`, so that the host's needs no grant. */
bool path_is_jobs_own(const char *path);

/* /tmp or /dev/shm, which a job gets empty. */
bool path_is_scratch(const char *path);
/* The entry directly in /tmp or /dev/shm that is `path` or holds it, or NULL. */
const char *path_scratch_entry(struct arena *arena, const char *path);
