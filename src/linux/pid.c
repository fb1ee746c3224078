#include "linux/pid.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/file.h"

enum {
    TEXT_LIMIT = 4096,
    START_TIME_FIELD = 20, /* of proc_pid_stat(5), where the process's name is field 0 */
};

const char *boot_id(struct arena *arena, struct error *err)
{
    static char known[sizeof("01234567-89ab-cdef-0123-456789abcdef")];
    if (*known)
        return known;
    struct buffer id;
    if (file_read(arena, AT_FDCWD, "/proc/sys/kernel/random/boot_id", TEXT_LIMIT, &id, err) < 0)
        return NULL;
    snprintf(known, sizeof(known), "%s", strsep(&id.data, "\n"));
    return known;
}

const char *pid_start_stamp(struct arena *arena, pid_t pid, struct error *err)
{
    const char *path = text_format(arena, "/proc/%d/stat", pid);
    struct buffer status;
    if (file_read(arena, AT_FDCWD, path, TEXT_LIMIT, &status, err) < 0)
        return NULL;
    /* Start times count from the boot, which a state store may outlive. */
    const char *boot = boot_id(arena, err);
    if (!boot)
        return NULL;

    /* The process chooses its name, spaces and brackets included. */
    const char *name_end = strrchr(status.data, ')');
    string_list fields = text_split(arena, name_end ? name_end : "", ' ');
    if (fields.count <= START_TIME_FIELD) {
        error_set(err, "%s is malformed", path);
        return NULL;
    }
    return text_format(arena, "%s/%s", boot, fields.items[START_TIME_FIELD]);
}

bool pid_is_gone(int code)
{
    /* For a number that is now a thread's, older kernels say EINVAL and newer ones ENOENT. */
    return code == ESRCH || code == EINVAL || code == ENOENT;
}

int pid_find(pid_t pid, const char *start_stamp, int *pidfd, struct error *err)
{
    *pidfd = -1;
    /* Opened first: a process that still has the start stamp afterwards is the one that we hold. */
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0)
        return pid_is_gone(errno) ? 0 : error_errno(err, "open process %d", pid);

    AUTO_ARENA struct arena arena = {0};
    const char *found = pid_start_stamp(&arena, pid, err);
    if (!found)
        return err->code == ENOENT || err->code == ESRCH ? 0 : -1;
    if (text_equal(found, start_stamp))
        *pidfd = take_fd(&process);
    return 0;
}

bool pidfd_has_ended(int pidfd, int milliseconds)
{
    struct pollfd watch = {.fd = pidfd, .events = POLLIN};
    return pidfd < 0 || TEMP_FAILURE_RETRY(poll(&watch, 1, milliseconds)) > 0;
}

void pidfd_reap(int pidfd)
{
    siginfo_t ignored;
    if (pidfd >= 0)
        waitid(P_PIDFD, (id_t)pidfd, &ignored, WEXITED | WNOHANG);
}
