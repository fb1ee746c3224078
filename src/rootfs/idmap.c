#include "rootfs/idmap.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "linux/namespaces.h"
#include "linux/procfs.h"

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
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    AUTO_CLOSE int held = ends[0];
    AUTO_CLOSE int holding = ends[1];
    pid_t pid = namespaces_fork(CLONE_NEWUSER, -1, err);
    if (pid < 0)
        return -1;
    if (pid == 0) {
        close_fd(&holding);
        _exit((int)read(held, &(char){0}, 1));
    }

    int namespace = map_and_open(mount, pid, err);
    close_fd(&holding);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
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
