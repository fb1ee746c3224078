/*
 * What the host has at a path of the workdir, and whether it had that when the job started. No list
 * is made at the start. Every change to a file sets its ctime, and so does giving it a name.
 */
#pragma once

#include <sys/stat.h>

#include "workspace/store.h"

struct host_entry {
    const char *path;
    struct stat status; /* the mode is 0 where there is nothing */
    bool original;      /* a folder that is the one that the job saw here, whatever it holds now */
    bool unchanged;     /* since the start, as is the way to it: so the job saw it as it is */
    bool arrived_later; /* a folder that came to this path after the start */
};

/* An open folder of the host's. `fd` is -1 where it has none, or has just moved it away. */
struct host_folder {
    const struct host_entry *entry;
    int fd;
};

/* Records the time of the start. */
void baseline_start(struct workspace *workspace);
/* If the clock was set back, moves the start back as far, or changes would seem to predate it. */
void baseline_follow_clock(struct workspace *workspace);

/* Those that return an int return -1 with errno set. */

MUST_USE int baseline_examine_workdir(const struct workspace *workspace, struct host_entry *entry);
/* The caller owns the descriptor. */
MUST_USE int baseline_open_folder(const struct workspace *workspace, const struct host_entry *entry,
                                  struct host_folder *folder);
/* `node` is what `folder` has at `path`, or -1 for nothing. */
MUST_USE int baseline_examine(const struct workspace *workspace, const struct host_folder *folder,
                              const char *path, int node, struct host_entry *entry);

/*
 * For a name that the folder lacks: whether the job may have seen a file there. `copied` says that
 * the job's file began as a copy of one of the host's, though maybe under another name.
 */
bool baseline_may_have_removed(const struct workspace *workspace, const struct host_folder *folder,
                               const char *name, bool copied);
