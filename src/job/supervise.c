#include "job/supervise.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "cgroup/cgroup.h"
#include "format/log.h"
#include "linux/channel.h"
#include "linux/signals.h"

static void pass_on(void *context, const struct signalfd_siginfo *info)
{
    struct supervisor *job = context;
    job_control_pass_on(&job->control, info);
}

static void time_out(void *context, int signal, bool last)
{
    struct supervisor *job = context;
    if (last)
        kill(job->isolation->init, signal);
    else
        job_control_signal_group(&job->control, signal);
}

int supervisor_open(struct supervisor *job, const struct job_options *options,
                    struct job_outcome *outcome, struct error *err)
{
    *job = (struct supervisor){
        .options = options,
        .outcome = outcome,
        .channel = -1,
        .init_end = -1,
        .relay = {.context = job, .pass_on = pass_on, .time_out = time_out},
    };
    sigset_t wanted = signals_hold();
    sigaddset(&wanted, SIGCONT);
    if (relay_open(&job->relay, wanted, err) < 0)
        return -1;
    return channel_open(&job->channel, &job->init_end, err);
}

void supervisor_close(struct supervisor *job)
{
    relay_close(&job->relay);
    close_fd(&job->channel);
    close_fd(&job->init_end);
}

static void record_limit(struct job_outcome *outcome, const struct init_event *event)
{
    enum error_reason reason = event->reason;
    if (reason == REASON_OVER_TIME) {
        outcome->ending = ENDING_TIMEOUT;
        return;
    }
    bool memory = reason == REASON_OVER_MEMORY || reason == REASON_CANNOT_MEASURE_MEMORY;
    outcome->ending = memory ? ENDING_MEMORY : ENDING_PROCESSES;
    if (reason == REASON_CANNOT_REPEAT)
        outcome->ending = ENDING_DETERMINISM;
    error_for_reason(reason, &outcome->why, "%.*s", (int)sizeof(event->cause), event->cause);
}

static void take_event(struct supervisor *job, enum init_message kind,
                       const struct init_event *event)
{
    if (kind == INIT_TERMINAL_SIGNAL || kind == INIT_PROGRAM_STOPPED)
        job_control_follow(&job->control, kind, event);
    else if (kind == INIT_PROGRAM_KILLED)
        job->outcome->signal = event->signal;
    else if (kind == INIT_ENDED_PROGRAM)
        record_limit(job->outcome, event);
    else if (kind == INIT_MEMORY_PEAK)
        job->outcome->watched_peak = event->bytes;
}

/* Relays until the init has gone, which closes its end of the channel. */
static int relay_until_end(struct supervisor *job, struct error *err)
{
    for (;;) {
        int patience = -1;
        struct pollfd sources[] = {
            {0}, {job->channel, POLLIN, 0}, {watcher_attend(&job->watcher, &patience), POLLIN, 0}};
        if (relay_wait(&job->relay, sources, ARRAY_LENGTH(sources), patience, err) < 0)
            return -1;
        if (sources[2].revents)
            watcher_hear(&job->watcher);
        if (!sources[1].revents)
            continue;
        struct init_event event;
        int kind = message_receive(job->channel, PAYLOAD(&event), NULL, "the init has ended", err);
        if (kind < 0)
            return kind == CHANNEL_CLOSED ? 0 : error_context(err, "hear from the job's init");
        take_event(job, (enum init_message)kind, &event);
    }
}

/* The other end of a pipe learns that the program has closed it only if we have no copy. */
static void release_descriptors(unsigned preserved)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (unsigned fd = 0; null >= 0 && fd <= STDERR_FILENO + preserved; fd++)
        if (fd != STDERR_FILENO && fcntl((int)fd, F_GETFD) == 0)
            dup3(null, (int)fd, O_CLOEXEC);
}

/* Says why the job ended, and returns the status for that. */
static int conclude(struct supervisor *job, int status)
{
    struct job_outcome *outcome = job->outcome;
    if (watcher_finish(&job->watcher, &outcome->why) < 0) {
        outcome->ending = ENDING_PROTECTION;
        return error_exit_status(&outcome->why, true);
    }
    if (job->relay.timeouts || outcome->ending == ENDING_TIMEOUT) {
        outcome->ending = ENDING_TIMEOUT;
        error_for_reason(REASON_OVER_TIME, &outcome->why, "its time of %u s was up",
                         job->options->timeout);
        return TIMEOUT_STATUS;
    }
    if (*outcome->why.message)
        return exit_status_of(status);

    if (WIFSIGNALED(status)) /* the init, and with it the program */
        outcome->signal = WTERMSIG(status);
    outcome->ending = outcome->signal ? ENDING_SIGNAL : ENDING_EXIT;
    if (job->isolation->cgroup && cgroup_oom_kills(job->isolation->cgroup) > 0) {
        outcome->ending = status ? ENDING_MEMORY : ENDING_EXIT;
        error_set(&outcome->why,
                  "the job ran out of memory, and the kernel killed a process of it; "
                  "raise limits.memory (--max-memory)");
    }
    return exit_status_of(status);
}

/* The init keeps the time too: Ctrl-Z can stop us while some of the job's processes run on. */
static int instruct_init(const struct supervisor *job, struct error *err)
{
    const struct init_request request = {job->outcome->reported,
                                         relay_longest_run(job->options->timeout)};
    if ((request.peak || request.time_ms) &&
        message_send(job->channel, INIT_REQUEST, PAYLOAD(&request), -1) < 0)
        return error_errno(err, "instruct the job's init");
    return 0;
}

static int run_to_end(struct supervisor *job, struct error *err)
{
    struct isolation *isolation = job->isolation;
    const struct job_options *options = job->options;
    if ((options->explainer && explainer_start(options->explainer, isolation->init, err) < 0) ||
        instruct_init(job, err) < 0 || isolation->start(isolation, err) < 0)
        return -1;
    relay_set_deadline(&job->relay, options->timeout);
    release_descriptors(options->preserve_fds);
    if (relay_until_end(job, err) < 0)
        return -1;

    int status = 0;
    if (isolation->reap(isolation, &status, &job->outcome->usage) < 0)
        return error_errno(err, "wait for the job");
    if (job->outcome->reported && isolation->cgroup)
        job->outcome->cgroup_peak = cgroup_peak_memory(isolation->cgroup);
    return conclude(job, status);
}

static void die_of_interrupt(void)
{
    raise(SIGINT);
    signal_let_through(SIGINT);
}

int supervisor_run(struct supervisor *job, struct isolation *isolation, struct error *err)
{
    close_fd(&job->init_end);
    job->isolation = isolation;
    job_control_start(&job->control, isolation);
    bool prepared = !isolation->watched ||
                    watcher_prepare(&job->watcher, isolation->watched, isolation->init, err) == 0;
    int status = prepared ? run_to_end(job, err) : -1;
    if (status < 0) {
        kill(isolation->init, SIGKILL);
        isolation->reap(isolation, NULL, NULL);
        struct error further; /* if the watcher could not be prepared, `err` has said why */
        if (watcher_finish(&job->watcher, &further) < 0 && prepared)
            log_error(&further);
    }
    terminal_close(&job->control.terminal);
    if (job->control.interrupted && job->outcome->signal == SIGINT)
        atexit(die_of_interrupt);
    return status;
}

void supervisor_tell_ending(const struct supervisor *job)
{
    if (*job->outcome->why.message)
        log_error(&job->outcome->why);
}
