/* What this machine can enforce, and the fix for each thing that it cannot. */
#pragma once

#include "policy/policy.h"

struct finding {
    const char *subject;
    bool works;
    bool essential;   /* no job runs without it */
    const char *text; /* how it is held; or what is lost, and the fix */
};
typedef VECTOR(struct finding) findings;

findings survey_machine(const struct policy_context *context);
