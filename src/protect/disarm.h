/* A job can leave files that a later git would follow or run. Each is renamed to NAME.disarmed. */
#pragma once

#include "translate/translate.h"

struct disarmer;

/*
 * `root` is the host's, and `since` is when the job started. For a job that may commit this comes
 * before it starts, and records the user's own files of those kinds.
 */
struct disarmer *disarmer_begin(struct arena *arena, const struct git_access *access, int root,
                                int64_t since);
/* Call after the job. Adds a message to `done` for each file. Goes on after a failure. */
MUST_USE int disarmer_finish(struct disarmer *disarmer, string_list *done, struct error *err);
