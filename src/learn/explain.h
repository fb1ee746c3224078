/*
 * `run --explain`: a process beside the job traces it, and says afterwards what it was refused. It
 * adds nothing to the job's confinement and takes nothing away. seccomp would not stop for a
 * call that it refuses, so the tracer stops at every call, and the job runs slower.
 */
#pragma once

#include "learn/container_view.h"
#include "linux/channel.h"
#include "linux/tracer.h"
#include "policy/policy.h"

struct explainer {
    const struct policy_context *context;
    const struct profile *policy;
    const struct translated *plan;
    const struct container_view *view; /* NULL for a job */
    struct child tracer;
};

/* Fails for a profile whose paths are not the host's. */
MUST_USE int explainer_check(const struct explainer *explainer, struct error *err);

/* `init` is the job's first process, which has not been started. */
MUST_USE int explainer_start(struct explainer *explainer, pid_t init, struct error *err);

/* Once the job is gone, prints on standard error. `failure` is why it did not run, or NULL. */
void explainer_finish(struct explainer *explainer, const struct error *failure);

/* In place of those three, for a caller that is in the view and traces the container itself. */
void explainer_follow_container(const struct explainer *explainer, struct tracer *tracer);
