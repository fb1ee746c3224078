#include "rootfs/rootfs.h"

#include "rootfs/internal.h"

struct rootfs *rootfs_plan(struct arena *arena, const struct rootfs_request *request,
                           struct error *err)
{
    struct rootfs *rootfs = ARENA_NEW(arena, struct rootfs);
    *rootfs = (struct rootfs){
        .arena = arena,
        .request = *request,
        .folder = request->bundle->folder,
        .root = -1,
        .host = -1,
        .files = -1,
        .launcher_end = -1,
        .container_end = -1,
    };
    return rootfs_plan_sources(rootfs, err) < 0 ? NULL : rootfs;
}

/* pivot_root wants a mount. Hooks expect it at root.path, with the others beneath it. */
static int bind_root(struct rootfs *rootfs, struct error *err)
{
    AUTO_CLOSE int folder = rootfs_open_source(rootfs, ROOT_SOURCE, err);
    if (folder < 0)
        return error_context(err, "root.path");

    const char *path = rootfs->request.filesystem->root;
    rootfs->root = mount_tree_clone(folder, true);
    if (rootfs->root < 0 || identify(rootfs->root, &rootfs->root_identity) < 0 ||
        mount_tree_attach(rootfs->root, folder) < 0 ||
        (rootfs->request.in_launchers_mounts &&
         mount_tree_propagate(rootfs->root, MS_SLAVE | MS_REC) < 0))
        return error_errno(err, "bind the root %s", path);
    if (!S_ISDIR(rootfs->root_identity.mode))
        return error_set(err, "root.path: %s is not a folder", path);
    rootfs->root_path_mount = rootfs->root_identity.mount_id;
    /* A root that is held in memory has no path, so hooks and an overlay's layers start here. */
    const struct bundle *bundle = rootfs->request.bundle;
    if ((bundle->files.count || json_get(bundle->config, "hooks")) && fchdir(rootfs->root) < 0)
        return error_errno(err, "enter the root %s", path);
    return 0;
}

int rootfs_build(struct rootfs *rootfs, struct error *err)
{
    mode_t mask = umask(0);
    bool failed = rootfs_open_sources(rootfs, err) < 0 || bind_root(rootfs, err) < 0 ||
                  rootfs_mount_all(rootfs, err) < 0 || rootfs_make_devices(rootfs, err) < 0;
    umask(mask);
    rootfs_close_sources(rootfs);
    return failed ? -1 : 0;
}

/* Makes the superblock of the bundle's files read-only, so that no bind of one is writable. */
static int make_files_read_only(struct rootfs *rootfs, struct error *err)
{
    AUTO_CLOSE int files = take_fd(&rootfs->files);
    const string_list read_only = {.items = (const char *[]){"ro"}, .count = 1};
    if (files >= 0 && mount_tree_reconfigure(rootfs->arena, files, &read_only, err) < 0)
        return error_context(err, "make the bundle's files read-only");
    return 0;
}

static int make_filled_read_only(struct rootfs *rootfs, struct error *err)
{
    VECTOR_FOREACH (later, &rootfs->read_only_later) {
        AUTO_CLOSE int tree = take_fd(later);
        if (mount_tree_change(tree, MOUNT_READ_ONLY, false) < 0)
            return error_errno(err, "make a tmpfs read-only");
    }
    return 0;
}

static int finish_root(struct rootfs *rootfs, struct error *err)
{
    const struct oci_filesystem *filesystem = rootfs->request.filesystem;
    AUTO_CLOSE int root = take_fd(&rootfs->root);
    if (filesystem->readonly && mount_tree_change(root, MOUNT_READ_ONLY, false) < 0)
        return error_errno(err, "make the root read-only");
    if (filesystem->propagation && mount_tree_propagate(root, filesystem->propagation) < 0)
        return error_errno(err, "set the root's propagation");
    return 0;
}

/*
 * The kernel refuses to rename or remove a mount point only for callers in whose namespace it is
 * one, and an inner sandbox unmounts its old root. So the root is covered by a copy of itself. Each
 * inner namespace inherits the mounts beneath, which no path reaches and so nobody can unmount.
 */
static int enter_copy_of_root(struct error *err)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int copy = mount_tree_clone(root, true);
    if (copy < 0 || mount_tree_attach(copy, root) < 0 || fchdir(copy) < 0 || chroot(".") < 0)
        return error_errno(err, "cover the root with a copy of itself");
    return 0;
}

int rootfs_seal(struct rootfs *rootfs, struct error *err)
{
    /* In this order, since masks are clones of /dev/null, with its flags. */
    if (make_files_read_only(rootfs, err) < 0 || make_filled_read_only(rootfs, err) < 0 ||
        rootfs_protect_paths(rootfs, err) < 0)
        return -1;
    if (finish_root(rootfs, err) < 0) /* after those: an unbindable root cannot be cloned */
        return -1;
    return rootfs->request.nests ? enter_copy_of_root(err) : 0;
}
