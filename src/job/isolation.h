/*
 * How the supervisor holds a job that has been set up, whether in a container (container.c) or
 * under Landlock alone (reaper.c). Each has this as the first member of a struct of its own.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

struct isolation {
    /* Returns once the program runs. */
    int (*start)(struct isolation *isolation, struct error *err);
    /* Signals go here. The pid cannot be reused before `reap`. */
    pid_t init;
    /* As wait4(2) on the init, but it returns only when all of the job's processes are gone. */
    pid_t (*reap)(struct isolation *isolation, int *status, struct rusage *usage);

    /* These may be NULL. */
    void (*leave_session)(struct isolation *isolation); /* setsid in the init's parent, if not us */
    struct cgroup *cgroup;
    const struct translated *watched; /* the plan, if a watcher can cover its protected paths */
};
