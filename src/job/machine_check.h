/* What this machine can enforce, and the fix for each thing that it cannot. */
#pragma once

#include "policy/policy.h"

struct machine_line {
    const char *subject;
    bool works;
    const char *text; /* how it is enforced; or what is lost, and the fix */
};

struct machine_report {
    VECTOR(struct machine_line) lines;
    bool runs_jobs;
};

struct machine_report machine_check(const struct policy_context *context);
