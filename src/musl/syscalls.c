/* The system calls that musl has no function for. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int close_range(unsigned first, unsigned last, int flags)
{
    return (int)syscall(SYS_close_range, first, last, flags);
}

int execveat(int folder, const char *path, char *const args[], char *const env[], int flags)
{
    return (int)syscall(SYS_execveat, folder, path, args, env, flags);
}

int fsconfig(int context, unsigned command, const char *key, const void *value, int number)
{
    return (int)syscall(SYS_fsconfig, context, command, key, value, number);
}

int fsmount(int context, unsigned flags, unsigned attributes)
{
    return (int)syscall(SYS_fsmount, context, flags, attributes);
}

int fsopen(const char *type, unsigned flags)
{
    return (int)syscall(SYS_fsopen, type, flags);
}

int fspick(int folder, const char *path, unsigned flags)
{
    return (int)syscall(SYS_fspick, folder, path, flags);
}

int mount_setattr(int folder, const char *path, unsigned flags, struct mount_attr *change,
                  size_t size)
{
    return (int)syscall(SYS_mount_setattr, folder, path, flags, change, size);
}

int move_mount(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return (int)syscall(SYS_move_mount, from_folder, from, to_folder, to, flags);
}

int open_tree(int folder, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, folder, path, flags);
}

int pidfd_getfd(int process, int fd, unsigned flags)
{
    return (int)syscall(SYS_pidfd_getfd, process, fd, flags);
}

int pidfd_open(pid_t pid, unsigned flags)
{
    return (int)syscall(SYS_pidfd_open, pid, flags);
}

int pidfd_send_signal(int process, int signal, siginfo_t *info, unsigned flags)
{
    return (int)syscall(SYS_pidfd_send_signal, process, signal, info, flags);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

int statx(int folder, const char *path, int flags, unsigned wanted, struct statx *status)
{
    return (int)syscall(SYS_statx, folder, path, flags, wanted, status);
}

int tgkill(pid_t process, pid_t thread, int signal)
{
    return (int)syscall(SYS_tgkill, process, thread, signal);
}
