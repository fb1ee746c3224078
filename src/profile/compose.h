/* One profile from several: those that the user names, and those that they extend. */
#pragma once

#include "profile/lookup.h"

enum {
    EXTENDS_DEPTH_LIMIT = 16,
    PROFILE_FILE_LIMIT = 256,
};

/*
 * Reads each of `arguments` as profile_open takes it, after all that it extends. Expands them, and
 * adds each to those before. A file counts once, where it is first met.
 */
MUST_USE int profile_compose(struct arena *arena, const string_list *arguments,
                             enum profile_trust trust, const struct profile_owner *owner,
                             struct profile *profile, struct error *err);

/* Lists add, and single values replace. A new program.exec drops the earlier arguments. */
void profile_add(struct arena *arena, struct profile *profile, const struct profile *later);
