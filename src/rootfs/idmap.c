/* Idmapped mounts. The caller needs CAP_SYS_ADMIN over the file system. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "linux/channel.h"
#include "linux/namespaces.h"
#include "linux/procfs.h"
#include "rootfs/internal.h"

static int open_namespace_of(pid_t pid, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    int fd = open(text_format(&arena, "/proc/%d/ns/user", pid), O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open the user namespace of process %d", pid) : fd;
}

static int map_and_open(const struct oci_mount *mount, pid_t pid, struct error *err)
{
    const struct oci_namespaces maps = {.uids = mount->uids, .gids = mount->gids};
    AUTO_CLOSE int procfs = procfs_open(err);
    if (procfs < 0 || namespaces_map_ids(&maps, procfs, pid, err) < 0)
        return -1;
    return open_namespace_of(pid, err);
}

/* The kernel takes mappings only as a user namespace, and only a process can make one. */
static int make_namespace(const struct oci_mount *mount, struct error *err)
{
    struct child child = {0};
    AUTO_CLOSE int child_end = -1;
    if (channel_open(&child.channel, &child_end, err) < 0)
        return -1;
    child.pid = namespaces_fork(CLONE_NEWUSER, -1, err);
    if (child.pid <= 0)
        close_fd(&child.channel);
    if (child.pid < 0)
        return -1;
    if (child.pid == 0)
        _exit(channel_await_close(child_end, "", err) < 0);

    int namespace = map_and_open(mount, child.pid, err);
    child_finish(&child);
    return namespace;
}

int idmap_apply(int tree, const struct oci_mount *mount, pid_t pid, struct error *err)
{
    AUTO_CLOSE int namespace =
        mount->uids.count ? make_namespace(mount, err) : open_namespace_of(pid, err);
    if (namespace < 0)
        return error_context(err, "map its ids");

    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t) namespace};
    unsigned flags = AT_EMPTY_PATH | (mount->idmap == MOUNT_IDMAP_RECURSIVE ? AT_RECURSIVE : 0);
    if (mount_setattr(tree, "", flags, &change, sizeof(change)) == 0)
        return 0;
    error_errno(err, "map its ids");
    return error_advise(err, errno == EINVAL
                                 ? "its file system has no idmapped mounts on this kernel"
                                 : "only the host's root can make an idmapped mount");
}
