/* A job in a container, through the same create, start and delete as any other. */
#pragma once

#include "job/supervise.h"
#include "policy/policy.h"

/* `options` has a name. Returns the job's exit status, or -1. */
MUST_USE int job_run_in_container(const struct policy_context *context,
                                  const struct translated *plan, const struct job_options *options,
                                  struct job_outcome *outcome, struct error *err);

/* Sets the job up and takes it down again, without starting it. */
MUST_USE int job_try_container(const struct policy_context *context, const struct translated *plan,
                               struct error *err);
