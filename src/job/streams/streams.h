/*
 * A descriptor leads to its file through the host's mount. There a job could change the file's
 * mode, times and attributes, for which Landlock has no right. So the job gets a substitute for
 * each descriptor whose file it may not write.
 */
#pragma once

#include <sys/stat.h>

#include "translate/translate.h"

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

/*
 * Refuses a descriptor that can have no substitute. It comes before the workdir is covered. `plan`
 * is NULL for a further process of a running job, for which no file counts as granted.
 */
MUST_USE int streams_prepare(struct streams *streams, struct arena *arena,
                             const struct translated *plan, unsigned preserved, struct error *err);

/* Puts the substitutes under the caller's numbers, for the job to inherit; and takes them back. */
void streams_substitute(const struct streams *streams);
void streams_restore(struct streams *streams);

/* Once the job has ended: its output is all written, and inputs stand where it left them. */
MUST_USE int streams_finish(struct streams *streams, struct error *err);

/* The same for a job that did not start. It does nothing after streams_finish. */
void streams_abandon(struct streams *streams);
#define AUTO_STREAMS __attribute__((cleanup(streams_abandon)))
