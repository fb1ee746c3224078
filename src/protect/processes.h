/* What a job's processes are doing, as its own /proc tells. `root` is the job's. */
#pragma once

#include "linux/mount_tree.h"

/* Threads that may be in the middle of a system call on a file. */
typedef VECTOR(struct busy_thread) busy_threads;

/* Replaces those in `threads`. */
void processes_find_busy(struct arena *arena, int root, busy_threads *threads);
/* Drops each that has returned from its call by now, and returns whether any is left. */
bool processes_still_busy(int root, busy_threads *threads);
/* Whether a process that we may inspect has `file` open or as its cwd, through the same mount. */
bool processes_hold(int root, const struct file_identity *file);
