/* Adding to a profile's text, and leaving its comments, order and layout as they are. */
#pragma once

#include "profile/profile.h"

/*
 * Appends the items of each list in `additions`, and sets each single value; it compares nothing.
 * `additions` is as profile_write takes it, without program.env, extends and credentials. Returns
 * the new text, or NULL. `name` is for messages.
 */
MUST_USE const char *profile_merge(struct arena *arena, const char *name, const char *text,
                                   const struct profile *additions, const char *home,
                                   struct error *err);
