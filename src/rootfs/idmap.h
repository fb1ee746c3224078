/* Idmapped mounts. The caller needs CAP_SYS_ADMIN over the file system. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "oci/mount.h"

/* Gives the detached `tree` the mount's own mappings or, without any, those of process `pid`. */
MUST_USE int idmap_apply(int tree, const struct oci_mount *mount, pid_t pid, struct error *err);
