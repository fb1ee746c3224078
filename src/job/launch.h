/* Runs a translated profile as a job. */
#pragma once

#include "job/supervise.h"
#include "policy/policy.h"

/* Makes the request one for --isolation=landlock. */
MUST_USE int job_choose_landlock(struct arena *arena, struct translate_request *request,
                                 struct error *err);

/* Calls one of the two job_run functions below. All return the job's exit status, or -1. */
MUST_USE int job_launch(const struct policy_context *context, const struct translated *plan,
                        const struct job_options *options, struct job_outcome *outcome,
                        struct error *err);

/* container.c. `options` has a name. */
MUST_USE int job_run_in_container(const struct policy_context *context,
                                  const struct translated *given, const struct job_options *options,
                                  struct job_outcome *outcome, struct error *err);
/* landlocked.c */
MUST_USE int job_run_landlocked(struct runtime *runtime, const struct translated *plan,
                                const struct job_options *options, struct job_outcome *outcome,
                                struct error *err);

/* These set the job up and take it down again, without starting it. */
MUST_USE int job_try_container(const struct policy_context *context, const struct translated *plan,
                               struct error *err);
MUST_USE int job_try_landlocked(struct runtime *runtime, const struct translated *plan,
                                struct error *err);
