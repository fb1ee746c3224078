/* The watcher's process: it mounts again on protected paths, and disarms git's files at the end. */
#pragma once

#include "translate/translate.h"

/* To the launcher. Failures come between them. */
enum watcher_message {
    WATCHER_READY,
    WATCHER_DISARMED, /* with a sentence */
    WATCHER_DONE,
};

struct watched_job {
    const protected_paths *paths;
    const struct git_access *git; /* or NULL */
    int64_t since;                /* when it started, as files are dated */
    int process, mounts;          /* its init, and its mount namespace */
};

/* `channel` is -1 for a container, which is told of a failure on its standard error, `stream`. */
_Noreturn void watcher_main(const struct watched_job *job, int channel, int stream);
