#include "job/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "format/log.h"
#include "job/job_control.h"
#include "linux/signals.h"
#include "network/client.h"
#include "protect/watcher.h"
#include "runtime/relay.h"

struct supervision {
    const struct translated *plan;
    struct container *container;
    struct keeper *keeper;   /* in its place, under --isolation=landlock */
    struct streams *streams; /* NULL under --isolation=landlock */
    const char *network_folder;
    struct arena *arena;
    int events;
    struct relay relay;
    struct job_control control;
    struct explainer *explainer;
    unsigned timeout;
    struct watcher watcher;
    struct job_outcome *outcome;
};

static void take_event(struct supervision *job, const struct init_event *event)
{
    switch (event->kind) {
    case INIT_TERMINAL_SIGNAL:
    case INIT_PROGRAM_STOPPED:
        job_control_follow(&job->control, event);
        break;
    case INIT_PROGRAM_KILLED:
        job->outcome->signal = event->signal;
        break;
    case INIT_OVER_PROCESSES:
    case INIT_OVER_MEMORY:
        error_set(&job->outcome->why, "%.*s", (int)sizeof(event->message), event->message);
        job->outcome->ending = event->kind == INIT_OVER_MEMORY ? ENDING_MEMORY : ENDING_PROCESSES;
        break;
    case INIT_OVER_TIME:
        job->outcome->ending = ENDING_TIMEOUT;
        break;
    case INIT_MEMORY_PEAK:
        job->outcome->watched_peak = event->bytes;
        break;
    }
}

static void pass_on(void *context, const struct signalfd_siginfo *info)
{
    struct supervision *job = context;
    job_control_pass_on(&job->control, info);
}

static void time_out(void *context, int signal, bool last)
{
    struct supervision *job = context;
    if (last)
        kill(job->control.init, signal);
    else
        job_control_signal_group(&job->control, signal);
}

/* Relays until the init has gone, which closes its end of the socket. */
static int relay_until_end(struct supervision *job, struct error *err)
{
    job->relay.context = job;
    for (;;) {
        int patience = -1;
        struct pollfd sources[] = {
            {0}, {job->events, POLLIN, 0}, {watcher_attend(&job->watcher, &patience), POLLIN, 0}};
        if (relay_wait(&job->relay, sources, ARRAY_LENGTH(sources), patience, err) < 0)
            return -1;

        struct init_event event;
        if (sources[2].revents)
            watcher_hear(&job->watcher);
        if (!sources[1].revents)
            continue;
        ssize_t size = recv(job->events, &event, sizeof(event), 0);
        if (size != sizeof(event))
            return size < 0 ? error_errno(err, "hear from the job's init") : 0;
        take_event(job, &event);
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
static int conclude(struct supervision *job, int status)
{
    struct job_outcome *outcome = job->outcome;
    if (watcher_finish(&job->watcher, &outcome->why) < 0) {
        outcome->ending = ENDING_PROTECTION;
        return error_exit_status(&outcome->why, true);
    }
    if (job->relay.timeouts || outcome->ending == ENDING_TIMEOUT) {
        outcome->ending = ENDING_TIMEOUT;
        error_set(&outcome->why, "ended the job: its time of %u s was up; raise --timeout",
                  job->timeout);
        return TIMEOUT_STATUS;
    }
    if (*outcome->why.message)
        return exit_status_of(status);

    if (WIFSIGNALED(status)) /* the init, and with it the program */
        outcome->signal = WTERMSIG(status);
    outcome->ending = outcome->signal ? ENDING_SIGNAL : ENDING_EXIT;
    if (job->container && cgroup_oom_kills(container_cgroup(job->container)) > 0) {
        outcome->ending = status ? ENDING_MEMORY : ENDING_EXIT;
        error_set(&outcome->why,
                  "the job ran out of memory, and the kernel killed a process of it; "
                  "raise limits.memory (--max-memory)");
    }
    return exit_status_of(status);
}

static int start(struct supervision *job, struct error *err)
{
    return job->keeper ? keeper_start(job->keeper, err) : container_start(job->container, err);
}

/* The kernel lets a pid 1 be reaped only when the rest of its namespace is gone. */
static pid_t reap(struct supervision *job, int *status, struct rusage *usage)
{
    return job->keeper ? keeper_finish(job->keeper, status, usage)
                       : wait4(job->control.init, status, 0, usage);
}

/* A job on a terminal can stop us, as Ctrl-Z does, while some of its processes run on. */
static int instruct_init(const struct supervision *job, struct error *err)
{
    const struct init_request request = {job->outcome->reported, relay_longest_run(job->timeout)};
    if ((request.peak || request.time_ms) &&
        send(job->events, &request, sizeof(request), MSG_NOSIGNAL) < 0)
        return error_errno(err, "instruct the job's init");
    return 0;
}

static int run_to_end(struct supervision *job, unsigned preserved, struct error *err)
{
    if ((job->container && watcher_prepare(&job->watcher, job->plan, job->control.init, err) < 0) ||
        (job->explainer && explainer_start(job->explainer, job->control.init, err) < 0) ||
        instruct_init(job, err) < 0 || start(job, err) < 0)
        return -1;
    relay_set_deadline(&job->relay, job->timeout);
    release_descriptors(preserved);
    if (relay_until_end(job, err) < 0)
        return -1;

    int status = 0;
    if (reap(job, &status, &job->outcome->usage) < 0)
        return error_errno(err, "wait for the job");
    if (job->outcome->reported && job->container)
        job->outcome->cgroup_peak = cgroup_peak_memory(container_cgroup(job->container));
    return conclude(job, status);
}

static void die_of_interrupt(void)
{
    raise(SIGINT);
    signal_let_through(SIGINT);
}

static int supervise(struct supervision *job, unsigned preserved, struct error *err)
{
    pid_t init = job->keeper ? job->keeper->init : container_pid(job->container);
    job_control_start(&job->control, init, job->keeper);
    int status = run_to_end(job, preserved, err);
    if (status < 0) {
        if (!job->keeper)
            kill(init, SIGKILL);
        reap(job, NULL, NULL);
        struct error further;
        if (watcher_finish(&job->watcher, &further) < 0 &&
            !text_equal(further.message, err->message))
            log_error(&further);
    }
    terminal_close(&job->control.terminal);
    job->outcome->blocked = network_finish(job->arena, job->network_folder);
    if (job->streams && status >= 0 && streams_finish(job->streams, err) < 0)
        status = -1;
    if (status != 0)
        network_tell_blocked(job->outcome->blocked);
    if (*job->outcome->why.message)
        log_error(&job->outcome->why);
    if (job->control.interrupted && job->outcome->signal == SIGINT)
        atexit(die_of_interrupt);

    /* The program's status matters more, and the next job clears what is left. */
    struct error leftover = {0};
    if (job->container && container_delete(job->container, true, &leftover) < 0)
        log_warning("%s", leftover.message);
    return status;
}

/* Returns the init's end of the socket for its events. */
static int start_listening(int *signals, int *events, struct error *err)
{
    sigset_t wanted = signals_hold();
    sigaddset(&wanted, SIGCONT);
    int ends[2];
    *signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    if (*signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "prepare to supervise the job");
    *events = ends[0];
    return ends[1];
}

int job_supervise_landlocked(struct runtime *runtime, const struct translated *plan,
                             const struct job_options *asked, struct job_outcome *outcome,
                             struct error *err)
{
    AUTO_CLOSE int signals = -1;
    AUTO_CLOSE int events = -1;
    const struct create_options options = {.preserve_fds = asked->preserve_fds,
                                           .supervisor = start_listening(&signals, &events, err)};
    if (options.supervisor < 0)
        return -1;
    struct keeper keeper;
    int created = keeper_create(&keeper, runtime, plan, &options, err);
    close(options.supervisor);
    struct supervision job = {
        .keeper = &keeper,
        .arena = runtime->arena,
        .relay = {.signals = signals, .pass_on = pass_on, .time_out = time_out},
        .events = events,
        .timeout = asked->timeout,
        .outcome = outcome,
    };
    return created < 0 ? -1 : supervise(&job, asked->preserve_fds, err);
}

int job_supervise(struct runtime *runtime, const struct translated *plan,
                  const struct create_options *options, const struct job_options *asked,
                  struct streams *streams, struct job_outcome *outcome, struct error *err)
{
    AUTO_CLOSE int signals = -1;
    AUTO_CLOSE int events = -1;
    int init_end = start_listening(&signals, &events, err);
    if (init_end < 0)
        return -1;

    const struct bundle bundle = {.folder = "/", .config = plan->config, .files = plan->files};
    struct create_options job_options = *options;
    job_options.supervisor = init_end;
    const char *network_folder = network_ask_for_record(runtime, plan->config, options->id);
    streams_substitute(streams);
    struct supervision job = {
        .plan = plan,
        .streams = streams,
        .network_folder = network_folder,
        .arena = runtime->arena,
        .container = container_create(runtime, &bundle, &job_options, err),
        .relay = {.signals = signals, .pass_on = pass_on, .time_out = time_out},
        .events = events,
        .timeout = asked->timeout,
        .explainer = asked->explainer,
        .outcome = outcome,
    };
    streams_restore(streams);
    close(init_end);
    return job.container ? supervise(&job, options->preserve_fds, err) : -1;
}
