/* Mounts a protection again, from inside the job's mount namespace. */
#pragma once

#include "linux/mount_tree.h"
#include "oci/protected_path.h"

/* `file` is what the host put at the path. `root` is the job's. */
MUST_USE int remount(struct arena *arena, int root, const struct protected_path *path, int file,
                     bool is_folder, struct error *err);
