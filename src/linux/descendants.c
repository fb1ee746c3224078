#include "linux/descendants.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "linux/procfs.h"

enum {
    PROC_FILE_LIMIT = 64 * 1024 * 1024,
    DEPTH_LIMIT = 64,          /* each level holds a descriptor; the next round goes deeper */
    PAUSE_TO_DIE = 200 * 1000, /* nanoseconds */
};

int descendants_adopt(struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    /* In the /proc of another pid namespace, the same numbers are other processes. */
    const char *self = link_read(&arena, AT_FDCWD, "/proc/self");
    struct buffer children;
    if (!self || !text_equal(self, text_format(&arena, "%d", getpid())) ||
        file_read(&arena, AT_FDCWD, "/proc/thread-self/children", PROC_FILE_LIMIT, &children, err))
        return error_set(err, "child processes are found through /proc/PID/task/TID/children; "
                              "mount this pid namespace's procfs, on a kernel with "
                              "CONFIG_PROC_CHILDREN");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
        return error_errno(err, "become a subreaper");
    return 0;
}

static int skip_ended(const struct error *err)
{
    return err->code == ENOENT || err->code == ESRCH ? 0 : -1;
}

static int add_children(struct arena *arena, pid_t parent, pid_list *pids, struct error *err)
{
    const char *tasks = text_format(arena, "/proc/%d/task", parent);
    folder_entries threads;
    if (folder_list(arena, AT_FDCWD, tasks, &threads, err) < 0)
        return skip_ended(err);
    VECTOR_FOREACH (thread, &threads) {
        const char *path = text_format(arena, "%s/%s/children", tasks, thread->name);
        struct buffer text = {0};
        if (file_read(arena, AT_FDCWD, path, PROC_FILE_LIMIT, &text, err) < 0 && skip_ended(err))
            return -1;
        uint64_t pid = 0;
        for (const char *word; (word = strsep(&text.data, " "));)
            if (text_to_uint(word, INT32_MAX, &pid))
                VECTOR_PUSH(arena, pids, (pid_t)pid);
    }
    return 0;
}

int descendants_list(struct arena *arena, pid_list *pids, struct error *err)
{
    *pids = (pid_list){0};
    if (add_children(arena, getpid(), pids, err) < 0)
        return -1;
    for (size_t i = 0; i < pids->count; i++)
        if (add_children(arena, pids->items[i], pids, err) < 0)
            return -1;
    return 0;
}

static bool has_parent(struct arena *arena, pid_t pid, pid_t parent)
{
    const char *path = text_format(arena, "/proc/%d/status", pid);
    struct buffer status = file_read_or_empty(arena, AT_FDCWD, path, PROC_FILE_LIMIT);
    return proc_number(status.data, "\nPPid:") == (uint64_t)parent;
}

/*
 * Waiting for each generation to be orphaned would let a fork bomb stay ahead. A pid can be
 * reused at any time, so its pidfd is opened first and its parent is checked afterwards.
 */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT */
static void kill_tree(pid_t parent, int parent_pidfd, unsigned depth)
{
    AUTO_ARENA struct arena arena = {0};
    pid_list children = {0};
    struct error left_for_later;
    if (depth < DEPTH_LIMIT && add_children(&arena, parent, &children, &left_for_later) == 0)
        VECTOR_FOREACH (child, &children) {
            AUTO_CLOSE int pidfd = pidfd_open(*child, 0);
            if (pidfd >= 0 && has_parent(&arena, *child, parent) &&
                pidfd_send_signal(parent_pidfd, 0, NULL, 0) == 0)
                kill_tree(*child, pidfd, depth + 1);
        }
    pidfd_send_signal(parent_pidfd, SIGKILL, NULL, 0);
}

/* Kills a child and its descendants. Until we reap the child, its pid cannot be reused. */
static void kill_child(pid_t child)
{
    AUTO_CLOSE int pidfd = pidfd_open(child, 0);
    kill(child, SIGKILL);
    if (pidfd >= 0)
        kill_tree(child, pidfd, 0);
}

int descendants_end(pid_t first, struct error *err)
{
    siginfo_t ended;
    if (kill(first, SIGKILL) < 0 || waitid(P_PID, (id_t)first, &ended, WEXITED | WNOWAIT) < 0)
        return error_errno(err, "end process %d", first);

    for (;;) {
        AUTO_ARENA struct arena arena = {0};
        pid_list children = {0};
        if (add_children(&arena, getpid(), &children, err) < 0)
            return error_context(err, "end the remaining processes");
        if (children.count <= 1)
            return 0;
        /* The youngest first: one that forks and exits in a loop has no time to do so again. */
        for (size_t i = children.count; i-- > 0;)
            kill_child(children.items[i]);

        bool reaped = false;
        VECTOR_FOREACH (child, &children)
            reaped |= *child != first && waitpid(*child, NULL, WNOHANG | __WALL) > 0;
        if (!reaped)
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_TO_DIE}, NULL);
    }
}
