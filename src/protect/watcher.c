#include "protect/watcher.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "format/log.h"
#include "linux/pid.h"
#include "protect/git_files.h"
#include "protect/protect.h"

#define WATCHER_KILLED                                                                      \
    "ended the job: its watcher was killed, so the job may have reached a protected path, " \
    "or left something for git to run; check them"

enum {
    /* The shortest jobs are spared a process. Their paths are checked when they end. */
    START_DELAY_MS = 10,
    RETRY_MS = 2,
};

static int open_of_process(pid_t pid, const char *name, int flags, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = text_format(&arena, "/proc/%d/%s", pid, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open %s, to watch the job's protected paths", path) : fd;
}

static pid_t fork_watcher(struct child *child, const struct watched_job *job, struct error *err)
{
    const int keep[] = {job->process, job->mounts};
    const struct detachment detachment = {"sandlock-watch", keep, .keep_count = ARRAY_LENGTH(keep)};
    return child_fork(child, "the watcher of protected paths", &detachment, err);
}

static void fail(struct watcher *watcher, const struct error *failure)
{
    pidfd_send_signal(watcher->job.process, SIGKILL, NULL, 0);
    if (*watcher->failure.message)
        log_error(failure);
    else
        watcher->failure = *failure;
}

void watcher_hear(struct watcher *watcher)
{
    char line[MESSAGE_PAYLOAD_LIMIT + 1];
    struct error err = {0};
    int kind =
        message_receive(watcher->child.channel, line, sizeof(line), NULL, WATCHER_KILLED, &err);
    if (kind == WATCHER_DONE || kind == CHANNEL_CLOSED)
        close_fd(&watcher->child.channel);
    if (kind == WATCHER_DISARMED)
        log_warning("%s", line);
    if (kind < 0)
        fail(watcher, &err);
}

static void start(struct watcher *watcher)
{
    struct error err;
    watcher->due = 0;
    pid_t pid = fork_watcher(&watcher->child, &watcher->job, &err);
    if (pid == 0)
        watcher_main(&watcher->job, watcher->child.channel, -1);
    if (pid < 0)
        fail(watcher, &err);
    close_fd(&watcher->root);
    close_fd(&watcher->job.mounts);
}

int watcher_prepare(struct watcher *watcher, const struct translated *plan, pid_t pid,
                    struct error *err)
{
    const struct git_access *git = plan->git.folders.count ? &plan->git : NULL;
    if (!plan->protected_paths.count && !git)
        return 0;
    *watcher = (struct watcher){
        .job = {&plan->protected_paths, git, clock_nanoseconds(CLOCK_REALTIME_COARSE),
                pidfd_open(pid, 0), -1},
        .root = -1,
        .child.channel = -1,
    };
    if (watcher->job.process < 0)
        return error_errno(err, "open process %d", pid);
    if ((watcher->job.mounts = open_of_process(pid, "ns/mnt", O_RDONLY, err)) < 0)
        return -1;
    if (!plan->watch_from_start && !plan->git.may_commit) {
        watcher->due = clock_milliseconds() + START_DELAY_MS;
        bool is_checked = protected_paths_need_events(&plan->protected_paths);
        return is_checked && (watcher->root = open_of_process(pid, "root", O_PATH, err)) < 0 ? -1
                                                                                             : 0;
    }

    start(watcher);
    if (watcher->child.channel >= 0)
        watcher_hear(watcher); /* that it is ready */
    return *watcher->failure.message ? error_set(err, "%s", watcher->failure.message) : 0;
}

int watcher_attend(struct watcher *watcher, int *patience)
{
    int64_t left = watcher->due - clock_milliseconds();
    if (watcher->due && left <= 0)
        start(watcher);
    else if (watcher->due && (*patience < 0 || left < *patience))
        *patience = (int)left;
    return watcher->job.paths ? watcher->child.channel : -1;
}

int watcher_finish(struct watcher *watcher, struct error *err)
{
    struct watched_job *job = &watcher->job;
    if (!job->paths)
        return 0;
    struct error unwatched;
    if (watcher->root >= 0 && protected_paths_check(job->paths, watcher->root, &unwatched) < 0)
        fail(watcher, &unwatched);
    if (watcher->due && job->git && git_folders_have_changed(job->git, job->since))
        start(watcher);
    while (watcher->child.channel >= 0)
        watcher_hear(watcher);
    /* Do not wait for a watcher that uses inotify: closing that delays its exit by 10 ms. */
    if (watcher->child.pid && !protected_paths_need_events(job->paths))
        waitpid(watcher->child.pid, NULL, 0);
    close_fd(&job->process);
    close_fd(&watcher->root);
    close_fd(&job->mounts);
    job->paths = NULL;
    if (!*watcher->failure.message)
        return 0;
    *err = watcher->failure;
    return -1;
}

int watcher_start_detached(const protected_paths *paths, pid_t pid, struct error *err)
{
    if (!paths->count)
        return 0;
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0)
        return pid_is_gone(errno) ? 0 : error_errno(err, "open process %d", pid);
    struct watched_job job = {paths, .process = process, .mounts = -1};
    struct child child = {.channel = -1};
    pid_t forked = fork_watcher(&child, &job, err);
    close_fd(&child.channel);
    if (forked < 0)
        pidfd_send_signal(process, SIGKILL, NULL, 0);
    if (forked != 0)
        return forked < 0 ? -1 : 0;

    /* Until it executes the program, a rootless runtime's process is closed to us. */
    while ((job.mounts = open_of_process(pid, "ns/mnt", O_RDONLY, err)) < 0 &&
           err->code == EACCES && !pidfd_has_ended(process, RETRY_MS))
        continue;
    watcher_main(&job, -1, pidfd_getfd(process, STDERR_FILENO, 0));
}
