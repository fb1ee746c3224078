#include "protect/watcher.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "format/log.h"
#include "linux/descriptors.h"
#include "linux/pid.h"
#include "linux/procfs.h"
#include "protect/disarm.h"
#include "protect/git_files.h"
#include "protect/protect.h"

enum {
    /* The shortest jobs are spared a process. Their paths are checked when they end. */
    START_DELAY_MS = 10,
    /* A job that is busy in a watched folder would otherwise wake us for each call. */
    WAKE_LIMIT = 64,
    WAKE_PERIOD_MS = 20,
    REST_US = 1000,
    RETRY_MS = 2,
};

enum message_kind {
    MESSAGE_READY,
    MESSAGE_DISARMED,
    MESSAGE_FAILED,
    MESSAGE_DONE,
};

struct message {
    enum message_kind kind;
    struct error text;
};

/* What the watcher's own process has. */
struct watch {
    struct watcher watcher;
    struct arena arena;
    int host_root, host_mounts, procfs;
    int stream; /* the standard error of a container */
};

static void tell(const struct watch *watch, enum message_kind kind, const char *text)
{
    AUTO_ARENA struct arena arena = {0};
    struct message message = {.kind = kind};
    error_set(&message.text, "%s", text);
    if (watch->watcher.channel >= 0)
        send(watch->watcher.channel, &message, sizeof(message), MSG_NOSIGNAL);
    else if (kind == MESSAGE_FAILED && poll(&(struct pollfd){watch->stream, POLLOUT, 0}, 1, 0) > 0)
        dprintf(watch->stream, PACKAGE_NAME ": %s\n", text_printable(&arena, text));
}

static int open_job(struct watcher *watcher, pid_t pid, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    watcher->mounts = open(text_format(&arena, "/proc/%d/ns/mnt", pid), O_RDONLY | O_CLOEXEC);
    return watcher->mounts < 0 ? error_errno(err, "open the job's mounts, to watch them") : 0;
}

static int open_root(struct watcher *watcher, pid_t pid, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    watcher->root = open(text_format(&arena, "/proc/%d/root", pid), O_PATH | O_CLOEXEC);
    return watcher->root < 0 ? error_errno(err, "open the job's root, to watch it") : 0;
}

static void close_job(struct watcher *watcher)
{
    close_fd(&watcher->process);
    close_fd(&watcher->root);
    close_fd(&watcher->mounts);
}

/* The launcher's namespace holds a workdir's overlay, and must outlast the launcher. */
static int enter_job(struct watch *watch, struct error *err)
{
    watch->procfs = procfs_open(err);
    if (watch->procfs < 0)
        return -1;
    watch->host_root = open("/", O_PATH | O_CLOEXEC);
    watch->host_mounts = openat(watch->procfs, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int owner = geteuid() ? ioctl(watch->watcher.mounts, NS_GET_USERNS) : -1;
    if (watch->host_root < 0 || watch->host_mounts < 0 ||
        (geteuid() && setns(owner, CLONE_NEWUSER) < 0) ||
        setns(watch->watcher.mounts, CLONE_NEWNS) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(err, "enter the job's mounts, to watch them");
    umask(0);
    watch->watcher.root = open("/", O_PATH | O_CLOEXEC);
    return watch->watcher.root < 0 ? error_errno(err, "open the job's root, to watch it") : 0;
}

/* Returns once the job has ended, or has to be. */
static int keep_protecting(const struct watch *watch, struct protector *protector, int patience,
                           struct error *err)
{
    int64_t period_end = 0;
    for (unsigned wakes = 0;; wakes++) {
        struct pollfd sources[] = {{watch->watcher.process, POLLIN, 0},
                                   protector_source(protector)};
        if (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), patience)) < 0)
            return error_errno(err, "watch the job's protected paths");
        if (sources[0].revents)
            return 0;
        if (protector_step(protector, &patience, err) < 0)
            return -1;

        if (clock_milliseconds() >= period_end) {
            period_end = clock_milliseconds() + WAKE_PERIOD_MS;
            wakes = 0;
        } else if (wakes > WAKE_LIMIT && patience) {
            usleep(REST_US);
        }
    }
}

static void end_job(const struct watch *watch, const struct error *why)
{
    /* First, as an engine may stop reading once its container has ended. */
    tell(watch, MESSAGE_FAILED, why->message);
    pidfd_send_signal(watch->watcher.process, SIGKILL, NULL, 0);
    pidfd_has_ended(watch->watcher.process, -1);
}

static void disarm(const struct watch *watch, struct disarmer *disarmer)
{
    string_list done = {0};
    struct error err = {0};
    int result = disarmer_finish(disarmer, &done, &err);
    VECTOR_FOREACH (line, &done)
        tell(watch, MESSAGE_DISARMED, *line);
    if (result < 0)
        tell(watch, MESSAGE_FAILED, err.message);
}

static void serve(struct watch *watch)
{
    const struct watcher *watcher = &watch->watcher;
    struct error err = {0};
    if (enter_job(watch, &err) < 0) {
        end_job(watch, &err);
        return;
    }
    struct disarmer *disarmer =
        watcher->git ? disarmer_begin(&watch->arena, watcher->git, watch->host_root, watcher->since)
                     : NULL;
    struct protector *protector = protector_new(&watch->arena, watcher->paths, watcher->root,
                                                watch->host_root, watch->procfs);
    int patience = -1;
    bool failed = protector_step(protector, &patience, &err) < 0;
    if (!failed)
        tell(watch, MESSAGE_READY, "");
    if (failed || (failed = keep_protecting(watch, protector, patience, &err) < 0))
        end_job(watch, &err);
    if (protector_finish(protector, &err) < 0 && !failed)
        tell(watch, MESSAGE_FAILED, err.message);
    if (disarmer)
        disarm(watch, disarmer);
}

/* Whoever reads the launcher's output waits for its end, so none of that stays open here. */
static void detach(const struct watch *watch)
{
    const struct watcher *watcher = &watch->watcher;
    const int keep[] = {watcher->process, watcher->mounts, watcher->channel, watch->stream};
    struct error ignored;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "sandlock-watch", 0, 0, 0);
    if (descriptors_sweep(0, keep, ARRAY_LENGTH(keep), &ignored) == 0)
        close_range(STDIN_FILENO, STDERR_FILENO, 0);
}

_Noreturn static void leave(struct watch *watch)
{
    close_job(&watch->watcher);
    close_fd(&watch->host_root);
    close_fd(&watch->host_mounts);
    close_fd(&watch->stream);
    tell(watch, MESSAGE_DONE, "");
    _exit(0);
}

static void fail(struct watcher *watcher, const struct error *failure)
{
    pidfd_send_signal(watcher->process, SIGKILL, NULL, 0);
    if (*watcher->failure.message)
        log_error(failure);
    else
        watcher->failure = *failure;
}

void watcher_hear(struct watcher *watcher)
{
    struct message message;
    if (TEMP_FAILURE_RETRY(recv(watcher->channel, &message, sizeof(message), 0)) !=
        sizeof(message)) {
        error_set(&message.text,
                  "ended the job: its watcher was killed, so the job may have reached "
                  "a protected path, or left something for git to run; check them");
        message.kind = MESSAGE_FAILED;
        close_fd(&watcher->channel);
    }
    if (message.kind == MESSAGE_DONE)
        close_fd(&watcher->channel);
    else if (message.kind == MESSAGE_DISARMED)
        log_warning("%s", message.text.message);
    else if (message.kind == MESSAGE_FAILED)
        fail(watcher, &message.text);
}

static void start(struct watcher *watcher)
{
    int ends[2] = {-1, -1};
    watcher->due = 0;
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child == 0) {
        struct watch watch = {*watcher, .host_root = -1, .host_mounts = -1, .stream = -1};
        watch.watcher.channel = ends[1];
        watch.watcher.root = -1;
        detach(&watch);
        serve(&watch);
        leave(&watch);
    }
    close_fd(&ends[1]);
    close_fd(&watcher->root);
    close_fd(&watcher->mounts);
    watcher->channel = ends[0];
    watcher->child = child;
    if (child < 0) {
        struct error err;
        error_errno(&err, "start the job's watcher");
        close_fd(&watcher->channel);
        fail(watcher, &err);
    }
}

int watcher_prepare(struct watcher *watcher, const struct translated *plan, pid_t pid,
                    struct error *err)
{
    const struct git_access *git = plan->git.folders.count ? &plan->git : NULL;
    if (!plan->protected_paths.count && !git)
        return 0;
    *watcher =
        (struct watcher){&plan->protected_paths, git, pidfd_open(pid, 0), -1, -1, .channel = -1};
    if (watcher->process < 0)
        return error_errno(err, "open process %d", pid);
    if (open_job(watcher, pid, err) < 0)
        return -1;
    watcher->since = clock_nanoseconds(CLOCK_REALTIME_COARSE);
    if (!plan->watch_from_start && !plan->git.may_commit) {
        watcher->due = clock_milliseconds() + START_DELAY_MS;
        return protected_paths_need_events(watcher->paths) ? open_root(watcher, pid, err) : 0;
    }

    start(watcher);
    if (watcher->channel >= 0)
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
    return watcher->paths ? watcher->channel : -1;
}

int watcher_finish(struct watcher *watcher, struct error *err)
{
    if (!watcher->paths)
        return 0;
    struct error unwatched;
    if (watcher->root >= 0 && protected_paths_check(watcher->paths, watcher->root, &unwatched) < 0)
        fail(watcher, &unwatched);
    if (watcher->due && watcher->git && git_folders_have_changed(watcher->git, watcher->since))
        start(watcher);
    while (watcher->channel >= 0)
        watcher_hear(watcher);
    /* Closing an inotify descriptor takes the kernel some 10 ms, which the caller is spared. */
    if (watcher->child > 0 && !protected_paths_need_events(watcher->paths))
        waitpid(watcher->child, NULL, 0);
    close_job(watcher);
    watcher->paths = NULL;
    if (!*watcher->failure.message)
        return 0;
    *err = watcher->failure;
    return -1;
}

/* Until it executes the program, a rootless runtime's process is closed to us. */
static int await_job(struct watch *watch, pid_t pid, struct error *err)
{
    while (open_job(&watch->watcher, pid, err) < 0)
        if (pidfd_has_ended(watch->watcher.process, RETRY_MS) || err->code != EACCES)
            return -1;
    watch->stream = pidfd_getfd(watch->watcher.process, STDERR_FILENO, 0);
    return 0;
}

int watcher_start_detached(const protected_paths *paths, pid_t pid, struct error *err)
{
    if (!paths->count)
        return 0;
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0)
        return pid_is_gone(errno) ? 0 : error_errno(err, "open process %d", pid);
    pid_t child = fork();
    if (child < 0) {
        error_errno(err, "start the container's watcher");
        pidfd_send_signal(process, SIGKILL, NULL, 0);
        return -1;
    }
    if (child > 0)
        return 0;

    struct watch watch = {{paths, NULL, process, -1, -1, .channel = -1},
                          .host_root = -1,
                          .host_mounts = -1,
                          .stream = -1};
    detach(&watch);
    if (await_job(&watch, pid, err) < 0)
        end_job(&watch, err);
    else
        serve(&watch);
    leave(&watch);
}
