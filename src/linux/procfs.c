#include "linux/procfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

enum {
    PROCFS_ROOT_INODE = 1
};

int procfs_open(struct error *err)
{
    AUTO_CLOSE int procfs = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statfs filesystem;
    struct stat status;
    if (procfs < 0 || fstatfs(procfs, &filesystem) < 0 || fstat(procfs, &status) < 0)
        return error_errno(err, "open /proc");
    if (filesystem.f_type != PROC_SUPER_MAGIC || status.st_ino != PROCFS_ROOT_INODE)
        return error_set(err, "/proc is not the kernel's; mount a file system of type proc there");
    return take_fd(&procfs);
}

/* The way to the file crosses no mount and follows no magic link. */
int procfs_write(int procfs, const char *path, const char *value, struct error *err)
{
    struct open_how how = {
        .flags = O_WRONLY | O_CLOEXEC,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS,
    };
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, procfs, path, &how, sizeof(how));
    if (fd < 0 && errno == EXDEV)
        return error_set(err, "open /proc/%s: another mount covers it; unmount that", path);
    if (fd < 0)
        return error_errno(err, "open /proc/%s", path);
    if (write(fd, value, strlen(value)) < 0)
        return error_errno(err, "write /proc/%s", path);
    return 0;
}

uint64_t proc_number(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}
