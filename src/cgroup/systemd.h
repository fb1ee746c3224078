/*
 * systemd scopes. The container's cgroup lies inside a delegated scope, where systemd writes
 * nothing, so its limits are ours alone and no daemon-reload can undo them.
 */
#pragma once

#include "cgroup/internal.h"

enum {
    SYSTEMD_DONE /* the one message of sandlock-systemd, unless it fails */
};

/* Reads "SLICE:PREFIX:NAME". `default_slice` stands in for an empty SLICE. */
MUST_USE int scope_parse(struct arena *arena, const char *text, const char *default_slice,
                         struct scope *scope, struct error *err);

/* The container's cgroup, below that of the manager. */
char *scope_container_path(struct arena *arena, const struct scope *scope);

/* The systemd that this caller can ask: the system's for root, or else the user's own. */
struct service_manager {
    const char *path; /* of its cgroup */
    const char *bus_folder, *default_slice;
};

bool service_manager_find(struct arena *arena, bool unified, struct service_manager *manager);

/* Starts the scope with `pid` in it, and leaves that in the container's v2 cgroup. */
MUST_USE int scope_start(struct cgroup *cgroup, pid_t pid, struct error *err);

/* Brings the caller into the scope, if it could not otherwise start a process there. */
MUST_USE int scope_enter_for_exec(struct cgroup *cgroup, struct error *err);

MUST_USE int scope_stop(struct cgroup *cgroup, struct error *err);
