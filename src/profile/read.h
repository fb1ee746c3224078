/* From the text of a profile to its model. */
#pragma once

#include "profile/profile.h"

enum {
    PROFILE_RULE_LIMIT = 100000 /* entries, in all of a profile's lists together */
};

/*
 * Reads and validates a profile as it is written: paths are not expanded. Errors start with
 * "NAME:LINE:COLUMN". `name` must live as long as the profile; `profile->file` is left NULL.
 */
MUST_USE int profile_parse(struct arena *arena, const char *name, const char *text, size_t length,
                           struct profile *profile, struct error *err);
/* The same, where each value's origin is `place` with a position and a key. */
MUST_USE int profile_parse_at(struct arena *arena, const struct origin *place, const char *text,
                              size_t length, struct profile *profile, struct error *err);
