/* What a job's processes are doing, as its own /proc tells. `root` is the job's. */
#pragma once

#include "linux/mount_tree.h"

/* Whether any of its threads may be in the middle of a system call on a file. */
bool processes_are_busy(int root);
/* Whether a process that we may inspect has `file` open or as its cwd, through the same mount. */
bool processes_hold(int root, const struct file_identity *file);
