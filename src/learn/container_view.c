#include "learn/container_view.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/pidfd.h>

#include "linux/namespaces.h"
#include "oci/config.h"
#include "rootfs/rootfs.h"

/* What the container writes to a tmpfs is not seen, but only that it may: the grant is the same. */
static void keep_mounts_of_files(struct arena *arena, struct oci_filesystem *filesystem)
{
    __typeof__(filesystem->mounts) kept = {0};
    VECTOR_FOREACH (mount, &filesystem->mounts) {
        struct oci_mount own = *mount;
        own.idmap = MOUNT_IDMAP_NONE;
        own.propagation.count = 0;
        if (text_matches_any(mount->type, "proc sysfs"))
            own = (struct oci_mount){.destination = mount->destination,
                                     .source = text_equal(mount->type, "proc") ? "/proc" : "/sys",
                                     .type = "bind",
                                     .bind = true,
                                     .recursive = true};
        if (!own.remount && text_matches_any(own.type, "bind tmpfs overlay"))
            VECTOR_PUSH(arena, &kept, own);
    }
    filesystem->mounts = kept;
    filesystem->propagation = 0;
}

/* Only there may an ordinary user both mount and trace the container's processes. */
static int become_able_to_mount(pid_t pid, struct error *err)
{
    if (geteuid() == 0)
        return 0;
    if (!pid)
        return namespaces_enter_own_user(err);
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0 || setns(process, CLONE_NEWUSER) < 0)
        return error_errno(err, "join the container's user namespace");
    return 0;
}

int container_view_enter(struct arena *arena, const struct bundle *bundle, pid_t pid,
                         struct container_view *view, struct error *err)
{
    struct oci_config *config = ARENA_NEW(arena, struct oci_config);
    if (oci_config_read(arena, bundle->config, config, err) < 0)
        return -1;
    keep_mounts_of_files(arena, &config->filesystem);
    *view = (struct container_view){.hosts_root = open("/", O_PATH | O_CLOEXEC),
                                    .host.home = "/proc/no-home"};
    const struct rootfs_request request = {.bundle = bundle,
                                           .filesystem = &config->filesystem,
                                           .network = ARENA_NEW(arena, struct new_network)};
    struct rootfs *rootfs = rootfs_plan(arena, &request, err);
    if (!rootfs || become_able_to_mount(pid, err) < 0 || namespaces_unshare(CLONE_NEWNS, err) < 0 ||
        rootfs_build(rootfs, err) < 0 || rootfs_enter(rootfs, err) < 0)
        return -1;
    view->root = open("/", O_PATH | O_CLOEXEC);
    return 0;
}

int container_view_switch(int root, struct error *err)
{
    return fchdir(root) < 0 || chroot(".") < 0 ? error_errno(err, "change the tracer's root") : 0;
}
