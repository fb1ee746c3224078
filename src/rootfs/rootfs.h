/* The container's view of files: its root, mounts, devices, masked and read-only paths. */
#pragma once

#include "rootfs/request.h"

struct rootfs;

/* In the launcher, before the container's process exists. Makes nothing that outlives it. */
MUST_USE struct rootfs *rootfs_plan(struct arena *arena, const struct rootfs_request *request,
                                    struct error *err);

/*
 * In the launcher, AFTER it has told `pid` to go on: does for rootfs_build what takes the
 * launcher's privileges, such as idmapped mounts. Returns once the root is built or `pid` has
 * ended, and at once if nothing can be needed. `pid` must not wait for the launcher meanwhile.
 */
MUST_USE int rootfs_assist(struct rootfs *rootfs, pid_t pid, struct error *err);

/* In the container's process, in all its namespaces: mounts and devices, beneath the new root. */
MUST_USE int rootfs_build(struct rootfs *rootfs, struct error *err);

/* Makes it the process's root, and lets go of the host's. */
MUST_USE int rootfs_enter(struct rootfs *rootfs, struct error *err);

/* Binds the terminal that is open as `terminal` to /dev/console. Between entering and sealing. */
MUST_USE int rootfs_bind_console(struct rootfs *rootfs, int terminal, struct error *err);

/* Masked and read-only paths, a read-only root, propagation. Closes all that `rootfs` holds. */
MUST_USE int rootfs_seal(struct rootfs *rootfs, struct error *err);

/* For `in_launchers_mounts`, where the root outlasts the container. Get the id before building. */
uint64_t rootfs_mount_id(const char *path);
void rootfs_detach(const char *path, uint64_t earlier_mount);

struct host_bind {
    const char *destination;
    const char *source; /* may be relative to the bundle */
};
typedef VECTOR(struct host_bind) host_binds;

/* Each place where the root may show a file of the host, which a checkpoint cannot hold. */
host_binds rootfs_list_host_binds(struct arena *arena, const struct oci_filesystem *filesystem,
                                  const struct cgroup *cgroup);

/*
 * CRIU looks up the root and the binds as the container's root, who may have no way to them. So
 * it finds them here. This folder is on every host, and the kernel keeps it empty, so a mount on it
 * does not stop a user namespace from mounting a proc of its own.
 */
#define RESTORE_STAGE "/proc/fs/nfsd"
#define RESTORE_STAGED_ROOT RESTORE_STAGE "/root"
const char *rootfs_staged_bind(struct arena *arena, size_t index);

/* In a new mount namespace: stages `binds` and the bare root, with all its mount points made. */
MUST_USE int rootfs_prepare_restore(struct rootfs *rootfs, const host_binds *binds,
                                    struct error *err);
