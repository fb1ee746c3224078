/*
 * A name that the host removes leaves no trace but its folder's time, and the upper layer does not
 * say whether a new file took the place of an old one. So the host's folders are watched: the
 * workdir from the start, and each other one from the job's first change in it.
 */
#pragma once

#include <sys/inotify.h>

#include "workspace/store.h"

struct watched_folder {
    int id; /* inotify's */
    ino_t inode;
    bool from_start; /* it had not changed before the watch began */
    bool seen;       /* it is the very folder that the overlay showed at this path */
};

/* Before the workspace's start is dated. Where inotify is used up, nothing is watched. */
void removals_open(struct workspace *workspace);
/* Starts the process that follows the job from folder to folder. */
MUST_USE int removals_start(struct workspace *workspace, struct error *err);
/* Once the job has ended, and before any question. The folders stay watched. */
void removals_collect(struct removals *removals);
/* Ends the watching. That takes the kernel milliseconds, which the helper spends on its own. */
void removals_dismiss(struct removals *removals);

/*
 * NULL unless all that the host did in this folder since its watch began is known, up to this call.
 * `removals` is NULL after the launcher was killed.
 */
const struct watched_folder *removals_find_folder(struct removals *removals, const char *path,
                                                  ino_t inode);
/* What the host did to this name: IN_DELETE, IN_MOVED_FROM and IN_MOVED_TO. */
uint32_t removals_events(const struct removals *removals, const struct watched_folder *folder,
                         const char *name);
