/* The memory behind open descriptors: memfds, pipes, sockets, terminals and inotify queues. */
#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/major.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/path.h"
#include "confine/usage/tally.h"
#include "linux/procfs.h"

enum {
    BYTES_PER_PIPE = 6 * 1024, /* its record, and the spare pages that it keeps once it is used */
    USUAL_PIPE = 64 * 1024,
    LARGEST_PIPE = 1024 * 1024,
    BYTES_PER_TERMINAL = 32 * 1024,
    PTMX_MINOR = 2,
    PIDFD_OF_THREAD = O_EXCL,
};

struct scan {
    struct tally *tally;
    struct map seen;    /* pipes and sockets, by device and inode */
    const char *folder; /* in /proc, of the task whose descriptors these are */
    int pidfd;          /* of that task, once it was needed */
};

static pid_t task_of(const char *folder)
{
    return (pid_t)strtol(path_name(folder), NULL, 10);
}

/* Returns -1 with errno set. A stock runtime's seccomp filter denies this to the init too. */
static int copy_descriptor(struct scan *scan, const char *number)
{
    if (scan->pidfd < 0)
        scan->pidfd =
            pidfd_open(task_of(scan->folder), strstr(scan->folder, "/task/") ? PIDFD_OF_THREAD : 0);
    return scan->pidfd < 0 ? -1 : pidfd_getfd(scan->pidfd, (int)strtol(number, NULL, 10), 0);
}

static bool is_new(struct scan *scan, const struct statx *file)
{
    struct arena *arena = scan->tally->arena;
    const char *key =
        text_format(arena, "%x:%x:%llx", file->stx_dev_major, file->stx_dev_minor, file->stx_ino);
    return map_add(arena, &scan->seen, key);
}

/* An upper bound on a pipe's buffers: each unread byte can take a page of its own. */
static uint64_t measure_pipe(struct scan *scan, const char *number)
{
    if (scan->tally->precision == USAGE_AT_MOST)
        return LARGEST_PIPE;
    AUTO_CLOSE int pipe = copy_descriptor(scan, number);
    int unread = 0, capacity = pipe < 0 ? -1 : fcntl(pipe, F_GETPIPE_SZ);
    if (capacity < 0 || ioctl(pipe, FIONREAD, &unread) < 0)
        return USUAL_PIPE;
    return MIN((uint64_t)capacity, (uint64_t)unread * (uint64_t)getpagesize());
}

/* For one that sock_diag does not list, such as a connection that has ended with data unread. */
static uint64_t measure_socket(struct scan *scan, const char *number)
{
    uint32_t meminfo[SK_MEMINFO_VARS] = {0};
    AUTO_CLOSE int socket = copy_descriptor(scan, number);
    getsockopt(socket, SOL_SOCKET, SO_MEMINFO, meminfo, &(socklen_t){sizeof(meminfo)});
    return socket_bytes(meminfo);
}

static int add_socket(struct scan *scan, const char *number, uint64_t inode)
{
    struct tally *tally = scan->tally;
    const struct object *listed = objects_find(&tally->sockets, inode);
    if (!listed || !tally->meter->owns_network)
        tally->other += listed ? listed->bytes : measure_socket(scan, number);
    if (listed && !objects_find(&tally->carriers, inode))
        return 0;

    AUTO_ARENA struct arena arena = {0};
    const char *details =
        read_proc(&arena, scan->folder, text_format(&arena, "fdinfo/%s", number), tally->err);
    if (!details)
        return -1;
    uint64_t in_transit = proc_number(details, "\nscm_fds:");
    tally->other += in_transit * USUAL_PIPE;
    tally->hides_descriptors |= in_transit > 0;
    return 0;
}

static void add_nameless(struct scan *scan, const char *number, const char *link,
                         const struct statx *file)
{
    AUTO_ARENA struct arena arena = {0};
    struct tally *tally = scan->tally;
    const char *target = link_read(&arena, AT_FDCWD, link) ?: "";
    if (text_after(target, "/memfd:"))
        VECTOR_PUSH(tally->arena, &tally->memfds,
                    (struct object){file->stx_ino, file->stx_blocks * S_BLKSIZE});
    AUTO_CLOSE int queue =
        text_equal(target, "anon_inode:inotify") ? copy_descriptor(scan, number) : -1;
    int unread = 0;
    /* The kernel's record of an event is about twice what a reader gets. */
    if (queue >= 0 && ioctl(queue, FIONREAD, &unread) == 0)
        tally->other += 2 * (uint64_t)unread;
}

/* `link` leads to the file of the task's descriptor `number`. */
static int add_descriptor(struct scan *scan, const char *number, const char *link)
{
    struct statx file;
    /* Asking a file system's server could take for ever. */
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) < 0)
        return errno == EPERM || errno == ENOSYS ? error_errno(scan->tally->err, "statx %s", link)
                                                 : 0;
    mode_t type = file.stx_mode & S_IFMT;
    if (type == S_IFSOCK && is_new(scan, &file))
        return add_socket(scan, number, file.stx_ino);
    if (type == S_IFIFO && is_new(scan, &file))
        scan->tally->other += BYTES_PER_PIPE + measure_pipe(scan, number);
    else if (type == S_IFCHR && file.stx_rdev_major == TTYAUX_MAJOR &&
             file.stx_rdev_minor == PTMX_MINOR)
        scan->tally->other += BYTES_PER_TERMINAL;
    else if (type == 0 || (type == S_IFREG && file.stx_nlink == 0))
        add_nameless(scan, number, link, &file);
    return 0;
}

/* Estimates from FDSize, which is all that /proc shows of a task that we may not inspect. */
static int add_unseen(struct scan *scan)
{
    struct tally *tally = scan->tally;
    const char *status = read_proc(tally->arena, scan->folder, "status", tally->err);
    if (!status)
        return -1;
    uint64_t room = proc_number(status, "\nFDSize:");
    tally->other += room * BYTES_PER_PIPE;
    tally->hides_descriptors |= room > 0;
    return 0;
}

/* /proc/PID/fd of a non-dumpable task is root's, so use fdinfo and pidfd_getfd (CAP_SYS_PTRACE). */
static int add_by_copies(struct scan *scan)
{
    AUTO_ARENA struct arena arena = {0};
    struct error *err = scan->tally->err;
    folder_entries entries;
    if (folder_list(&arena, AT_FDCWD, path_join(&arena, scan->folder, "fdinfo"), &entries, err) < 0)
        return err->code == EACCES ? add_unseen(scan) : skip_absent(err);
    VECTOR_FOREACH (entry, &entries) {
        AUTO_CLOSE int copy = copy_descriptor(scan, entry->name);
        if (copy < 0 && errno != EBADF)
            return add_unseen(scan);
        if (copy >= 0 && add_descriptor(scan, entry->name, path_of_descriptor(&arena, copy)) < 0)
            return -1;
    }
    return 0;
}

static int add_table(struct scan *scan, const char *task)
{
    AUTO_ARENA struct arena arena = {0};
    struct error *err = scan->tally->err;
    close_fd(&scan->pidfd);
    scan->folder = task;
    const char *folder = path_join(&arena, task, "fd");
    folder_entries entries;
    if (folder_list(&arena, AT_FDCWD, folder, &entries, err) < 0)
        return err->code == EACCES ? add_by_copies(scan) : skip_absent(err);
    VECTOR_FOREACH (entry, &entries)
        if (add_descriptor(scan, entry->name, path_join(&arena, folder, entry->name)) < 0)
            return -1;
    return 0;
}

static bool have_other_tables(const char *task, const char *other)
{
    return syscall(SYS_kcmp, task_of(task), task_of(other), KCMP_FILES, 0, 0) > 0;
}

/* A thread can have descriptors that the others lack. */
static int add_process(struct scan *scan, const struct process *process)
{
    struct tally *tally = scan->tally;
    if (add_table(scan, process->folder) < 0)
        return -1;
    string_list threads = {0};
    const char *folder = text_format(tally->arena, "/proc/%d/task", task_of(process->folder));
    if (list_tasks(tally->arena, folder, &threads, tally->err) < 0)
        return skip_absent(tally->err);
    VECTOR_FOREACH (thread, &threads)
        if (threads.count > 1 && have_other_tables(*thread, process->folder) &&
            have_other_tables(*thread, scan->folder) && add_table(scan, *thread) < 0)
            return -1;
    return 0;
}

int tally_descriptors(struct tally *tally)
{
    struct scan scan = {.tally = tally, .pidfd = -1};
    int result = 0;
    for (size_t i = 0; i < tally->processes.count && result == 0; i++)
        result = add_process(&scan, &tally->processes.items[i]);
    close_fd(&scan.pidfd);
    tally->files += objects_settle(&tally->memfds);
    return result;
}
