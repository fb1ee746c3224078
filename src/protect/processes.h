/* What a job's processes are doing, as its own /proc tells. `root` is the job's. */
#pragma once

#include "linux/mount_tree.h"

/* Whether any of its threads may be in the middle of a system call on a file. */
bool processes_are_busy(int root);
/* Whether one that we may look into has this file open or as its directory, through this mount. */
bool processes_hold(int root, const struct file_identity *file);
