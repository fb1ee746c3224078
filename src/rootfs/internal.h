/* What the files of this folder share. */
#pragma once

#include "linux/in_root.h"
#include "linux/mount_tree.h"
#include "rootfs/request.h"

struct rootfs {
    struct arena *arena;
    struct rootfs_request request;
    const char *folder; /* where a relative path of the host starts */

    int root; /* the topmost mount at the container's "/" */
    struct file_identity root_identity;
    uint64_t root_path_mount;    /* the id of the bind of root.path */
    VECTOR(dev_t) own_devices;   /* of each file system that rootfs_owns */
    VECTOR(int) read_only_later; /* mounts that are filled first */
    bool dev_is_bound;           /* /dev is a folder of the host's, with its own devices */

    int host;  /* the root of the host's mounts, while sources are opened */
    int files; /* the tmpfs with the bundle's files, or -1 */
    bool files_hidden;

    int *peer_trees; /* for each mount, a clone that propagates to the host, or -1; or NULL */

    int launcher_end, container_end; /* of the channel that rootfs_assist serves, or -1 */
};

/* source.c. A source is named by its mount's index, which is all the launcher is told. */

enum {
    ROOT_SOURCE = -1
};

MUST_USE int rootfs_plan_sources(struct rootfs *rootfs, struct error *err);
/* Stops the container's mounts from propagating to the host, and lays out the bundle's files. */
MUST_USE int rootfs_open_sources(struct rootfs *rootfs, struct error *err);
/* Lets rootfs_assist return. */
void rootfs_close_sources(struct rootfs *rootfs);
MUST_USE int rootfs_open_source(struct rootfs *rootfs, long index, struct error *err);
/* A detached tree, with its ids mapped if the mount says so. */
MUST_USE int rootfs_clone_source(struct rootfs *rootfs, long index, struct error *err);

/* target.c */

/* A place in the root that something is to be mounted on. */
struct target {
    const char *path;
    int fd;
    struct file_identity identity;
    bool made; /* it was missing */
};

static inline void target_close(struct target *target)
{
    close_fd(&target->fd);
}

#define AUTO_TARGET __attribute__((cleanup(target_close)))
#define TARGET(at) ((struct target){.path = (at), .fd = -1})

/* Where it is missing, it is made as `type`; if that is 0, the error's code is ENOENT. */
MUST_USE int rootfs_open_target(struct rootfs *rootfs, struct target *target, enum link_rule links,
                                mode_t type, struct error *err);
/* Mounts `tree` on the target, without propagating to the host. */
MUST_USE int rootfs_attach(struct rootfs *rootfs, int tree, const struct target *target,
                           struct error *err);
/* As rootfs_attach, but returns `tree`, or closes it on failure. A `tree` of -1 passes through. */
MUST_USE int rootfs_attached(struct rootfs *rootfs, int tree, const struct target *target,
                             struct error *err);
/* Whether the file system is a tmpfs made for this container, or an overlay that writes to one. */
bool rootfs_owns(const struct rootfs *rootfs, dev_t device);
/* Makes a detached tmpfs from `recipe`, and records it for rootfs_owns. */
MUST_USE int rootfs_create_tmpfs(struct rootfs *rootfs, struct mount_recipe recipe,
                                 struct error *err);
/* A detached, recursive clone of a folder of the host, with the restrictions that `mount` has. */
MUST_USE int rootfs_clone_instead(const char *path, const struct oci_mount *mount,
                                  struct error *err);

/* mounts.c */
MUST_USE int rootfs_mount_all(struct rootfs *rootfs, struct error *err);

/* cgroup.c: returns the tree, which it has attached. */
MUST_USE int rootfs_mount_cgroups(struct rootfs *rootfs, const struct oci_mount *mount,
                                  const struct target *target, struct error *err);

/* devices.c */
string_list rootfs_list_devices(struct arena *arena, const struct oci_filesystem *filesystem);
MUST_USE int rootfs_make_devices(struct rootfs *rootfs, struct error *err);

/* masks.c */
MUST_USE int rootfs_protect_paths(struct rootfs *rootfs, struct error *err);

/* idmap.c: gives the detached `tree` the mount's mappings or, without any, those of `pid`. */
MUST_USE int idmap_apply(int tree, const struct oci_mount *mount, pid_t pid, struct error *err);

/*
 * copy_folder.c: keeps types, modes, times and those owners that this user namespace has. Follows
 * no link. `to` must be empty and out of others' reach. `path` is for messages.
 */
MUST_USE int copy_folder(int from, int to, const char *path, struct error *err);
