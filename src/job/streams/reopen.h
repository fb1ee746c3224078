/* Opens the files of descriptors again, through a mount that is read-only. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/error.h"

/* One of the caller's descriptors. */
struct stream {
    int number;
    const char *path;
    struct stat file;
    int flags;                 /* as F_GETFL gives them */
    off_t offset;              /* when it was examined; -1 if it has none */
    const struct stream *twin; /* an earlier one whose substitute it shares, or NULL */
    int original, substitute;  /* ours, and close-on-exec */
};
typedef VECTOR(struct stream) stream_list;

/*
 * Forks `*child`, which opens a substitute for each stream that has no twin. The caller reaps it
 * last, as the kernel takes a while to drop its mounts.
 */
MUST_USE int streams_reopen(const stream_list *streams, pid_t *child, struct error *err);
