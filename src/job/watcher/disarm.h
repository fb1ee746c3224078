/*
 * A job that may commit can leave files that a later git would follow or run. They are told from
 * the user's own by a list that is made before it starts, and renamed to NAME.disarmed.
 */
#pragma once

#include "base/map.h"
#include "translate/translate.h"

struct disarmer {
    struct arena *arena;
    const struct git_access *access;
    int root;          /* the host's */
    struct map before; /* of each file that matters to git, what tells this version of it */
};

/* Before the job. */
void disarmer_begin(struct disarmer *disarmer);
/* After it. Adds a sentence to `done` for each file. A failure does not keep it from the others. */
MUST_USE int disarmer_finish(struct disarmer *disarmer, string_list *done, struct error *err);
