/* Checking a value and putting it in its field, the same for a file and for a flag. */
#pragma once

#include "profile/keys.h"

/*
 * Sets a single value, or adds one item to a list. Numbers come in decimal, a switch as "true" or
 * "false", a variable as NAME=VALUE. Errors start with the origin.
 */
MUST_USE int profile_store(struct arena *arena, struct profile *profile,
                           const struct profile_key *key, const char *text,
                           const struct origin *origin, struct error *err);

/* Fails, without naming a place, on a path that is empty, too long or too deep. */
MUST_USE int profile_check_path(const char *path, struct error *err);
