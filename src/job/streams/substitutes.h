/* The two kinds of substitute. Each is made for the streams of its kind that have no twin. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/error.h"

enum substitute_kind {
    SUBSTITUTE_REOPENED, /* the same file, through a read-only mount */
    SUBSTITUTE_PIPE,     /* which is copied to the file, as no such mount lets one be written */
};

/* One of the caller's descriptors that needs a substitute. */
struct stream {
    int number;
    const char *path;
    struct stat file;
    int flags;    /* as F_GETFL gives them */
    off_t offset; /* when it was examined; -1 if it has none */
    enum substitute_kind kind;
    const struct stream *twin; /* an earlier one whose substitute it shares, or NULL */
    int original, substitute;  /* ours, and close-on-exec */
};
typedef VECTOR(struct stream) stream_list;

/* Starts as {0}. */
struct streams {
    stream_list list;
    pid_t reopener; /* reaped last, as the kernel takes a while to drop its mounts; or 0 */
    pid_t copier;   /* 0 without a pipe */
    int copier_socket;
};

static inline bool stream_needs(const struct stream *stream, enum substitute_kind kind)
{
    return stream->kind == kind && !stream->twin;
}

MUST_USE int streams_reopen(struct streams *streams, struct error *err);

MUST_USE int copier_start(struct streams *streams, struct arena *arena, struct error *err);
/* Waits until what is in the pipes is in the files. Fails if a write has. */
MUST_USE int copier_finish(struct streams *streams, struct error *err);
