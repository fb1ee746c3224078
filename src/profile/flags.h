/* The grant flags: a profile's keys, as the command line spells them. */
#pragma once

#include "profile/keys.h"

/*
 * Adds to the flag's list, or replaces its single value. `value` is literal; for a boolean, NULL
 * means true. What is stored has an origin without a file. Fails with ERROR_USAGE.
 */
MUST_USE int profile_apply_flag(struct arena *arena, struct profile *profile,
                                const struct profile_key *key, const char *value,
                                struct error *err);
