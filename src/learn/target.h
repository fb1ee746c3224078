/* The file that a learned profile is written or added to. */
#pragma once

#include "learn/learn.h"

struct learn_target {
    const char *name; /* as given; NULL for standard output */
    bool merges, force;
    string_list parents; /* of a new one */

    /* Set by the functions below. */
    const char *text;            /* of the profile that is added to */
    const struct profile *given; /* with all that it extends */
};

/* Finds what would keep the result from being saved, before a run that may be long. */
MUST_USE int learn_target_prepare(const struct policy_context *context, struct learn_target *target,
                                  struct error *err);

/* Writes what the profile lacks for the run, which ended with `status`, and prints the remarks. */
MUST_USE int learn_target_save(const struct policy_context *context, struct learn_target *target,
                               struct observation *seen, int status, struct error *err);
