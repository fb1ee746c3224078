/*
 * Under --isolation=landlock no namespace ends with the job, so a keeper stands between the
 * launcher and the init. When either has gone, it ends the job's processes and removes its
 * temporary folder. It is in a process group of its own, and has no child but the job's. All
 * signals are blocked.
 */
#pragma once

#include <sys/resource.h>

#include "runtime/runtime.h"
#include "translate/translate.h"

struct keeper {
    pid_t pid;
    pid_t init; /* stays taken until keeper_finish */
    int lifeline, channel;
};

/* Sets the job up as far as its start. A failure leaves nothing behind. */
MUST_USE int keeper_create(struct keeper *keeper, struct runtime *runtime,
                           const struct translated *plan, const struct create_options *options,
                           struct error *err);

/* Returns once the program runs. */
MUST_USE int keeper_start(const struct keeper *keeper, struct error *err);

/* As the init's parent, the keeper is what ties the job's group to the session. */
void keeper_leave_session(const struct keeper *keeper);

/* Ends the job if it runs, and waits until all of it is gone. Otherwise as wait4(2) on the init. */
pid_t keeper_finish(struct keeper *keeper, int *status, struct rusage *usage);
