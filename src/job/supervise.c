#include "job/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "job/deadline.h"
#include "job/network.h"
#include "linux/signals.h"

struct supervision {
    struct container *container;
    const char *network_folder;
    struct arena *arena;
    int signals, events;
    struct relay relay;
    struct explainer *explainer;
    unsigned timeout;
    struct deadline deadline;
    struct job_outcome *outcome;
};

static void take_event(struct supervision *job, const struct init_event *event)
{
    switch (event->kind) {
    case INIT_TERMINAL_SIGNAL:
    case INIT_PROGRAM_STOPPED:
        relay_event(&job->relay, event);
        break;
    case INIT_PROGRAM_KILLED:
        job->outcome->signal = event->signal;
        break;
    case INIT_ENDED_JOB:
        error_set(&job->outcome->why, "%.*s", (int)sizeof(event->message), event->message);
        job->outcome->ending =
            strstr(job->outcome->why.message, "limits.memory") ? ENDING_MEMORY : ENDING_PROCESSES;
        break;
    }
}

/* Relays until the init has gone, which closes its end of the socket. */
static int relay_until_end(struct supervision *job, struct error *err)
{
    for (;;) {
        struct pollfd sources[] = {{job->signals, POLLIN, 0}, {job->events, POLLIN, 0}};
        int patience = deadline_enforce(&job->deadline, &job->relay);
        if (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), patience)) < 0)
            return error_errno(err, "wait for the job");

        struct signalfd_siginfo info;
        struct init_event event;
        if (sources[0].revents && read(job->signals, &info, sizeof(info)) == sizeof(info))
            relay_signal(&job->relay, &info);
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
    if (job->deadline.struck) {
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
    if (cgroup_ran_out_of_memory(container_cgroup(job->container))) {
        outcome->ending = status ? ENDING_MEMORY : ENDING_EXIT;
        error_set(&outcome->why,
                  "the job ran out of memory, and the kernel killed a process of it; "
                  "raise limits.memory (--max-memory)");
    }
    return exit_status_of(status);
}

static int run_to_end(struct supervision *job, unsigned preserved, struct error *err)
{
    if ((job->explainer && explainer_start(job->explainer, job->relay.init, err) < 0) ||
        container_start(job->container, err) < 0)
        return -1;
    job->deadline = deadline_after(job->timeout);
    release_descriptors(preserved);
    if (relay_until_end(job, err) < 0)
        return -1;

    /* The kernel lets a pid 1 be reaped only when the rest of its namespace is gone. */
    int status = 0;
    if (wait4(job->relay.init, &status, 0, &job->outcome->usage) < 0)
        return error_errno(err, "wait for the job");
    if (job->outcome->reported)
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
    relay_start(&job->relay, container_pid(job->container));
    int status = run_to_end(job, preserved, err);
    if (status < 0) {
        kill(job->relay.init, SIGKILL);
        waitpid(job->relay.init, NULL, 0);
    }
    terminal_close(&job->relay.terminal);
    job->outcome->blocked = network_finish(job->arena, job->network_folder);
    if (status != 0)
        network_tell_blocked(job->outcome->blocked);
    if (*job->outcome->why.message)
        log_error(&job->outcome->why);
    if (job->relay.interrupted && job->outcome->signal == SIGINT)
        atexit(die_of_interrupt);

    /* The program's status matters more, and the next job clears what is left. */
    struct error leftover = {0};
    if (container_delete(job->container, true, &leftover) < 0)
        log_warning("%s", leftover.message);
    return status;
}

int job_supervise(struct runtime *runtime, const struct bundle *bundle,
                  const struct create_options *options, const struct job_options *asked,
                  struct job_outcome *outcome, struct error *err)
{
    sigset_t wanted = signals_hold();
    sigaddset(&wanted, SIGCONT);
    int ends[2];
    AUTO_CLOSE int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "prepare to supervise the job");
    AUTO_CLOSE int events = ends[0];

    struct create_options job_options = *options;
    job_options.attached = job_options.job = true;
    job_options.supervisor = ends[1];
    const char *network_folder = network_ask_for_record(runtime, bundle->config, options->id);
    struct supervision job = {
        .network_folder = network_folder,
        .arena = runtime->arena,
        .container = container_create(runtime, bundle, &job_options, err),
        .signals = signals,
        .events = events,
        .timeout = asked->timeout,
        .explainer = asked->explainer,
        .outcome = outcome,
    };
    close(ends[1]);
    return job.container ? supervise(&job, options->preserve_fds, err) : network_explain(err);
}
