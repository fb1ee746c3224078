/*
 * A process's limits, priorities and placement. Functions that take a pid are for the launcher:
 * raising these takes a capability on the host, which a process in a user namespace has lost.
 */
#pragma once

#include "oci/config.h"

/* Raises the hard limits that are too low for attributes_set_rlimits. */
MUST_USE int attributes_make_room(pid_t pid, const oci_rlimits *rlimits, struct error *err);
MUST_USE int attributes_set_rlimits(const oci_rlimits *rlimits, struct error *err);

/* Writes oom_score_adj, if `process` sets one. `pid` may be 0 for the caller. */
MUST_USE int attributes_set_oom_score(int procfs, pid_t pid, const struct oci_process *process,
                                      struct error *err);

/* The scheduler and the I/O priority. */
MUST_USE int attributes_set_priorities(pid_t pid, const struct oci_process *process,
                                       struct error *err);

/* Of the caller. Does nothing where `cpus` is NULL. */
MUST_USE int attributes_set_affinity(const cpu_set_t *cpus, struct error *err);

/* Unpins the caller, so that a container gets all the cores of its cgroup. */
void attributes_reset_affinity(void);

/* The personality and the memory policy of the caller. */
MUST_USE int attributes_set_domain(const struct oci_config *config, struct error *err);
