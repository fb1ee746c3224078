/*
 * Mounts as descriptors. A tree is made detached, given its attributes, and only then attached.
 * Closing one that was never attached waits for RCU, so none is made on the usual path in vain.
 */
#pragma once

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/error.h"
#include "oci/mount.h"

/*
 * Where a mount is attached for a while, in the container's namespace, when the kernel wants that.
 * It is on every host, no mount's source is in it, and it goes with the host's root.
 */
#define MOUNT_STAGE "/proc/tty"

#define MOUNT_READ_ONLY ((struct mount_attributes){.set = MOUNT_ATTR_RDONLY})

struct mount_recipe {
    const char *type;
    const char *source; /* or NULL */
    string_list parameters;
    const char *label;   /* for SELinux, or NULL */
    uint64_t attributes; /* MOUNT_ATTR_* */
};

/* A new file system. An error holds the kernel's own words, and its errno. */
MUST_USE int mount_tree_create(struct arena *arena, const struct mount_recipe *recipe,
                               struct error *err);

/* Changes the file system that `tree` is a mount of, wherever else it is mounted too. */
MUST_USE int mount_tree_reconfigure(struct arena *arena, int tree, const string_list *parameters,
                                    struct error *err);

/* These return -1 with errno set. */
MUST_USE int mount_tree_clone(int source, bool recursive);
MUST_USE int mount_tree_change(int tree, struct mount_attributes attributes, bool recursive);
/* `flags` as mount(2) takes them. */
MUST_USE int mount_tree_propagate(int tree, unsigned long flags);
MUST_USE int mount_tree_attach(int tree, int target);

/* What a descriptor refers to. */
struct file_identity {
    mode_t mode;
    uid_t owner;
    uint64_t mount_id, inode;
    dev_t device;
    dev_t node_number; /* of a device node */
    bool is_mount_root;
};

MUST_USE int identify(int fd, struct file_identity *identity);
