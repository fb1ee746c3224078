/* ${HOME} and $$ in a profile's paths. Any other use of a dollar, and a leading ~, is an error. */
#pragma once

#include "profile/profile.h"

/* Expands each path in place, so call it once. Values from flags are literal, and stay so. */
MUST_USE int profile_expand(struct arena *arena, struct profile *profile, const char *home,
                            struct error *err);
