/*
 * What the source takes from glibc, and musl lacks or defines otherwise. A build with musl includes
 * this before every file; a build with glibc uses nothing in this folder.
 */
#pragma once
#ifndef __ASSEMBLER__

/* musl has no struct statx, or one without the mount's id, so the kernel's takes its place. */
#define statx musl_statx
#define statx_timestamp musl_statx_timestamp
#include <sys/stat.h>
#undef statx
#undef statx_timestamp

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/ttydefaults.h>

#include <linux/close_range.h>
#include <linux/mman.h>
#include <linux/mount.h>
#include <linux/stat.h>

/* These go into seccomp filters and to other programs, so they must be Linux's own values. */
#undef O_ACCMODE /* musl's has O_PATH in it */
#define O_ACCMODE 3
#undef SIGRTMIN /* as engines and systemd count; musl keeps 34 for itself */
#define SIGRTMIN 34
#undef HOST_NAME_MAX
#define HOST_NAME_MAX 64
#undef SOMAXCONN
#define SOMAXCONN 4096
#undef CPU_SETSIZE
#define CPU_SETSIZE (8 * (int)sizeof(cpu_set_t))

#define ACCESSPERMS 0777
#define ALLPERMS 07777
#define S_BLKSIZE 512
#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#define RENAME_EXCHANGE 2
#endif

#define W_EXITCODE(status, signal) ((status) << 8 | (signal))
#define W_STOPCODE(signal) W_EXITCODE(signal, 0x7f)

#define TEMP_FAILURE_RETRY(call)                                  \
    ({                                                            \
        long retried_result;                                      \
        while ((retried_result = (call)) == -1 && errno == EINTR) \
            continue;                                             \
        retried_result;                                           \
    })

#undef dirent64
#define dirent64 dirent
#undef getdents64
#define getdents64(folder, buffer, size) getdents(folder, (struct dirent *)(buffer), size)

/* musl's getopt stops at a lone "-", even when it is asked to return operands as 1. */
static inline int getopt_past_dash(int argc, char *const argv[], const char *letters,
                                   const struct option *names, int *index)
{
    int next = optind ?: 1;
    int found = getopt_long(argc, argv, letters, names, index);
    if (found != -1 || *letters != '-' || next >= argc || strcmp(argv[next], "-") != 0)
        return found;
    optarg = argv[optind++];
    return 1;
}
#define getopt_long getopt_past_dash

/* musl's allocator has no settings. */
#define mallopt(setting, value) ((void)0)

int close_range(unsigned first, unsigned last, int flags);
int execveat(int folder, const char *path, char *const args[], char *const env[], int flags);
int fsconfig(int context, unsigned command, const char *key, const void *value, int number);
int fsmount(int context, unsigned flags, unsigned attributes);
int fsopen(const char *type, unsigned flags);
int fspick(int folder, const char *path, unsigned flags);
int mount_setattr(int folder, const char *path, unsigned flags, struct mount_attr *change,
                  size_t size);
int move_mount(int from_folder, const char *from, int to_folder, const char *to, unsigned flags);
int open_tree(int folder, const char *path, unsigned flags);
int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags);
int statx(int folder, const char *path, int flags, unsigned wanted, struct statx *status);
int tgkill(pid_t process, pid_t thread, int signal);

uint32_t arc4random(void);
void closefrom(int first);
int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first);
const char *sigabbrev_np(int signal);
const char *sigdescr_np(int signal);

#endif
