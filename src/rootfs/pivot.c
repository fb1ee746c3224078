/* Makes a mount the root and working folder of a process. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/mountinfo.h"
#include "rootfs/internal.h"
#include "rootfs/rootfs.h"

static bool is_covered(int root)
{
    AUTO_CLOSE int top = open("/..", O_PATH | O_CLOEXEC);
    struct file_identity ours;
    struct file_identity topmost;
    return top < 0 || identify(root, &ours) < 0 || identify(top, &topmost) < 0 ||
           ours.mount_id != topmost.mount_id;
}

/* Detaches all other mounts, none of which may propagate to the host. */
static int pivot_into(int root, struct error *err)
{
    if (fchdir(root) < 0)
        return error_errno(err, "enter the root");
    /* The old root lands on top of the new one, so it needs no folder there. */
    if (syscall(SYS_pivot_root, ".", ".") < 0) {
        error_errno(err, "change the root");
        if (errno == EINVAL)
            error_word(REASON_CANNOT_PIVOT, err);
        return -1;
    }
    /* One call takes only the topmost mount, and "/.." would lead to any that was left. */
    do {
        if (umount2(".", MNT_DETACH) < 0)
            return error_errno(err, "detach the host's root");
    } while (is_covered(root));
    return 0;
}

static bool shows_kernel_files(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 &&
           (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

/* While a whole proc or sysfs is in the namespace, a user namespace may mount an unmasked one. */
static int remove_kernel_files(const mount_table *table, struct error *err)
{
    VECTOR_FOREACH (entry, table) {
        if (!text_equal(entry->type, "proc") && !text_equal(entry->type, "sysfs"))
            continue;
        if (!shows_kernel_files(entry->point) || umount2(entry->point, MNT_DETACH) == 0)
            continue;
        /* One that is locked to its parent can only be covered. */
        if (mount("/dev/null", entry->point, NULL, MS_BIND, NULL) < 0 &&
            mount("tmpfs", entry->point, "tmpfs", MS_RDONLY, NULL) < 0)
            return error_errno(err, "hide the host's %s", entry->point);
    }
    return 0;
}

/* For a host that runs from its initramfs. The host's mounts stay, covered by the new root. */
static int pivot_by_moving(struct arena *arena, int root, struct error *err)
{
    mount_table table;
    if (mountinfo_read(arena, &table, err) < 0)
        return -1;
    if (fchdir(root) < 0 || move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "move the root");
    /* Until the chroot, paths still start beneath the new root, and no longer lead into it. */
    if (remove_kernel_files(&table, err) < 0)
        return -1;
    if (chroot(".") < 0)
        return error_errno(err, "change the root");
    return 0;
}

int rootfs_enter(struct rootfs *rootfs, struct error *err)
{
    if (rootfs->request.in_launchers_mounts)
        return fchdir(rootfs->root) < 0 || chroot(".") < 0 ? error_errno(err, "change the root")
                                                           : 0;
    if (rootfs->request.no_pivot)
        return pivot_by_moving(rootfs->arena, rootfs->root, err);
    return pivot_into(rootfs->root, err);
}

uint64_t rootfs_mount_id(const char *path)
{
    AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);
    struct file_identity identity;
    return folder < 0 || identify(folder, &identity) < 0 ? 0 : identity.mount_id;
}

void rootfs_detach(const char *path, uint64_t earlier_mount)
{
    if (earlier_mount && rootfs_mount_id(path) != earlier_mount)
        umount2(path, MNT_DETACH);
}
