/* Finding the place for a mount in the root, and attaching it there. */
#include "rootfs/internal.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/path.h"

bool rootfs_owns(const struct rootfs *rootfs, dev_t device)
{
    VECTOR_FOREACH (own, &rootfs->own_devices)
        if (*own == device)
            return true;
    return false;
}

int rootfs_create_tmpfs(struct rootfs *rootfs, struct mount_recipe recipe, struct error *err)
{
    recipe.type = "tmpfs";
    recipe.source = recipe.source ? recipe.source : "tmpfs";
    AUTO_CLOSE int tree = mount_tree_create(rootfs->arena, &recipe, err);
    if (tree < 0)
        return -1;
    struct file_identity identity;
    if (identify(tree, &identity) < 0)
        return error_errno(err, "examine a new tmpfs");
    VECTOR_PUSH(rootfs->arena, &rootfs->own_devices, identity.device);
    return take_fd(&tree);
}

int rootfs_clone_instead(const char *path, const struct oci_mount *mount, struct error *err)
{
    AUTO_CLOSE int tree =
        open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    /* Recursively: the host's cgroups lie below its /sys. */
    if (tree < 0 || mount_tree_change(tree, oci_mount_restrictions(mount), true) < 0)
        return error_errno(err, "bind the host's %s", path);
    return take_fd(&tree);
}

static bool is_own_folder(const void *context, int folder)
{
    const struct rootfs *rootfs = context;
    struct file_identity identity;
    if (identify(folder, &identity) < 0)
        return false;
    return rootfs_owns(rootfs, identity.device) || identity.mount_id == rootfs->root_path_mount;
}

static int find_or_make(struct rootfs *rootfs, struct target *target, enum link_rule links,
                        mode_t type)
{
    int fd = in_root_open(rootfs->root, target->path, links);
    if (fd >= 0 || errno != ENOENT || !type)
        return fd;

    /* A bundle in memory leaves nothing on the host; an engine expects nested volumes to work. */
    const struct in_root_recipe recipe = {
        .links = links,
        .type = type,
        .may_change = rootfs->request.bundle->files.count ? is_own_folder : NULL,
        .context = rootfs,
    };
    target->made = true;
    return in_root_make(rootfs->root, target->path, &recipe);
}

/* Whether a link in the image has led the target into procfs or sysfs, where no volume may go. */
static bool strays_into_kernel_files(const struct target *target)
{
    struct statfs status;
    if (path_below(target->path, "/proc") || path_below(target->path, "/sys"))
        return false;
    return fstatfs(target->fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC ||
           status.f_type == SYSFS_MAGIC;
}

int rootfs_open_target(struct rootfs *rootfs, struct target *target, enum link_rule links,
                       mode_t type, struct error *err)
{
    bool may_follow = links == LINKS_FOLLOWED;
    target->fd = find_or_make(rootfs, target, may_follow ? LINKS_REFUSED : links, type);
    bool linked = target->fd < 0 && errno == ELOOP;
    if (linked && !may_follow)
        return error_set(err, "%s is a symbolic link, or lies behind one; remove the link",
                         target->path);
    if (linked)
        target->fd = find_or_make(rootfs, target, LINKS_FOLLOWED, type);

    if (target->fd < 0 && errno == EXDEV)
        return error_set(err, "%s is missing, and would have to be made on the host; make it first",
                         target->path);
    if (target->fd < 0 || identify(target->fd, &target->identity) < 0)
        return error_errno(err, "%s %s", target->made ? "create" : "open", target->path);
    if (linked && type && strays_into_kernel_files(target))
        return error_set(err, "a symbolic link leads %s into /proc or /sys; remove the link",
                         target->path);
    return 0;
}

/* The root of the mount that holds the target, if the target's own path passes it. */
static int open_holder(struct rootfs *rootfs, const struct target *target)
{
    for (const char *path = target->path;; path = path_parent(rootfs->arena, path)) {
        AUTO_CLOSE int fd = in_root_open(rootfs->root, path, LINKS_FOLLOWED);
        struct file_identity identity;
        if (fd >= 0 && identify(fd, &identity) == 0 && identity.is_mount_root &&
            identity.mount_id == target->identity.mount_id)
            return take_fd(&fd);
        if (text_equal(path, "/"))
            return -1;
    }
}

/*
 * A mount inside a shared volume would appear on the host and outlive the container. So the volume
 * leaves its peer group for the moment, while a clone stays in it. The kernel answers EINVAL
 * for a mount that is in no group.
 */
static int attach_unpropagated(struct rootfs *rootfs, int tree, const struct target *target,
                               struct error *err)
{
    AUTO_CLOSE int holder = open_holder(rootfs, target);
    if (holder < 0)
        return error_set(err,
                         "a symbolic link leads %s into a volume that may be shared with the "
                         "host; name the place that it leads to",
                         target->path);

    AUTO_CLOSE int peer = mount_tree_clone(holder, false);
    if (peer < 0 ? errno != EINVAL : mount_tree_propagate(holder, MS_PRIVATE) < 0)
        return error_errno(err, "pause propagation above %s", target->path);
    if (mount_tree_attach(tree, target->fd) < 0)
        return error_errno(err, "attach it");
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH | MOVE_MOUNT_SET_GROUP;
    if (peer >= 0 && move_mount(peer, "", holder, "", flags) < 0 && errno != EINVAL)
        return error_errno(err, "resume propagation above %s", target->path);
    return 0;
}

/* After a mount on "/", makes it the root descriptor: lookups from the old one would miss it. */
static int replace_root(struct rootfs *rootfs, int tree, struct error *err)
{
    close_fd(&rootfs->root);
    rootfs->root = fcntl(tree, F_DUPFD_CLOEXEC, 0);
    if (rootfs->root < 0 || identify(rootfs->root, &rootfs->root_identity) < 0)
        return error_errno(err, "keep the new root");
    return 0;
}

int rootfs_attach(struct rootfs *rootfs, int tree, const struct target *target, struct error *err)
{
    bool on_root = target->identity.mount_id == rootfs->root_identity.mount_id &&
                   target->identity.inode == rootfs->root_identity.inode &&
                   target->identity.is_mount_root;
    if (on_root && !text_equal(target->path, "/"))
        return error_set(err, "%s leads to the root itself; remove the link", target->path);

    if (rootfs->peer_trees && !rootfs_owns(rootfs, target->identity.device)) {
        if (attach_unpropagated(rootfs, tree, target, err) < 0)
            return -1;
    } else if (mount_tree_attach(tree, target->fd) < 0) {
        error_errno(err, "attach it");
        return errno == ENOSPC ? error_advise(err, "raise the sysctl fs.mount-max") : -1;
    }
    return on_root ? replace_root(rootfs, tree, err) : 0;
}

int rootfs_attached(struct rootfs *rootfs, int tree, const struct target *target, struct error *err)
{
    AUTO_CLOSE int owned = tree;
    return owned < 0 || rootfs_attach(rootfs, owned, target, err) < 0 ? -1 : take_fd(&owned);
}
