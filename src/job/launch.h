/* Runs a translated profile as a job. */
#pragma once

#include "job/supervise.h"
#include "policy/policy.h"

/* Makes the request one for --isolation=landlock. */
MUST_USE int job_choose_landlock(struct arena *arena, struct translate_request *request,
                                 struct error *err);

/* Returns the job's exit status, or -1. */
MUST_USE int job_launch(const struct policy_context *context, const struct translated *plan,
                        const struct job_options *options, struct job_outcome *outcome,
                        struct error *err);
