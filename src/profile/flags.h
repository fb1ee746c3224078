/* The grant flags: a profile's keys, as the command line spells them. */
#pragma once

#include "profile/keys.h"

size_t profile_flag_count(void);
const struct profile_flag *profile_flag_at(size_t index);
/* Whether it adds to a list or a table, and so may be given many times. */
bool profile_flag_adds(size_t index);

/*
 * Adds to the flag's list, or replaces its single value. `value` is literal; for a boolean, NULL
 * means true. What is stored has an origin without a file. Fails with ERROR_USAGE.
 */
MUST_USE int profile_apply_flag(struct arena *arena, struct profile *profile, size_t index,
                                const char *value, struct error *err);
