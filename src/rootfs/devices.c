/* The devices and links that every container has, linux.devices, and the console. */
#include "rootfs/internal.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "rootfs/rootfs.h"

static const struct {
    const char *path;
    unsigned major, minor;
} default_devices[] = {
    {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
    {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},
};

static const struct {
    const char *name, *target;
} default_links[] = {
    {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"}, {"core", "/proc/kcore"},      {"ptmx", "pts/ptmx"},
};

static bool is_device(const struct file_identity *identity, const struct oci_device *device)
{
    return (identity->mode & S_IFMT) == (device->mode & S_IFMT) &&
           identity->node_number == device->number;
}

static int clone_if_device(const char *path, const struct oci_device *device)
{
    AUTO_CLOSE int node = open(path, O_PATH | O_CLOEXEC);
    struct file_identity identity;
    if (node < 0 || identify(node, &identity) < 0 || !is_device(&identity, device))
        return -1;
    AUTO_CLOSE int tree = mount_tree_clone(node, false);
    /* Read-only if we own the host's node, against chmod. The device itself stays writable. */
    if (tree < 0 ||
        (identity.owner == geteuid() && mount_tree_change(tree, MOUNT_READ_ONLY, false) < 0))
        return -1;
    return take_fd(&tree);
}

/* Binds the host's node, with the host's owner and mode, as a user namespace cannot mknod one. */
static int bind_device(struct rootfs *rootfs, const struct oci_device *device, struct error *err)
{
    AUTO_TARGET struct target target = TARGET(device->path);
    if (rootfs_open_target(rootfs, &target, LINKS_REFUSED, S_IFREG, err) < 0)
        return -1;
    if (is_device(&target.identity, device))
        return 0;
    /* An empty file is what an earlier container left in a root without a tmpfs on /dev. */
    struct stat status;
    if (fstat(target.fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > 0)
        return error_set(err, "another file is there already; remove it from the root");

    unsigned kind = major(device->number);
    unsigned unit = minor(device->number);
    AUTO_CLOSE int tree = clone_if_device(device->path, device);
    if (tree < 0)
        tree = clone_if_device(text_format(rootfs->arena, "/dev/%s/%u:%u",
                                           S_ISBLK(device->mode) ? "block" : "char", kind, unit),
                               device);
    if (tree < 0)
        return error_set(err,
                         "it cannot be made here, and the host has no device %u:%u of that "
                         "name; bind the host's node with an entry in mounts",
                         kind, unit);
    return rootfs_attach(rootfs, tree, &target, err);
}

/* `folder` holds the device's path. */
static int make_device(struct rootfs *rootfs, int folder, const struct oci_device *device,
                       struct error *err)
{
    const char *name = path_name(device->path);
    if (mknodat(folder, name, device->mode, device->number) < 0) {
        bool bindable = errno == EPERM || errno == EEXIST;
        if (bindable ? bind_device(rootfs, device, err) < 0 : error_errno(err, "create it") < 0)
            return error_context(err, "make the device %s", device->path);
        return 0;
    }
    if ((device->uid || device->gid) &&
        fchownat(folder, name, device->uid, device->gid, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "give %s to %u:%u", device->path, device->uid, device->gid);
    return 0;
}

static bool config_provides(const struct oci_filesystem *filesystem, const char *path)
{
    VECTOR_FOREACH (device, &filesystem->devices)
        if (text_equal(device->path, path))
            return true;
    VECTOR_FOREACH (mount, &filesystem->mounts)
        if (text_equal(mount->destination, path))
            return true;
    return false;
}

static int make_defaults(struct rootfs *rootfs, struct error *err)
{
    AUTO_TARGET struct target dev = TARGET("/dev");
    if (rootfs_open_target(rootfs, &dev, LINKS_REFUSED, S_IFDIR, err) < 0)
        return error_context(err, "make the default devices");

    for (size_t i = 0; i < ARRAY_LENGTH(default_devices); i++) {
        const struct oci_device device = {
            .path = default_devices[i].path,
            .mode = S_IFCHR | 0666,
            .number = makedev(default_devices[i].major, default_devices[i].minor),
        };
        if (!config_provides(rootfs->request.filesystem, device.path) &&
            make_device(rootfs, dev.fd, &device, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(default_links); i++)
        if (symlinkat(default_links[i].target, dev.fd, default_links[i].name) < 0 &&
            errno != EEXIST)
            return error_errno(err, "make the link /dev/%s", default_links[i].name);
    return 0;
}

/* Where /dev is bound from the host, we make no node in it: the device must be there already. */
static int find_in_bound_dev(struct rootfs *rootfs, const struct oci_device *device,
                             struct error *err)
{
    AUTO_TARGET struct target target = TARGET(device->path);
    if (rootfs_open_target(rootfs, &target, LINKS_FOLLOWED, 0, err) == 0 &&
        is_device(&target.identity, device))
        return 0;
    return error_set(err,
                     "linux.devices: /dev is the host's, and has no such device at %s; remove the "
                     "device or the mount on /dev",
                     device->path);
}

static int make_listed(struct rootfs *rootfs, const struct oci_device *device, struct error *err)
{
    /* A privileged config lists the host's ptmx, which is not of the container's devpts. */
    if (text_equal(device->path, "/dev/ptmx"))
        return 0;
    if (rootfs->dev_is_bound && path_below(device->path, "/dev"))
        return find_in_bound_dev(rootfs, device, err);
    AUTO_TARGET struct target folder = TARGET(path_parent(rootfs->arena, device->path));
    if (rootfs_open_target(rootfs, &folder, LINKS_REFUSED, S_IFDIR, err) < 0)
        return error_context(err, "make the device %s", device->path);
    return make_device(rootfs, folder.fd, device, err);
}

string_list rootfs_list_devices(struct arena *arena, const struct oci_filesystem *filesystem)
{
    string_list paths = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(default_devices); i++)
        if (!config_provides(filesystem, default_devices[i].path))
            VECTOR_PUSH(arena, &paths, default_devices[i].path);
    VECTOR_FOREACH (device, &filesystem->devices)
        VECTOR_PUSH(arena, &paths, device->path);
    return paths;
}

int rootfs_make_devices(struct rootfs *rootfs, struct error *err)
{
    if (!rootfs->dev_is_bound && make_defaults(rootfs, err) < 0)
        return -1;
    VECTOR_FOREACH (device, &rootfs->request.filesystem->devices)
        if (make_listed(rootfs, device, err) < 0)
            return -1;
    return 0;
}

int rootfs_bind_console(struct rootfs *rootfs, int terminal, struct error *err)
{
    /* Any other file would become writable at /dev/console (CVE-2025-52565). */
    struct statfs holder;
    struct file_identity identity;
    if (fstatfs(terminal, &holder) < 0 || identify(terminal, &identity) < 0)
        return error_errno(err, "examine the terminal");
    if (holder.f_type != DEVPTS_SUPER_MAGIC || !S_ISCHR(identity.mode))
        return error_set(err, "the terminal is no device of /dev/pts");

    AUTO_TARGET struct target console = TARGET("/dev/console");
    if (rootfs_open_target(rootfs, &console, LINKS_REFUSED, S_IFREG, err) < 0)
        return error_context(err, "bind the terminal");
    AUTO_CLOSE int tree = mount_tree_clone(terminal, false);
    if (tree < 0)
        return error_errno(err, "bind the terminal");
    if (rootfs_attach(rootfs, tree, &console, err) < 0)
        return error_context(err, "bind the terminal to /dev/console");
    return 0;
}
