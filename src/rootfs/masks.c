/* linux.readonlyPaths and linux.maskedPaths. */
#include "rootfs/internal.h"

#include <sys/sysmacros.h>

/* What masks are clones of. Each is -1 until it is needed. */
struct masks {
    int null, empty;
};

/* Returns 1 if it was opened, and 0 if there is no such file on this kernel or in this image. */
static int open_if_present(struct rootfs *rootfs, struct target *target, struct error *err)
{
    if (rootfs_open_target(rootfs, target, LINKS_FOLLOWED, 0, err) == 0)
        return 1;
    return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
}

static int make_read_only(struct rootfs *rootfs, const char *path, struct error *err)
{
    AUTO_TARGET struct target target = TARGET(path);
    int found = open_if_present(rootfs, &target, err);
    if (found <= 0)
        return found;
    if (target.identity.is_mount_root)
        return mount_tree_change(target.fd, MOUNT_READ_ONLY, true) < 0
                   ? error_errno(err, "set its flags")
                   : 0;

    AUTO_CLOSE int tree = mount_tree_clone(target.fd, true);
    if (tree < 0 || mount_tree_change(tree, MOUNT_READ_ONLY, true) < 0)
        return error_errno(err, "bind it");
    return rootfs_attach(rootfs, tree, &target, err);
}

/* Opens and verifies /dev/null: a fake would be mounted over each masked file (CVE-2025-31133). */
static int open_null(struct rootfs *rootfs, struct error *err)
{
    AUTO_TARGET struct target null = TARGET("/dev/null");
    if (rootfs_open_target(rootfs, &null, LINKS_REFUSED, 0, err) < 0)
        return -1;
    if (!S_ISCHR(null.identity.mode) || null.identity.node_number != makedev(1, 3))
        return error_set(err, "/dev/null is not the null device; mount nothing else there");
    return take_fd(&null.fd);
}

/* One superblock serves all folders. Its first mount has to be attached before it is cloned. */
static int mask_first_folder(struct rootfs *rootfs, struct masks *masks,
                             const struct target *target, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "tmpfs",
        .source = "tmpfs",
        .parameters = {.items = (const char *[]){"ro"}, .count = 1},
        .label = rootfs->request.filesystem->mount_label,
        .attributes = MOUNT_ATTR_RDONLY,
    };
    masks->empty = mount_tree_create(rootfs->arena, &recipe, err);
    return masks->empty < 0 ? -1 : rootfs_attach(rootfs, masks->empty, target, err);
}

/* Binds /dev/null read-only, as it may be the host's node, which chmod could otherwise change. */
static int mask_first_file(struct rootfs *rootfs, struct masks *masks, const struct target *target,
                           struct error *err)
{
    AUTO_CLOSE int null = open_null(rootfs, err);
    if (null < 0)
        return -1;
    masks->null = mount_tree_clone(null, false);
    if (masks->null < 0 || mount_tree_change(masks->null, MOUNT_READ_ONLY, false) < 0)
        return error_errno(err, "make the mask");
    return rootfs_attach(rootfs, masks->null, target, err);
}

static int mask(struct rootfs *rootfs, struct masks *masks, const char *path, struct error *err)
{
    AUTO_TARGET struct target target = TARGET(path);
    int found = open_if_present(rootfs, &target, err);
    if (found <= 0)
        return found;

    bool folder = S_ISDIR(target.identity.mode);
    if (folder && masks->empty < 0)
        return mask_first_folder(rootfs, masks, &target, err);
    if (!folder && masks->null < 0)
        return mask_first_file(rootfs, masks, &target, err);
    AUTO_CLOSE int tree = mount_tree_clone(folder ? masks->empty : masks->null, false);
    if (tree < 0)
        return error_errno(err, "clone the mask");
    return rootfs_attach(rootfs, tree, &target, err);
}

static void close_masks(struct masks *masks)
{
    close_fd(&masks->null);
    close_fd(&masks->empty);
}

int rootfs_protect_paths(struct rootfs *rootfs, struct error *err)
{
    const struct oci_filesystem *filesystem = rootfs->request.filesystem;
    VECTOR_FOREACH (path, &filesystem->readonly_paths)
        if (make_read_only(rootfs, *path, err) < 0)
            return error_context(err, "make %s read-only", *path);

    __attribute__((cleanup(close_masks))) struct masks masks = {.null = -1, .empty = -1};
    VECTOR_FOREACH (path, &filesystem->masked_paths)
        if (mask(rootfs, &masks, *path, err) < 0)
            return error_context(err, "mask %s", *path);
    return 0;
}
