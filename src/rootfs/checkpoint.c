/* What CRIU needs of a container's root. */
#include <fcntl.h>

#include "base/path.h"
#include "cgroup/host.h"
#include "rootfs/internal.h"
#include "rootfs/rootfs.h"

static void add_cgroups(struct arena *arena, host_binds *binds, const char *top,
                        const struct cgroup *cgroup)
{
    cgroup_folders folders = cgroup_list_folders(cgroup);
    VECTOR_FOREACH (folder, &folders)
        VECTOR_PUSH(arena, binds,
                    (struct host_bind){path_join(arena, top, path_name(folder->hierarchy)),
                                       path_join(arena, folder->hierarchy, folder->path)});
}

host_binds rootfs_list_host_binds(struct arena *arena, const struct oci_filesystem *filesystem,
                                  const struct cgroup *cgroup)
{
    host_binds binds = {0};
    VECTOR_FOREACH (mount, &filesystem->mounts) {
        if (mount->bind && !mount->remount)
            VECTOR_PUSH(arena, &binds, (struct host_bind){mount->destination, mount->source});
        else if (text_equal(mount->type ?: "", "cgroup") && !cgroup_host_is_unified())
            add_cgroups(arena, &binds, mount->destination, cgroup);
    }
    string_list devices = rootfs_list_devices(arena, filesystem);
    VECTOR_FOREACH (device, &devices)
        VECTOR_PUSH(arena, &binds, (struct host_bind){*device, *device});
    return binds;
}

const char *rootfs_staged_bind(struct arena *arena, size_t index)
{
    return text_format(arena, RESTORE_STAGE "/%zu", index);
}

static int stage(const char *source, const char *staged, unsigned long flags, struct error *err)
{
    struct stat status;
    if (stat(source, &status) < 0) /* A container's device need not be on the host. */
        return errno == ENOENT ? 0 : error_errno(err, "bind %s", source);
    if ((S_ISDIR(status.st_mode) ? mkdir(staged, 0) : mknod(staged, S_IFREG, 0)) < 0 ||
        mount(source, staged, NULL, MS_BIND | flags, NULL) < 0)
        return error_errno(err, "bind %s", source);
    return 0;
}

/* The image may be new to this host, and only a whole build tells where each mount point lies. */
int rootfs_prepare_restore(struct rootfs *rootfs, const host_binds *binds, struct error *err)
{
    struct arena *arena = rootfs->arena;
    const char *root = path_absolute(arena, rootfs->folder, rootfs->request.filesystem->root);
    /* Before the build, which would otherwise keep shared volumes as peers of the host's. */
    if (mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0)
        return error_errno(err, "stop the container's mounts from propagating to the host");
    uint64_t below = rootfs_mount_id(root);
    close_fd(&rootfs->container_end); /* with the launcher's privileges, it needs no help */
    if (rootfs_build(rootfs, err) < 0)
        return -1;
    rootfs_detach(root, below);

    if (chdir("/") < 0 || mount("tmpfs", RESTORE_STAGE, "tmpfs", 0, "mode=755") < 0)
        return error_errno(err, "mount on " RESTORE_STAGE);
    for (size_t i = 0; i < binds->count; i++)
        if (stage(path_absolute(arena, rootfs->folder, binds->items[i].source),
                  rootfs_staged_bind(arena, i), 0, err) < 0)
            return -1;
    if (stage(root, RESTORE_STAGED_ROOT, MS_REC, err) < 0)
        return -1;
    /* CRIU 3.17 leaves the root with the flags that it finds. */
    AUTO_CLOSE int bound = open(RESTORE_STAGED_ROOT, O_PATH | O_CLOEXEC);
    if (rootfs->request.filesystem->readonly &&
        mount_tree_change(bound, MOUNT_READ_ONLY, false) < 0)
        return error_errno(err, "make the root read-only");
    return 0;
}
