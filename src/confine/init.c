#include "confine/init.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "confine/usage/usage.h"
#include "confine/watch.h"
#include "determinism/determinism.h"
#include "format/log.h"
#include "linux/channel.h"
#include "linux/descendants.h"
#include "linux/descriptors.h"
#include "linux/signals.h"

#define INIT_NAME "sandlock-init"

enum {
    CHILD_STACK_SIZE = 1024 * 1024,
    SECONDS_TO_DIE = 2,
    EVENTS_IN_A_ROW = 64,
};

struct init {
    struct init_options options;
    pid_t program;
    unsigned continues;
    uint64_t oom_kills; /* before the program, where there is no supervisor */
    struct watch watch;
    struct determinism_tracer *tracer; /* or NULL */
};

static bool report(const struct init *init, enum init_message kind, const struct init_event *event)
{
    int channel = init->options.channel;
    return channel && message_send(channel, kind, PAYLOAD(event), -1) == 0;
}

static void report_signal(const struct init *init, enum init_message kind, int signal)
{
    report(init, kind, &(struct init_event){.signal = signal, .continues = init->continues});
}

/*
 * Kills and reaps all that is left, as the kernel's own clean-up would lose their rusage. The wait
 * is bounded, since we cannot kill what `exec` has left under another uid.
 */
static void reap_the_rest(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    bool killed = false;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (!killed)
            kill(-1, SIGKILL);
        killed = true;
        if (pid > 0) /* a traced task stops before it exits */
            ptrace(PTRACE_CONT, pid, 0, 0);
        if (pid == 0 && sigtimedwait(&child, NULL, &(struct timespec){SECONDS_TO_DIE, 0}) < 0)
            return;
    }
}

_Noreturn static void finish(const struct init *init, int status)
{
    if (init->watch.wants_peak && getpid() == 1) {
        reap_the_rest();
        report(init, INIT_MEMORY_PEAK, &(struct init_event){.bytes = init->watch.peak});
    }
    _exit(status);
}

_Noreturn static void end_program(const struct init *init, enum error_reason reason,
                                  struct error *why)
{
    /* First, since the program may have filled the pipe that the message goes to. */
    if (getpid() == 1)
        kill(-1, SIGKILL);
    struct init_event event = {.reason = reason};
    snprintf(event.cause, sizeof(event.cause), "%.255s", why->message);
    error_word(event.reason, why);
    if (!report(init, INIT_ENDED_PROGRAM, &event))
        log_error(why);
    finish(init, 128 + SIGKILL);
}

/* Reports a likely OOM kill from the machine-wide count, unless a supervisor reads the cgroup's. */
static void explain_kill(const struct init *init)
{
    struct error why;
    if (init->options.channel || usage_oom_kills() <= init->oom_kills)
        return;
    error_for_reason(REASON_KILLED_FOR_MEMORY, &why,
                     "the kernel killed the program for lack of memory");
    log_error(&why);
}

/* A Ctrl-C that ended the program must also reach the script that waits for the launcher. */
static void report_pending_terminal_signals(const struct init *init)
{
    static const int keys[] = {SIGINT, SIGQUIT, SIGHUP};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        sigset_t one;
        siginfo_t info;
        sigemptyset(&one);
        sigaddset(&one, keys[i]);
        if (sigtimedwait(&one, &info, &(struct timespec){0}) > 0 && info.si_code == SI_KERNEL)
            report_signal(init, INIT_TERMINAL_SIGNAL, keys[i]);
    }
}

static void follow_program(const struct init *init, int status)
{
    if (WIFSTOPPED(status)) {
        /* Lending our group the terminal would not help a program that has left the group. */
        report_signal(init, INIT_PROGRAM_STOPPED,
                      getpgid(init->program) == getpid() ? WSTOPSIG(status) : SIGSTOP);
        return;
    }
    report_pending_terminal_signals(init);
    if (WIFSIGNALED(status))
        report_signal(init, INIT_PROGRAM_KILLED, WTERMSIG(status));
    if (exit_status_of(status) == 128 + SIGKILL)
        explain_kill(init);
    finish(init, exit_status_of(status));
}

/* Returns whether any child had ended or stopped. */
static bool reap_one(const struct init *init)
{
    int status = 0;
    pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
    if (pid == init->program)
        follow_program(init, status);
    return pid > 0;
}

/* In place of reap_one. Returns whether more tasks may be waiting. */
static bool serve_traced_tasks(const struct init *init)
{
    for (int count = 0; count < EVENTS_IN_A_ROW; count++) {
        struct error why;
        struct trace_event event;
        int served = determinism_serve(init->tracer, &event, &why);
        if (served < 0)
            end_program(init, REASON_CANNOT_REPEAT, &why);
        if (!served)
            return false;
        if ((event.kind == TRACE_ENDED || event.kind == TRACE_STOPPED) &&
            event.task->id == init->program)
            follow_program(init,
                           event.kind == TRACE_ENDED ? event.status : W_STOPCODE(event.status));
    }
    return true;
}

/* `timeout` and shells leave the init's process group for one of their own. */
static void signal_moved_program(const struct init *init, int signal)
{
    pid_t group = getpgid(init->program);
    if (group <= 1 || group == getpid())
        return;
    /*
     * `launcher` means no pid namespace, where a group not led by the program may be the caller's.
     */
    kill(!init->options.launcher || group == init->program ? -group : init->program, signal);
}

static void pass_on(struct init *init, const siginfo_t *info)
{
    int signal = info->si_signo;
    if (info->si_code == SI_KERNEL) {
        report_signal(init, INIT_TERMINAL_SIGNAL, signal);
        signal_moved_program(init, signal);
        return;
    }
    /* Relay only what the launcher sent; to a pid 1 its pid is 0. The program has already got what
     * was sent to the process group. */
    if (info->si_code > 0 || info->si_pid != init->options.launcher)
        return;
    if (info->si_code != SI_QUEUE || signal != INIT_SIGNAL_THE_GROUP) {
        kill(init->program, signal);
        return;
    }
    /* Only a pid 1 is spared its own SIGKILL. */
    kill(init->options.launcher && info->si_int == SIGKILL ? init->program : 0, info->si_int);
    signal_moved_program(init, info->si_int);
    init->continues += info->si_int == SIGCONT;
}

_Noreturn static void serve(struct init *init, const sigset_t *signals)
{
    /* While there is more to do, SIGCHLD is always pending, and would hide the signals after it. */
    sigset_t others = *signals;
    sigdelset(&others, SIGCHLD);
    for (;;) {
        struct error why = {0};
        const struct timespec *timeout = NULL;
        if (watch_poll(&init->watch, &timeout, &why) < 0)
            end_program(init, init->watch.reason, &why);
        siginfo_t info;
        bool busy = init->tracer ? serve_traced_tasks(init) : reap_one(init);
        if (sigtimedwait(busy ? &others : signals, &info, busy ? &(struct timespec){0} : timeout) >
            0)
            pass_on(init, &info);
    }
}

void init_move_arguments(struct arena *arena, char **argv)
{
    char **const lists[] = {argv, environ};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        for (char **string = lists[i]; *string; string++)
            *string = text_duplicate(arena, *string);
}

/*
 * Anyone may read /proc/1/cmdline, so it is blanked before there is a child to do so. The kernel
 * lays out the arguments, the environment and the name of the executable in that order.
 */
static void blank_arguments(void)
{
    char *arguments = program_invocation_name;
    size_t size = getauxval(AT_EXECFN) - (uintptr_t)arguments;
    memset(arguments, 0, size);
    snprintf(arguments, size, INIT_NAME);
}

static void do_nothing(int signal)
{
    (void)signal;
}

static int child_main(void *argument)
{
    const struct init_options *options = argument;
    signals_reset();
    /* Until the execve, which ends this handler, the launcher waits and could relay no stop. */
    signal(SIGTSTP, do_nothing);
    return options->start_program(options->context);
}

/* Not by vfork, which a seccomp filter may deny while it allows threads. */
static pid_t start_child(struct init_options *options, struct error *err)
{
    char *stack = mmap(NULL, CHILD_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    pid_t pid = stack == MAP_FAILED ? -1
                                    : clone(child_main, stack + CHILD_STACK_SIZE,
                                            CLONE_VM | CLONE_VFORK | SIGCHLD, options);
    return pid < 0 ? error_errno(err, "start the program below its init") : pid;
}

static pid_t start_traced_child(struct init *init, struct error *err)
{
    static struct arena arena; /* lasts as long as the init */
    pid_t pid = determinism_fork(&arena, &init->options.limits->determinism, &init->tracer, err);
    if (pid == 0)
        _exit(child_main(&init->options));
    return pid;
}

static int become_pid_1(const struct init_options *options, struct error *err)
{
    if (getpid() != 1)
        return error_set(err, "this confinement needs an init, which must be the first process of "
                              "a pid namespace; give the container a pid namespace of its own");
    /* Through the host's mount, the program could chmod the device of a stream. */
    return options->channel ? descriptors_reopen_devices(err) : 0;
}

static int join_supervisor(int channel, struct init_request *request, struct error *err)
{
    /* kill(0) reaches the whole process group, whatever pid namespaces its members are in. */
    if (getpgrp() != getpid() && setpgid(0, 0) < 0)
        return error_errno(err, "give the program a process group");
    /* A supervisor that is stopped must not hold up the watch. */
    if (fcntl(channel, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "make the init's channel non-blocking");
    struct error no_request;
    if (message_receive(channel, PAYLOAD(request), NULL, "", &no_request) != INIT_REQUEST)
        *request = (struct init_request){0};
    return 0;
}

int init_become(const struct init_options *options, struct error *err)
{
    if ((options->launcher ? descendants_adopt(err) : become_pid_1(options, err)) < 0)
        return -1;
    /* Its memory is a copy of the launcher's, with all that the program was not given. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NAME, INIT_NAME, 0, 0, 0) < 0)
        return error_errno(err, "hide the init's memory");

    struct init init = {.options = *options, .oom_kills = options->channel ? 0 : usage_oom_kills()};
    struct init_request request = {0};
    if ((options->channel && join_supervisor(options->channel, &request, err) < 0) ||
        watch_start(&init.watch, options->limits, request.time_ms, err) < 0)
        return -1;
    init.watch.wants_peak = request.peak;

    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    blank_arguments();
    init.program = determinism_is_wanted(&options->limits->determinism)
                       ? start_traced_child(&init, err)
                       : start_child(&init.options, err);
    if (init.program < 0)
        return -1;
    /* Our standard output too, so that its reader sees the end when the program closes it. */
    const int keep[] = {STDERR_FILENO, options->channel ?: -1};
    (void)!descriptors_close_from(STDIN_FILENO, keep, ARRAY_LENGTH(keep), err);
    serve(&init, &signals);
}
