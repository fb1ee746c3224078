/* A bundle, which is all that the runtime is told about a container. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "format/json.h"

/* A file of a bundle that is held in memory. */
struct bundle_file {
    const char *path;    /* relative to the bundle: "rootfs/usr", "passwd" */
    mode_t mode;         /* S_IFDIR, S_IFREG, S_IFLNK or S_IFSOCK, and the permissions */
    const char *content; /* of a regular file, NULL if empty; the target of a link */
};
typedef VECTOR(struct bundle_file) bundle_files;

struct bundle {
    const char *folder; /* absolute; what `state` reports, and hooks are told */
    struct json *config;
    /*
     * Parents come first. Where there are any, a relative root.path or mount source names one of
     * these, which the runtime lays out on a tmpfs of the container's own. Otherwise it starts at
     * `folder`.
     */
    bundle_files files;
};

/* Makes `files` below the folder `dir`, with exactly their modes. None may exist yet. */
MUST_USE int bundle_files_create(int dir, const bundle_files *files, struct error *err);
