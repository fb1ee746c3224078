/*
 * From a profile's model to its text. The profile is an expanded one: its paths are literal, and
 * ${HOME} is put back into those that have `uses_home`. Reading and expanding the text gives the
 * same values again. What TOML cannot hold, such as bytes that are not UTF-8, is an error.
 */
#pragma once

#include "profile/keys.h"

/* The whole document, or NULL. A key is written where profile_key_origin finds it. */
MUST_USE const char *profile_write(struct arena *arena, const struct profile *profile,
                                   const char *home, struct error *err);

/* The TOML of each item of a list, or of the single value. None if the key is not set. */
MUST_USE int profile_write_values(struct arena *arena, const struct profile *profile,
                                  const struct profile_key *key, const char *home,
                                  string_list *values, struct error *err);

/* What follows "KEY = ", given such values. A long list takes several lines. */
const char *profile_write_assigned(struct arena *arena, const struct profile_key *key,
                                   const string_list *values);
