/* Finding a profile. It comes back as written: see profile/expand.h for the next step. */
#pragma once

#include "profile/owner.h"
#include "profile/profile.h"

/* `argument` is "-" for standard input, a path if it holds a slash or ends in .toml, or a name. */
MUST_USE int profile_load(struct arena *arena, const char *argument,
                          const struct profile_owner *owner, struct profile *profile,
                          struct error *err);

/* Takes nothing but a name, so `name` may be untrusted. Refuses a file that others could change. */
MUST_USE int profile_load_by_name(struct arena *arena, const char *name,
                                  const struct profile_owner *owner, struct profile *profile,
                                  struct error *err);

/* Where names are looked up, in order, whether or not the folders exist. */
string_list profile_folders(struct arena *arena, const struct profile_owner *owner);

/* The file that a name stands for, or NULL. */
MUST_USE const char *profile_find(struct arena *arena, const char *name,
                                  const struct profile_owner *owner, struct error *err);

/* The names in all the folders, sorted. */
MUST_USE int profile_list_names(struct arena *arena, const struct profile_owner *owner,
                                string_list *names, struct error *err);
