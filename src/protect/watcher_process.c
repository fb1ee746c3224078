#include "protect/watcher_process.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "linux/channel.h"
#include "linux/pid.h"
#include "linux/procfs.h"
#include "protect/copies.h"
#include "protect/disarm.h"
#include "protect/protect.h"

/* A job that is busy in a watched folder would otherwise wake us for each call. */
enum {
    WAKE_LIMIT = 64,
    WAKE_PERIOD_MS = 20,
    REST_US = 1000,
};

struct watch {
    const struct watched_job *job;
    int channel, stream;
    struct arena arena;
    int root, host_root, host_mounts, procfs;
    struct copier *copier;
};

static void report(struct watch *watch, const struct error *failure)
{
    if (watch->channel >= 0)
        message_send_failure(watch->channel, failure);
    else if (poll(&(struct pollfd){watch->stream, POLLOUT, 0}, 1, 0) > 0)
        dprintf(watch->stream, PACKAGE_NAME ": %s\n",
                text_printable(&watch->arena, failure->message));
}

/* The launcher's mount namespace is kept open: it holds a workdir's overlay, which is disarmed. */
static int enter_job(struct watch *watch, struct error *err)
{
    watch->procfs = procfs_open(err);
    if (watch->procfs < 0)
        return -1;
    watch->host_root = open("/", O_PATH | O_CLOEXEC);
    watch->host_mounts = openat(watch->procfs, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int owner = geteuid() ? ioctl(watch->job->mounts, NS_GET_USERNS) : -1;
    if (watch->host_root < 0 || watch->host_mounts < 0 ||
        (geteuid() && setns(owner, CLONE_NEWUSER) < 0) ||
        setns(watch->job->mounts, CLONE_NEWNS) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        (watch->root = open("/", O_PATH | O_CLOEXEC)) < 0)
        return error_errno(err, "enter the job's mounts, to watch them");
    umask(0);
    return 0;
}

/* Returns once the job has ended, or has to be. */
static int keep_protecting(const struct watch *watch, struct protector *protector, int patience,
                           struct error *err)
{
    int64_t period_end = 0;
    for (unsigned wakes = 0;; wakes++) {
        struct pollfd sources[] = {{watch->job->process, POLLIN, 0},
                                   protector_source(protector),
                                   {copier_source(watch->copier), POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), patience)) < 0)
            return error_errno(err, "watch the job's protected paths");
        if (sources[0].revents)
            return 0;
        if (protector_step(protector, &patience, err) < 0)
            return -1;
        if (sources[2].revents)
            copier_step(watch->copier);

        if (clock_milliseconds() >= period_end) {
            period_end = clock_milliseconds() + WAKE_PERIOD_MS;
            wakes = 0;
        } else if (wakes > WAKE_LIMIT && patience) {
            usleep(REST_US);
        }
    }
}

static void end_job(struct watch *watch, const struct error *why)
{
    report(watch, why); /* first, as an engine may stop reading once its container has ended */
    pidfd_send_signal(watch->job->process, SIGKILL, NULL, 0);
    pidfd_has_ended(watch->job->process, -1);
}

static void disarm(struct watch *watch, struct disarmer *disarmer)
{
    string_list done = {0};
    struct error err = {0};
    int result = disarmer_finish(disarmer, &done, &err);
    VECTOR_FOREACH (line, &done)
        message_send(watch->channel, WATCHER_DISARMED, *line, strnlen(*line, MESSAGE_PAYLOAD_LIMIT),
                     -1);
    if (result < 0)
        report(watch, &err);
}

static void watch_to_end(struct watch *watch)
{
    const struct watched_job *job = watch->job;
    struct disarmer *disarmer =
        job->git ? disarmer_begin(&watch->arena, job->git, watch->host_root, job->since) : NULL;
    struct protector *protector =
        protector_new(&watch->arena, job->paths, watch->root, watch->host_root, watch->procfs);
    struct error err = {0};
    int patience = -1;
    bool failed = protector_step(protector, &patience, &err) < 0;
    if (!failed) {
        watch->copier =
            copier_new(&watch->arena, job->paths, watch->root, watch->host_root, job->since);
        /* Whoever still waits for this takes the channel's end for a failure. */
        if (message_send(watch->channel, WATCHER_READY, NO_PAYLOAD, -1) < 0)
            shutdown(watch->channel, SHUT_WR);
        failed = keep_protecting(watch, protector, patience, &err) < 0;
    }
    if (failed)
        end_job(watch, &err);
    if (protector_finish(protector, &err) < 0 && !failed)
        report(watch, &err);
    if (disarmer)
        disarm(watch, disarmer);
}

void watcher_main(const struct watched_job *job, int channel, int stream)
{
    struct watch watch = {job, channel, stream, .root = -1, .host_root = -1, .host_mounts = -1};
    struct error err = {0};
    if (enter_job(&watch, &err) < 0)
        end_job(&watch, &err);
    else
        watch_to_end(&watch);

    /* The exit takes a while, and must not keep the mounts or the container's stream meanwhile. */
    const int held[] = {job->mounts, stream, watch.root, watch.host_root, watch.host_mounts};
    for (size_t i = 0; i < ARRAY_LENGTH(held); i++)
        close(held[i]);
    message_send(channel, WATCHER_DONE, NO_PAYLOAD, -1);
    _exit(0);
}
