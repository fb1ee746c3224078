#include "protect/remount.h"

#include <sys/sysmacros.h>

#include "linux/in_root.h"

#define CLOSED (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

static int clone_with(int source, uint64_t attributes, struct error *err)
{
    AUTO_CLOSE int tree = mount_tree_clone(source, true);
    if (tree < 0 || mount_tree_change(tree, (struct mount_attributes){.set = attributes}, true) < 0)
        return error_errno(err, "clone a mount");
    return take_fd(&tree);
}

/* Nobody can open a device on a mount with nodev. */
static int closed_file(int root, struct error *err)
{
    AUTO_CLOSE int null = in_root_open(root, "/dev/null", LINKS_REFUSED);
    struct file_identity identity;
    if (null < 0 || identify(null, &identity) < 0 || identity.node_number != makedev(1, 3))
        return error_set(err, "the job has no /dev/null to cover it with");
    return clone_with(null, CLOSED, err);
}

static int closed_folder(struct arena *arena, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "tmpfs", .parameters = text_split(arena, "mode=0", ' '), .attributes = CLOSED};
    return mount_tree_create(arena, &recipe, err);
}

/* Mounts the original again: Landlock's rule and a nested job's check are tied to its inode. */
static int generated_file(int root, const char *original, struct error *err)
{
    /* Before Linux 6.15, only an attached mount can be cloned. */
    AUTO_CLOSE int bare_root = mount_tree_clone(root, false);
    AUTO_CLOSE int stage = in_root_open(root, MOUNT_STAGE, LINKS_REFUSED);
    if (bare_root < 0 || stage < 0 || mount_tree_attach(bare_root, stage) < 0)
        return error_errno(err, "attach the root to " MOUNT_STAGE);
    AUTO_CLOSE int file = in_root_open(bare_root, original, LINKS_REFUSED);
    AUTO_CLOSE int tree = clone_with(file, CLOSED, err);
    if (fchdir(bare_root) < 0 || umount2(".", MNT_DETACH) < 0)
        return error_errno(err, "detach the root from " MOUNT_STAGE);
    return take_fd(&tree);
}

int remount(struct arena *arena, int root, const struct protected_path *path, int file,
            bool is_folder, struct error *err)
{
    AUTO_CLOSE int tree = -1;
    if (path->kind == PROTECT_DENIED)
        tree = is_folder ? closed_folder(arena, err) : closed_file(root, err);
    else if (path->kind == PROTECT_GENERATED && !is_folder)
        tree = generated_file(root, path->original, err);
    else
        tree = clone_with(file, path->kind == PROTECT_FOLDER ? 0 : MOUNT_ATTR_RDONLY, err);
    if (tree < 0)
        return -1;
    return mount_tree_attach(tree, file) < 0 ? error_errno(err, "mount on it") : 0;
}
