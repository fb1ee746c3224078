/* Runs a job from create to delete, standing in for its program towards the caller. */
#pragma once

#include "job/launch.h"
#include "job/streams/streams.h"

/*
 * Returns the job's exit status, or -1. The plan's confinement has `init` set, and `options` has
 * `attached` and `job`. A limit that ended the job is reported on standard error.
 *
 * Standard input and output and the preserved descriptors pass to the job: ours become /dev/null.
 * Signals stay blocked afterwards, so that none cuts short the caller's clearing up. If Ctrl-C
 * killed the program, this process will die of SIGINT as it exits, which is what ends a script.
 */
MUST_USE int job_supervise(struct runtime *runtime, const struct translated *plan,
                           const struct create_options *options, const struct job_options *asked,
                           struct streams *streams, struct job_outcome *outcome, struct error *err);

/* The same for a plan that is `landlock_only`. It has a keeper, and no container. */
MUST_USE int job_supervise_landlocked(struct runtime *runtime, const struct translated *plan,
                                      const struct job_options *asked, struct job_outcome *outcome,
                                      struct error *err);
