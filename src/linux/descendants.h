/* The processes below a subreaper, which stands in for a pid namespace where none can be had. */
#pragma once

#include "linux/pid.h"

/* Makes the caller the parent of its orphaned descendants. Fails if /proc could not list them. */
MUST_USE int descendants_adopt(struct error *err);

/* Lists the caller's descendants. One that is forked or reparented meanwhile may be missed. */
MUST_USE int descendants_list(struct arena *arena, pid_list *pids, struct error *err);

/*
 * Kills the caller's descendants, and no other process, until none is left. All are reaped but its
 * child `first`, whose number therefore stays taken.
 */
MUST_USE int descendants_end(pid_t first, struct error *err);
