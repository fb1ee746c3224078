/* The config's `mounts`, in their order. */
#include "rootfs/internal.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

/* A way to mount a type. Returns the tree, which it has attached. */
typedef int mounter(struct rootfs *rootfs, const struct oci_mount *mount,
                    const struct target *target, struct error *err);

static int change_flags(int tree, struct mount_attributes attributes, bool recursive,
                        struct error *err)
{
    if (mount_tree_change(tree, attributes, recursive) == 0)
        return 0;
    error_errno(err, "set its flags");
    if (errno == EPERM)
        error_advise(err, "a user namespace cannot lift the host's ro, nosuid, nodev or noexec, or "
                          "change its atime mode; leave that option out");
    return -1;
}

/* The last step for every type of mount. As with runc, a recursive option has the last word. */
static int finish(int tree, const struct oci_mount *mount, struct error *err)
{
    if (change_flags(tree, mount->recursive_attributes, true, err) < 0)
        return -1;
    VECTOR_FOREACH (flags, &mount->propagation)
        if (mount_tree_propagate(tree, *flags) < 0)
            return error_errno(err, "set its propagation");
    return 0;
}

static struct mount_recipe recipe_for(struct rootfs *rootfs, const struct oci_mount *mount)
{
    struct mount_recipe recipe = {
        .type = mount->type,
        .source = mount->source && *mount->source ? mount->source : NULL,
        .attributes = mount->attributes.set,
    };
    VECTOR_EXTEND(rootfs->arena, &recipe.parameters, &mount->parameters);
    if (!oci_mount_parameter(mount, "context"))
        recipe.label = rootfs->request.filesystem->mount_label;
    return recipe;
}

static int mount_other(struct rootfs *rootfs, const struct oci_mount *mount,
                       const struct target *target, struct error *err)
{
    /* Any other type might belong to the network namespace that mounts it, as NFS does. */
    if (!text_equal(mount->type, "devpts") && new_network_enter(rootfs->request.network, err) < 0)
        return -1;
    struct mount_recipe recipe = recipe_for(rootfs, mount);
    if (recipe.attributes & MOUNT_ATTR_RDONLY)
        VECTOR_PUSH(rootfs->arena, &recipe.parameters, "ro");
    return rootfs_attached(rootfs, mount_tree_create(rootfs->arena, &recipe, err), target, err);
}

/* No SELinux label, for types such as proc: the kernel labels them, and may share superblocks. */
static int create_unlabelled(struct rootfs *rootfs, const struct oci_mount *mount,
                             struct error *err)
{
    struct mount_recipe recipe = recipe_for(rootfs, mount);
    recipe.label = NULL;
    return mount_tree_create(rootfs->arena, &recipe, err);
}

static uint64_t atime_attributes(const struct statvfs *mount)
{
    uint64_t mode = mount->f_flag & ST_NOATIME    ? MOUNT_ATTR_NOATIME
                    : mount->f_flag & ST_RELATIME ? MOUNT_ATTR_RELATIME
                                                  : MOUNT_ATTR_STRICTATIME;
    return mode | (mount->f_flag & ST_NODIRATIME ? MOUNT_ATTR_NODIRATIME : 0);
}

static int mount_proc(struct rootfs *rootfs, const struct oci_mount *mount,
                      const struct target *target, struct error *err)
{
    int tree = create_unlabelled(rootfs, mount, err);
    /* In a user namespace, a new proc mount must have the atime mode of the host's. */
    bool names_mode = mount->attributes.clear & MOUNT_ATTR__ATIME;
    struct statvfs host;
    if (tree < 0 && err->code == EPERM && !names_mode && statvfs("/proc", &host) == 0) {
        struct oci_mount like_host = *mount;
        like_host.attributes.set |= atime_attributes(&host);
        tree = create_unlabelled(rootfs, &like_host, err);
    }
    return rootfs_attached(rootfs, tree, target, err);
}

static int mount_sysfs(struct rootfs *rootfs, const struct oci_mount *mount,
                       const struct target *target, struct error *err)
{
    if (new_network_enter(rootfs->request.network, err) < 0)
        return -1;
    int tree = create_unlabelled(rootfs, mount, err);
    /* Mounting sysfs takes CAP_SYS_ADMIN over the network namespace; else bind the host's. */
    if (tree < 0 && err->code == EPERM)
        tree = rootfs_clone_instead("/sys", mount, err);
    return rootfs_attached(rootfs, tree, target, err);
}

static int mount_mqueue(struct rootfs *rootfs, const struct oci_mount *mount,
                        const struct target *target, struct error *err)
{
    AUTO_CLOSE int tree = create_unlabelled(rootfs, mount, err);
    const char *label = rootfs->request.filesystem->mount_label;
    if (tree >= 0 && label) {
        AUTO_CLOSE int folder = openat(tree, ".", O_RDONLY | O_CLOEXEC);
        if (folder < 0 || fsetxattr(folder, "security.selinux", label, strlen(label), 0) < 0)
            return error_errno(err, "label it %s", label);
    }
    return rootfs_attached(rootfs, take_fd(&tree), target, err);
}

static int mount_devpts(struct rootfs *rootfs, const struct oci_mount *mount,
                        const struct target *target, struct error *err)
{
    int tree = mount_other(rootfs, mount, target, err);
    if (tree >= 0 || err->code != EINVAL || !oci_mount_parameter(mount, "gid"))
        return tree;

    /* Every config names the tty group, which a map of one id lacks. */
    struct oci_mount without_group = *mount;
    without_group.parameters = (string_list){0};
    VECTOR_FOREACH (parameter, &mount->parameters) {
        const char *group = text_after(*parameter, "gid=");
        uint64_t number = 0;
        if (!group || !text_to_uint(group, UINT32_MAX, &number))
            VECTOR_PUSH(rootfs->arena, &without_group.parameters, *parameter);
    }
    return mount_other(rootfs, &without_group, target, err);
}

static int mount_tmpfs(struct rootfs *rootfs, const struct oci_mount *mount,
                       const struct target *target, struct error *err)
{
    struct mount_recipe recipe = recipe_for(rootfs, mount);
    recipe.attributes &= ~(uint64_t)MOUNT_ATTR_RDONLY;
    /* Inherit the mount point's mode. It goes first, so one in "size=1m,mode=700" still wins. */
    if (!target->made && !oci_mount_parameter(mount, "mode")) {
        recipe.parameters = (string_list){0};
        VECTOR_PUSH(rootfs->arena, &recipe.parameters,
                    text_format(rootfs->arena, "mode=%o", target->identity.mode & ALLPERMS));
        VECTOR_EXTEND(rootfs->arena, &recipe.parameters, &mount->parameters);
    }

    AUTO_CLOSE int tree = rootfs_create_tmpfs(rootfs, recipe, err);
    if (tree < 0 || (mount->copy_up && copy_folder(target->fd, tree, target->path, err) < 0))
        return -1;
    if (mount->attributes.set & MOUNT_ATTR_RDONLY) {
        int kept = fcntl(tree, F_DUPFD_CLOEXEC, 0);
        if (kept < 0)
            return error_errno(err, "keep it open");
        VECTOR_PUSH(rootfs->arena, &rootfs->read_only_later, kept);
    }
    return rootfs_attached(rootfs, take_fd(&tree), target, err);
}

/* An overlay whose changes go to the container's own tmpfs can take mount points, as that can. */
static int mount_overlay(struct rootfs *rootfs, const struct oci_mount *mount,
                         const struct target *target, struct error *err)
{
    AUTO_CLOSE int tree = mount_other(rootfs, mount, target, err);
    const char *path = oci_mount_parameter(mount, "upperdir");
    if (tree < 0 || !path || path[0] == '/')
        return take_fd(&tree);
    AUTO_CLOSE int upper = in_root_open(rootfs->root, path, LINKS_REFUSED);
    struct file_identity identity;
    if (upper >= 0 && identify(upper, &identity) == 0 && rootfs_owns(rootfs, identity.device) &&
        identify(tree, &identity) == 0)
        VECTOR_PUSH(rootfs->arena, &rootfs->own_devices, identity.device);
    return take_fd(&tree);
}

static const struct mount_type {
    const char *name;
    mounter *mount;
    bool no_links; /* masks and the runtime's own writes count on finding it at its path */
} mount_types[] = {
    {"proc", mount_proc, true},
    {"sysfs", mount_sysfs, true},
    {"tmpfs", mount_tmpfs, false},
    {"overlay", mount_overlay, false},
    {"devpts", mount_devpts, true},
    {"mqueue", mount_mqueue, false},
    {"cgroup", rootfs_mount_cgroups, false},
    {"cgroup2", rootfs_mount_cgroups, false},
    {NULL, mount_other, false},
};

static enum link_rule link_rule_for(const struct rootfs *rootfs, const struct oci_mount *mount)
{
    const char *path = mount->destination;
    if (text_equal(path, "/proc") || text_equal(path, "/sys") || text_equal(path, "/dev"))
        return LINKS_REFUSED;
    if (!rootfs->request.exact_mounts)
        return LINKS_FOLLOWED;
    return mount->bind ? LINKS_LITERAL : LINKS_REFUSED;
}

static int mount_new(struct rootfs *rootfs, const struct oci_mount *mount, struct error *err)
{
    const struct mount_type *type = mount_types;
    while (type->name && !text_equal(type->name, mount->type))
        type++;

    AUTO_TARGET struct target target = TARGET(mount->destination);
    enum link_rule links = type->no_links ? LINKS_REFUSED : link_rule_for(rootfs, mount);
    if (rootfs_open_target(rootfs, &target, links, S_IFDIR, err) < 0)
        return -1;
    if (!S_ISDIR(target.identity.mode))
        return error_set(err, "%s is not a folder", target.path);
    AUTO_CLOSE int tree = type->mount(rootfs, mount, &target, err);
    return tree < 0 ? -1 : finish(tree, mount, err);
}

static const char *kind_of(mode_t mode)
{
    return S_ISDIR(mode) ? "a folder" : S_ISLNK(mode) ? "a symbolic link" : "a file";
}

static int set_bind_flags(const struct rootfs *rootfs, int tree, const struct oci_mount *mount,
                          struct error *err)
{
    /*
     * Engines say "rw" of every volume. So it is no error that a user namespace cannot lift the
     * host's "ro", and a confined container does not try.
     */
    struct mount_attributes attributes = mount->attributes;
    if (attributes.clear & MOUNT_ATTR_RDONLY && !rootfs->request.exact_mounts)
        (void)!mount_tree_change(tree, (struct mount_attributes){.clear = MOUNT_ATTR_RDONLY},
                                 false);
    attributes.clear &= ~(uint64_t)MOUNT_ATTR_RDONLY;
    /* A rootless config binds /sys, with the user's own cgroups below it (CVE-2023-25809). */
    if (attributes.set & MOUNT_ATTR_RDONLY && text_equal(mount->source, "/sys") &&
        change_flags(tree, MOUNT_READ_ONLY, true, err) < 0)
        return -1;
    return change_flags(tree, attributes, false, err);
}

static int mount_bind(struct rootfs *rootfs, const struct oci_mount *mount, struct error *err)
{
    AUTO_CLOSE int tree =
        rootfs_clone_source(rootfs, mount - rootfs->request.filesystem->mounts.items, err);
    if (tree < 0 || set_bind_flags(rootfs, tree, mount, err) < 0)
        return -1;
    struct file_identity source;
    if (identify(tree, &source) < 0)
        return error_errno(err, "examine the source");

    AUTO_TARGET struct target target = TARGET(mount->destination);
    mode_t type = S_ISDIR(source.mode) ? S_IFDIR : S_IFREG;
    if (rootfs_open_target(rootfs, &target, link_rule_for(rootfs, mount), type, err) < 0)
        return -1;
    if (S_ISDIR(source.mode) != S_ISDIR(target.identity.mode))
        return error_set(err, "the source is %s, but the destination is %s", kind_of(source.mode),
                         kind_of(target.identity.mode));
    return rootfs_attach(rootfs, tree, &target, err) < 0 ? -1 : finish(tree, mount, err);
}

static int mount_again(struct rootfs *rootfs, const struct oci_mount *mount, struct error *err)
{
    AUTO_TARGET struct target target = TARGET(mount->destination);
    if (rootfs_open_target(rootfs, &target, link_rule_for(rootfs, mount), 0, err) < 0)
        return -1;
    if (!target.identity.is_mount_root)
        return error_set(err, "nothing is mounted there");
    if (!mount->bind && mount->parameters.count) {
        if (!rootfs_owns(rootfs, target.identity.device))
            return error_set(err, "that would change a file system that the host may use; only the "
                                  "container's own tmpfs takes new parameters");
        if (mount_tree_reconfigure(rootfs->arena, target.fd, &mount->parameters, err) < 0)
            return -1;
    }
    if (change_flags(target.fd, mount->attributes, false, err) < 0)
        return -1;
    return finish(target.fd, mount, err);
}

static int mount_one(struct rootfs *rootfs, const struct oci_mount *mount, struct error *err)
{
    const char *path = mount->destination;
    if (mount->remount)
        return mount_again(rootfs, mount, err) < 0 ? error_context(err, "remount %s", path) : 0;

    if (text_equal(path, "/dev"))
        rootfs->dev_is_bound = mount->bind || text_equal(mount->type, "devtmpfs");
    if (mount->bind && mount_bind(rootfs, mount, err) < 0)
        return error_context(err, "bind %s to %s", mount->source, path);
    if (!mount->bind && mount_new(rootfs, mount, err) < 0)
        return error_context(err, "mount %s on %s", mount->type, path);
    return 0;
}

int rootfs_mount_all(struct rootfs *rootfs, struct error *err)
{
    VECTOR_FOREACH (mount, &rootfs->request.filesystem->mounts)
        if (mount_one(rootfs, mount, err) < 0)
            return -1;
    return 0;
}
