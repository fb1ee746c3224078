/* Opening a file that nobody else could have changed or put in its place. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Ids are as this process sees them. */
struct trust {
    uid_t root;
    uid_t user; /* the same as `root` if nobody else is trusted */
    /* Accept sticky folders that others can write, as they cannot replace the owners' files. */
    bool sticky_folders;
    /* Whether a group with write permission holds only the user. May be NULL. */
    bool (*is_private_group)(struct arena *arena, gid_t group, const void *context);
    const void *context;
};

/*
 * Opens the regular file at the absolute `path`, with O_PATH or O_RDONLY. It, and each folder and
 * link on the way, must belong to a trusted owner and be closed to writing by anyone else. A
 * missing file fails with the code ENOENT, and an untrusted one with the code 0.
 */
MUST_USE int trusted_path_open(struct arena *arena, const char *path, int flags,
                               const struct trust *trust, struct error *err);
