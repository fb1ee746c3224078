/*
 * A container's files as they are without a profile, for the process that traces it. That process
 * gets a mount namespace with the root and the volumes at the container's paths, but with the
 * host's /proc, in which its tasks have the ids that the tracer knows.
 */
#pragma once

#include "oci/bundle.h"
#include "translate/host.h"

struct container_view {
    int root, hosts_root;
    struct host host; /* it has no home, directory or variable that a profile could be about */
};

/*
 * The caller, which must have one thread, then has that root. `pid` is the container's process, or
 * 0 if it has none.
 */
MUST_USE int container_view_enter(struct arena *arena, const struct bundle *bundle, pid_t pid,
                                  struct container_view *view, struct error *err);

/* Makes `root`, one of the view's two, the caller's. */
MUST_USE int container_view_switch(int root, struct error *err);
