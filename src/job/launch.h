/* Runs a translated profile as a job, through the same create and start as any container. */
#pragma once

#include "job/outcome.h"
#include "learn/explain.h"
#include "policy/policy.h"

struct job_options {
    const char *name;            /* NULL for one of our choosing */
    const struct json *profiles; /* for `inspect` */
    unsigned preserve_fds;
    unsigned timeout;            /* in seconds; 0 for none */
    struct explainer *explainer; /* or NULL */
};

/* Makes the request one for --isolation=landlock. */
MUST_USE int job_choose_landlock(struct arena *arena, struct translate_request *request,
                                 struct error *err);

/* Returns the job's exit status, or -1. */
MUST_USE int job_launch(const struct policy_context *context, const struct translated *plan,
                        const struct job_options *options, struct job_outcome *outcome,
                        struct error *err);
