#include "learn/command.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/clock.h"
#include "format/log.h"
#include "job/deadline.h"
#include "linux/program.h"
#include "linux/signals.h"

enum {
    TICK_MICROSECONDS = 50 * 1000,
};

#ifdef __x86_64__
#define NARROW_ARCHITECTURE SCMP_ARCH_X86
#else
#define NARROW_ARCHITECTURE SCMP_ARCH_ARM
#endif

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static volatile sig_atomic_t is_signalled;
/* By signal number: 1 + the pid of whoever sent it, or 0. */
static volatile sig_atomic_t senders[NSIG];

static void take_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    is_signalled = true;
    if (info->si_code != SI_KERNEL) /* what the terminal sends, the command gets as well */
        senders[signal] = 1 + info->si_pid;
}

static void catch_signals(void)
{
    const struct sigaction action = {.sa_sigaction = take_signal, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < ARRAY_LENGTH(passed_on); i++)
        sigaction(passed_on[i], &action, NULL);
    sigaction(SIGALRM, &action, NULL);

    /* The command can stop only while we run, so we stop after it has. */
    sigset_t stops;
    sigemptyset(&stops);
    for (int signal = 1; signal < NSIG; signal++)
        if (signal_is_terminal_stop(signal))
            sigaddset(&stops, signal);
    sigprocmask(SIG_SETMASK, &stops, NULL);

    /* Ctrl-C also ends a `tee` that reads our warnings, and the profile is yet to be saved. */
    signal(SIGPIPE, SIG_IGN);
}

static void set_ticks(suseconds_t microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* A call that libseccomp does not know goes unwatched. */
static int add_rule(scmp_filter_ctx filter, uint32_t action, const struct watched_call *call)
{
    int number = seccomp_syscall_resolve_name(call->name);
    const struct scmp_arg_cmp clear = {call->index, SCMP_CMP_MASKED_EQ, call->unless, 0};
    const struct scmp_arg_cmp given = {call->index, SCMP_CMP_NE, 0, 0};
    if (number == __NR_SCMP_ERROR)
        return 0;
    return seccomp_rule_add_array(filter, action, number, call->unless || call->unless_null,
                                  call->unless ? &clear : &given);
}

/* It guards nothing, so it lets other entry points pass, and leaves speculation as it was. */
static int load_filter(const struct watched_command *command, struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW)
                     ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1)
                     ?: seccomp_arch_add(filter, NARROW_ARCHITECTURE);
    VECTOR_FOREACH (call, &command->calls)
        result = result ?: add_rule(filter, SCMP_ACT_TRACE(0), call);
    VECTOR_FOREACH (name, &command->absent_calls)
        result =
            result
                ?: add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), &(struct watched_call){.name = *name});
    errno = -(result ?: seccomp_load(filter));
    return errno ? error_errno(err, "choose the system calls to watch") : 0;
}

_Noreturn static void become_command(const struct watched_command *command, const char *program,
                                     int parent)
{
    struct error err = {0};
    char attached = 0;
    if (command->frees_output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (read(parent, &attached, 1) != 1)
        _exit(1);
    if (load_filter(command, &err) < 0 ||
        program_execute(program, &command->args, &command->env, &err) < 0)
        send(parent, &err, sizeof(err), MSG_NOSIGNAL);
    _exit(1);
}

int watched_start(struct arena *arena, struct watched_command *command, struct error *err)
{
    const struct oci_process process = {.args = command->args, .env = command->env};
    const char *program = program_find(arena, &process, err);
    int ends[2];
    if (!program)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "prepare to start %s", program);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    command->pid = fork();
    if (command->pid < 0)
        return error_errno(err, "start %s", program);
    if (command->pid == 0) {
        close_fd(&ours);
        become_command(command, program, theirs);
    }
    command->tracer.arena = arena;
    if (tracer_attach(&command->tracer, command->pid, err) < 0)
        return -1;
    catch_signals();
    if (send(ours, "", 1, MSG_NOSIGNAL) < 0)
        return error_errno(err, "start %s", program);
    command->failure = take_fd(&ours);
    command->deadline = clock_milliseconds() + (int64_t)command->timeout * 1000;
    set_ticks(TICK_MICROSECONDS);
    return 0;
}

/* Returns how many there were. */
static size_t signal_processes(const struct tracer *tracer, int signal)
{
    size_t count = 0;
    VECTOR_FOREACH (task, &tracer->tasks)
        count += (*task)->is_process && kill((*task)->id, signal) == 0;
    return count;
}

static void act_on_signals(struct watched_command *command)
{
    is_signalled = false;
    for (size_t i = 0; i < ARRAY_LENGTH(passed_on); i++) {
        pid_t sender = senders[passed_on[i]] - 1;
        senders[passed_on[i]] = 0;
        if (sender >= 0 && !tracer_find(&command->tracer, sender))
            kill(command->pid, passed_on[i]);
    }
    if (command->timeout && clock_milliseconds() >= command->deadline) {
        signal_processes(&command->tracer, command->timed_out ? SIGKILL : SIGTERM);
        command->timed_out = true;
        command->deadline += TIMEOUT_GRACE_MS;
    }
}

struct trace_event watched_next(struct watched_command *command)
{
    if (is_signalled) {
        act_on_signals(command);
        return (struct trace_event){.kind = TRACE_INTERRUPTED};
    }
    struct trace_event event = tracer_next(&command->tracer);
    if (event.kind == TRACE_INTERRUPTED)
        act_on_signals(command);
    if (event.kind == TRACE_STOPPED && event.task->id == command->pid &&
        signal_is_terminal_stop(event.status)) {
        raise(event.status);
        signal_let_through(event.status);
    }
    return event;
}

/* They cannot be let go: without a tracer, each watched call would fail. */
static void kill_the_rest(struct tracer *tracer)
{
    size_t left = signal_processes(tracer, SIGKILL);
    if (left)
        log_note("ended %zu process%s that the command left running, as a job's end does", left,
                 left == 1 ? "" : "es");
    for (struct trace_event event; (event = tracer_next(tracer)).kind != TRACE_ALL_GONE;)
        if (event.kind == TRACE_BORN)
            kill(event.task->id, SIGKILL);
}

int watched_finish(struct watched_command *command, int wait_status, struct error *err)
{
    set_ticks(0);
    kill_the_rest(&command->tracer);
    AUTO_CLOSE int failure = take_fd(&command->failure);
    if (recv(failure, err, sizeof(*err), MSG_DONTWAIT) == sizeof(*err))
        return -1;
    return command->timed_out ? TIMEOUT_STATUS : exit_status_of(wait_status);
}
