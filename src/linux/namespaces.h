/* Making, joining and filling in namespaces. */
#pragma once

#include <sys/types.h>

#include "oci/namespaces.h"

/* Whether this is root of the initial user namespace. The first answer is kept, by children too. */
bool host_is_privileged(void);

/* As error_advise, and makes the error an ERROR_NO_NAMESPACES. */
MUST_USE int namespaces_advise(struct error *err, const char *advice);

/* What setns(2) takes: a file of /proc/PID/ns, or a pidfd. */
struct namespace_fd {
    int fd;
    int types; /* CLONE_NEW flags */
    const char *name;
};
typedef VECTOR(struct namespace_fd) namespace_fds;

/*
 * Opens the namespaces that a config joins by path. One that we are in already is left out, or
 * refused if the config would change it. The caller closes `fds`, after a failure too.
 */
MUST_USE int namespaces_open(struct arena *arena, const struct oci_namespaces *namespaces,
                             namespace_fds *fds, struct error *err);

/* Adds a copy of `pidfd`, for those namespaces of the process `pid` that we are not in. */
MUST_USE int namespaces_open_process(struct arena *arena, pid_t pid, int pidfd, namespace_fds *fds,
                                     struct error *err);

int namespace_fds_types(const namespace_fds *fds);
void namespace_fds_close(namespace_fds *fds);

/* Joins each and closes its descriptor. A pid namespace is entered by children only. */
MUST_USE int namespaces_join(namespace_fds *fds, struct error *err);

/* As fork(2), with clone3's `flags`, and into the v2 cgroup `cgroup` unless that is -1. */
MUST_USE pid_t namespaces_fork(uint64_t flags, int cgroup, struct error *err);

MUST_USE int namespaces_unshare(int types, struct error *err);

/* Moves this process into a new user namespace, where it has its own ids and all capabilities. */
MUST_USE int namespaces_enter_own_user(struct error *err);

/* Makes a time namespace with the config's offsets, and enters it. */
MUST_USE int namespaces_enter_new_time(const struct oci_namespaces *namespaces, int procfs,
                                       struct error *err);

/* Sets the host name, the domain name and the kernel parameters. */
MUST_USE int namespaces_configure(const struct oci_namespaces *namespaces, int procfs,
                                  struct error *err);

/* Writes the id maps of the child `pid`: directly where we may, or through newuidmap. */
MUST_USE int namespaces_map_ids(const struct oci_namespaces *namespaces, int procfs, pid_t pid,
                                struct error *err);
