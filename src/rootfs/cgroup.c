/* A mount of type cgroup, which stands for whatever kind of cgroups the host has. */
#include "rootfs/internal.h"

#include <fcntl.h>

#include "base/path.h"
#include "cgroup/host.h"

static int create_unified(struct rootfs *rootfs, const struct oci_mount *mount, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "cgroup2",
        .source = "cgroup2",
        .parameters = mount->parameters,
        .attributes = mount->attributes.set,
    };
    struct hierarchy host = {.mount = CGROUP_ROOT};
    if (!cgroup_host_is_unified() &&
        (rootfs->request.new_cgroup_namespace || !hierarchy_find(rootfs->arena, false, "", &host)))
        return mount_tree_create(rootfs->arena, &recipe, err);

    /* Outside a cgroup namespace, a new mount would reset host options such as nsdelegate. */
    if (rootfs->request.new_cgroup_namespace) {
        int tree = mount_tree_create(rootfs->arena, &recipe, err);
        if (tree >= 0 || err->code != EPERM)
            return tree;
    }
    return rootfs_clone_instead(host.mount, mount, err);
}

/* "cpu" and "cpuacct" lead to "cpu,cpuacct", as on the host. */
static int link_controllers(struct arena *arena, int tree, const char *name)
{
    string_list controllers = text_split(arena, name, ',');
    VECTOR_FOREACH (controller, &controllers)
        if (controllers.count > 1 && symlinkat(name, tree, *controller) < 0 && errno != EEXIST)
            return -1;
    return 0;
}

/* A bind of the container's own folder shows what a new mount in its namespace would. */
static int bind_hierarchy(struct arena *arena, int tree, const struct cgroup_folder *folder,
                          struct error *err)
{
    const char *name = path_name(folder->hierarchy);
    const char *path = path_join(arena, folder->hierarchy, folder->path);
    AUTO_CLOSE int own = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (own < 0 || mkdirat(tree, name, 0755) < 0 ||
        move_mount(own, "", tree, name, MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        link_controllers(arena, tree, name) < 0)
        return error_errno(err, "bind %s", path);
    return 0;
}

static int create_top(struct rootfs *rootfs, const struct oci_mount *mount, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "tmpfs",
        .source = "tmpfs",
        .parameters = {.items = (const char *[]){"mode=755"}, .count = 1},
        .label = rootfs->request.filesystem->mount_label,
        .attributes = mount->attributes.set & ~(uint64_t)MOUNT_ATTR_RDONLY,
    };
    return mount_tree_create(rootfs->arena, &recipe, err);
}

int rootfs_mount_cgroups(struct rootfs *rootfs, const struct oci_mount *mount,
                         const struct target *target, struct error *err)
{
    if (text_equal(mount->type, "cgroup2") || cgroup_host_is_unified())
        return rootfs_attached(rootfs, create_unified(rootfs, mount, err), target, err);

    cgroup_folders folders = cgroup_list_folders(rootfs->request.cgroup);
    if (folders.count == 0)
        return rootfs_attached(rootfs, rootfs_clone_instead(CGROUP_ROOT, mount, err), target, err);

    AUTO_CLOSE int tree = rootfs_attached(rootfs, create_top(rootfs, mount, err), target, err);
    if (tree < 0)
        return -1;
    VECTOR_FOREACH (folder, &folders)
        if (bind_hierarchy(rootfs->arena, tree, folder, err) < 0)
            return -1;
    if (mount_tree_change(tree, oci_mount_restrictions(mount), true) < 0)
        return error_errno(err, "set its flags");
    return take_fd(&tree);
}
