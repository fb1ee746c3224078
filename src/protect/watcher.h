/*
 * A process beside a job or a container, out of its reach. It keeps the protected paths covered
 * (protect.h), ends the job where that came too late, and afterwards disarms what the job has
 * left for git (disarm.h). It does so even if the launcher is stopped or killed.
 */
#pragma once

#include "linux/channel.h"
#include "protect/watcher_process.h"

/* Starts as {0}, which watches nothing. */
struct watcher {
    struct watched_job job; /* it has no paths while there is nothing to finish */
    int root;               /* the job's root until the watcher starts, or -1 */
    struct child child;     /* its channel is -1 unless the process runs */
    int64_t due;            /* when to fork the watcher, in ms; 0 if that is not pending */
    struct error failure;   /* the first; no message if there was none */
};

/* Before the job `pid` starts. Call watcher_finish even after a failure. */
MUST_USE int watcher_prepare(struct watcher *watcher, const struct translated *plan, pid_t pid,
                             struct error *err);
/*
 * Starts the process if that is due, and lowers `*patience`, a time as poll(2) takes it, to the
 * next call. Returns a descriptor to call watcher_hear for, or -1. Either kills the job on a
 * failure.
 */
int watcher_attend(struct watcher *watcher, int *patience);
void watcher_hear(struct watcher *watcher);
/* Once the job has ended. Fails if it may have reached a protected path, or was not disarmed. */
MUST_USE int watcher_finish(struct watcher *watcher, struct error *err);

/* For a container, which has nobody to report to. It is told why on its standard error. */
MUST_USE int watcher_start_detached(const protected_paths *paths, pid_t pid, struct error *err);
