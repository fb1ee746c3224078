/* A job under --isolation=landlock, which confines itself without namespaces. */
#pragma once

#include "job/supervise.h"
#include "runtime/runtime.h"

/* Returns the job's exit status, or -1. */
MUST_USE int job_run_landlocked(struct runtime *runtime, const struct translated *plan,
                                const struct job_options *options, struct job_outcome *outcome,
                                struct error *err);

/* Sets the job up and takes it down again, without starting it. */
MUST_USE int job_try_landlocked(struct runtime *runtime, const struct translated *plan,
                                struct error *err);
