#include "trace/command.h"

#include <sys/time.h>

#include "format/log.h"
#include "linux/program.h"
#include "linux/signals.h"

enum {
    TRACER_ATTACHED = 1, /* the one message to the child */
    TICK_MICROSECONDS = 50 * 1000,
};

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static volatile sig_atomic_t interrupted;

static void note_interruption(int signal)
{
    (void)signal;
    interrupted = true;
}

/* Blocks the signals that are passed on, and returns them. Their handler is for after the run. */
static sigset_t take_signals(void)
{
    const struct sigaction action = {.sa_handler = note_interruption};
    sigset_t relayed;
    sigemptyset(&relayed);
    for (size_t i = 0; i < ARRAY_LENGTH(passed_on); i++)
        sigaddset(&relayed, passed_on[i]);

    /* The command cannot stop while its tracer is stopped, so we stop only after it has. */
    sigset_t blocked = relayed;
    for (int signal = 1; signal < NSIG; signal++)
        if (signal_is_terminal_stop(signal))
            sigaddset(&blocked, signal);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    for (size_t i = 0; i < ARRAY_LENGTH(passed_on); i++)
        sigaction(passed_on[i], &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    /* Ctrl-C also ends a `tee` that reads our warnings, and the profile is yet to be saved. */
    signal(SIGPIPE, SIG_IGN);
    return relayed;
}

static void set_ticks(suseconds_t microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

_Noreturn static void become_command(const struct watched_command *command, const char *program)
{
    struct error err = {0};
    int parent = command->child.channel;
    if (command->output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (message_expect(parent, TRACER_ATTACHED, "the tracer ended", &err) < 0)
        _exit(1);
    if (watched_calls_load(&command->calls, &command->absent_calls, &err) < 0 ||
        program_execute(program, &command->args, &command->env, &err) < 0)
        channel_exit(parent, &err);
    _exit(1);
}

/* Signals each traced process. Returns how many there were. */
static size_t signal_processes(const struct tracer *tracer, int signal)
{
    size_t count = 0;
    VECTOR_FOREACH (task, &tracer->tasks)
        count += (*task)->is_process && kill((*task)->id, signal) == 0;
    return count;
}

/* Relays a signal, unless the terminal sent it, to the command too, or the command itself did. */
static void pass_on(void *context, const struct signalfd_siginfo *info)
{
    const struct watched_command *command = context;
    if (info->ssi_code != SI_KERNEL && !tracer_find(&command->tracer, (pid_t)info->ssi_pid))
        kill(command->child.pid, (int)info->ssi_signo);
}

static void time_out(void *context, int signal, bool last)
{
    (void)last;
    signal_processes(&((const struct watched_command *)context)->tracer, signal);
}

int watched_start(struct arena *arena, struct watched_command *command, struct error *err)
{
    const struct oci_process process = {.args = command->args, .env = command->env};
    const char *program = program_find(arena, &process, err);
    pid_t pid = program ? child_fork(&command->child, program, NULL, err) : -1;
    if (pid == 0)
        become_command(command, program);

    command->tracer.arena = arena;
    command->relay = (struct relay){.context = command, .pass_on = pass_on, .time_out = time_out};
    if (pid < 0 || tracer_attach(&command->tracer, pid, err) < 0)
        return -1;
    command->relayed = take_signals();
    if (relay_open(&command->relay, command->relayed, err) < 0)
        return -1;
    if (message_send(command->child.channel, TRACER_ATTACHED, NO_PAYLOAD, -1) < 0)
        return error_errno(err, "start %s", program);
    relay_set_deadline(&command->relay, command->timeout);
    set_ticks(TICK_MICROSECONDS);
    return 0;
}

struct trace_event watched_next(struct watched_command *command)
{
    struct trace_event event = {.kind = TRACE_INTERRUPTED};
    if (!interrupted)
        event = tracer_next(&command->tracer);
    if (event.kind == TRACE_INTERRUPTED)
        interrupted = false;
    /* The tracer waits in waitpid, so the relay runs at each tick, and before a sender is gone. */
    struct error failure;
    if ((event.kind == TRACE_INTERRUPTED || event.kind == TRACE_ENDING) &&
        relay_wait(&command->relay, &(struct pollfd){0}, 1, 0, &failure) < 0)
        log_warning("%s", failure.message);
    if (event.kind == TRACE_STOPPED && event.task->id == command->child.pid &&
        signal_is_terminal_stop(event.status)) {
        raise(event.status);
        signal_let_through(event.status);
    }
    return event;
}

/* Kills leftover tasks. Detached, they would get ENOSYS from each SECCOMP_RET_TRACE call. */
static void kill_the_rest(struct tracer *tracer)
{
    size_t left = signal_processes(tracer, SIGKILL);
    if (left)
        log_note("ended %zu process%s that the command left running, as a job's end does", left,
                 left == 1 ? "" : "es");
    for (struct trace_event event; (event = tracer_next(tracer)).kind != TRACE_ALL_GONE;)
        if (event.kind == TRACE_NEW_TASK)
            kill(event.task->id, SIGKILL);
}

int watched_finish(struct watched_command *command, int wait_status, struct error *err)
{
    set_ticks(0);
    kill_the_rest(&command->tracer);
    relay_close(&command->relay);
    sigprocmask(SIG_UNBLOCK, &command->relayed, NULL);
    AUTO_CLOSE int channel = take_fd(&command->child.channel);
    if (channel_await_close(channel, "the command was killed before it started", err) < 0)
        return -1;
    return command->relay.timeouts ? TIMEOUT_STATUS : exit_status_of(wait_status);
}
