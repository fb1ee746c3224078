/* A container's cgroups, on v1, hybrid and v2 hosts, through cgroupfs or systemd. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "format/json.h"
#include "linux/pid.h"
#include "oci/confinement.h"

enum cgroup_manager {
    CGROUP_MANAGER_CGROUPFS,
    CGROUP_MANAGER_SYSTEMD,
    CGROUP_MANAGER_DISABLED,
};

struct cgroup_request {
    enum cgroup_manager manager;
    const char *id;
    const struct json *config; /* for its path, resources, devices and mounts */
    bool limits_only;          /* join only the hierarchies that its limits need */
    /* It ends with the launcher and keeps its limits. It stays readable, to tell of an OOM kill. */
    bool ephemeral;
    bool makes_nodes; /* the process could make a node of any device */
};

/* One of the container's cgroups, as a mount of type cgroup needs to know it. */
struct cgroup_folder {
    const char *controllers; /* "cpu,cpuacct", "name=systemd"; "" on the v2 hierarchy */
    const char *hierarchy;   /* where the host mounts it: "/sys/fs/cgroup/cpu,cpuacct" */
    const char *path;        /* the container's folder, below `hierarchy`, absolute */
};
typedef VECTOR(struct cgroup_folder) cgroup_folders;

struct cgroup;

/* Validates the resources and chooses the folders. Makes nothing. A limit is never dropped. */
MUST_USE struct cgroup *cgroup_plan(struct arena *arena, const struct cgroup_request *request,
                                    struct error *err);

/* What the state store keeps. Saved before anything is made, it is enough for cgroup_destroy. */
struct json *cgroup_to_json(struct arena *arena, const struct cgroup *cgroup);
MUST_USE struct cgroup *cgroup_from_json(struct arena *arena, const struct json *saved,
                                         struct error *err);

/*
 * Moving another process waits for an RCU grace period, so a process gets in by these steps:
 *
 *   launcher: cgroup_prepare, then clone3 with CLONE_INTO_CGROUP if `*clone_into` is not -1
 *   launcher: cgroup_apply, while the child makes its namespaces (not for `exec`)
 *   child:    cgroup_enter, once told that cgroup_apply is done, while it sees the host's files
 *
 * The launcher owns `*clone_into`. On a cgroup from cgroup_from_json, preparing only opens it.
 */
MUST_USE int cgroup_prepare(struct cgroup *cgroup, int *clone_into, struct error *err);
MUST_USE int cgroup_apply(struct cgroup *cgroup, pid_t pid, struct error *err);
MUST_USE int cgroup_enter(struct cgroup *cgroup, struct error *err);

/* Before `exec` enters: chooses a cgroup that exists below ours, as "[CONTROLLER,...:]PATH". */
MUST_USE int cgroup_descend(struct cgroup *cgroup, const char *choice, struct error *err);

/* Kills what is left in the cgroups and removes them. What is gone already is no error. */
MUST_USE int cgroup_destroy(struct cgroup *cgroup, struct error *err);

/* False if the config named a cgroup that we never claimed, or that has been removed since. */
bool cgroup_is_ours(const struct cgroup *cgroup);

/* Empty where the container has no cgroup of its own. */
cgroup_folders cgroup_list_folders(const struct cgroup *cgroup);

/*
 * Whether a container can have a cgroup with this controller ("memory", "pids", "cpu") through
 * `*manager`, which is changed from cgroupfs to systemd if that is what it takes.
 */
bool cgroup_can_limit(const char *controller, enum cgroup_manager *manager);

MUST_USE int cgroup_list_processes(struct cgroup *cgroup, pid_list *pids, struct error *err);
MUST_USE int cgroup_signal_all(struct cgroup *cgroup, int signal, struct error *err);
MUST_USE int cgroup_set_frozen(struct cgroup *cgroup, bool frozen, struct error *err);
bool cgroup_is_frozen(struct cgroup *cgroup);
/* The folder by which it is frozen; NULL if it has none so far. */
const char *cgroup_freezer_folder(const struct cgroup *cgroup);
/* How many of its processes the kernel has killed for lack of memory. */
uint64_t cgroup_oom_kills(struct cgroup *cgroup);
/* In bytes; 0 without a memory cgroup, or on v2 before Linux 5.19. */
uint64_t cgroup_peak_memory(struct cgroup *cgroup);
/* `resources` is a linux.resources object. It is lowered to the ceilings and cores of `bounds`. */
MUST_USE int cgroup_update(struct cgroup *cgroup, const struct json *resources,
                           const struct confinement *bounds, struct error *err);
/* The "data" of runc's stats event. */
MUST_USE struct json *cgroup_read_stats(struct cgroup *cgroup, struct error *err);
