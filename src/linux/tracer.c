#include "linux/tracer.h"

#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    CALL_NUMBER_LIMIT = 1024,
    CALL_STOP = SIGTRAP | 0x80,
};

static long request(int what, pid_t id, uintptr_t address, uintptr_t data)
{
    return ptrace(what, id, address, data);
}

struct task *tracer_find(const struct tracer *tracer, pid_t id)
{
    for (size_t i = tracer->tasks.count; i > 0; i--)
        if (tracer->tasks.items[i - 1]->id == id)
            return tracer->tasks.items[i - 1];
    return NULL;
}

static struct task *add_task(struct tracer *tracer, pid_t id)
{
    struct task *task = tracer->spare.count ? tracer->spare.items[--tracer->spare.count]
                                            : ARENA_NEW(tracer->arena, struct task);
    /* Only the first thread has the id of its process. */
    *task = (struct task){.id = id, .is_process = tgkill(id, id, 0) == 0, .name_socket = -1};
    VECTOR_PUSH(tracer->arena, &tracer->tasks, task);
    return task;
}

static void forget_task(struct tracer *tracer, pid_t id)
{
    VECTOR_FOREACH (task, &tracer->tasks) {
        if ((*task)->id != id)
            continue;
        VECTOR_PUSH(tracer->arena, &tracer->spare, *task);
        *task = tracer->tasks.items[--tracer->tasks.count];
    }
}

int tracer_attach(struct tracer *tracer, pid_t pid, struct error *err)
{
    const unsigned options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK |
                             PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                             PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL;
    if (request(PTRACE_SEIZE, pid, 0, options) < 0) {
        error_errno(err, "watch the command with ptrace");
        return error_advise(err, "this cannot be done under a debugger, in a job without "
                                 "extra_allow = [\"debug\"], or where kernel.yama.ptrace_scope "
                                 "forbids it");
    }
    add_task(tracer, pid);
    return 0;
}

static const char *call_name(struct tracer *tracer, uint32_t architecture, uint64_t number)
{
    const char ***names = &tracer->names[architecture == seccomp_arch_native()];
    if (number >= CALL_NUMBER_LIMIT)
        return "";
    if (!*names)
        *names = arena_alloc(tracer->arena, CALL_NUMBER_LIMIT, sizeof(**names));
    if (!(*names)[number]) {
        char *name = seccomp_syscall_resolve_num_arch(architecture, (int)number);
        (*names)[number] = name ? text_duplicate(tracer->arena, name) : "";
        free(name);
    }
    return (*names)[number];
}

/* Returns whether there is an event. */
static bool read_call(struct tracer *tracer, struct trace_event *event)
{
    struct task *task = event->task;
    struct __ptrace_syscall_info info;
    if (request(PTRACE_GET_SYSCALL_INFO, task->id, sizeof(info), (uintptr_t)&info) < 0)
        return false;
    bool wanted = task->wants_result;
    task->wants_result = false;
    if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
        task->call.result = info.exit.rval;
        event->kind = TRACE_RESULT;
        return wanted;
    }
    /* A seccomp stop has the number and the arguments in the same place as an entry. */
    task->call.name = call_name(tracer, info.arch, info.entry.nr);
    task->call.is_native = info.arch == seccomp_arch_native();
    task->call.filter_data = info.op == PTRACE_SYSCALL_INFO_SECCOMP ? info.seccomp.ret_data : 0;
    task->call.instruction = info.instruction_pointer;
    for (size_t i = 0; i < ARRAY_LENGTH(task->call.args); i++)
        task->call.args[i] =
            task->call.is_native ? info.entry.args[i] : (uint32_t)info.entry.args[i];
    event->kind = TRACE_CALL;
    return true;
}

/* Whichever thread executes takes the id of the process, and its own id ends unannounced. */
static void follow_execution(struct tracer *tracer, struct task *task)
{
    unsigned long former = 0;
    if (request(PTRACE_GETEVENTMSG, task->id, 0, (uintptr_t)&former) == 0 &&
        (pid_t)former != task->id)
        forget_task(tracer, (pid_t)former);
    task->wants_result = false;
}

#ifdef __x86_64__
static bool waits_with_timeout(const struct user_regs_struct *registers)
{
    switch (registers->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)registers->r10 > 0;
    case SYS_epoll_pwait2:
        return registers->r10 != 0;
    case SYS_rt_sigtimedwait:
        return registers->rdx != 0;
    default:
        return false;
    }
}
#endif

/*
 * The kernel wakes a traced task even for a signal that it ignores, such as SIGCHLD, and
 * epoll_wait or sigtimedwait then fail. This makes them fail only if a handler runs.
 */
static void undo_needless_interruption(const struct tracer *tracer, const struct task *task)
{
#ifdef __x86_64__
    enum {
        RESTART_UNLESS_HANDLED = 514
    };
    struct user_regs_struct registers;
    if (request(PTRACE_GETREGS, task->id, 0, (uintptr_t)&registers) == 0 &&
        (int64_t)registers.orig_rax >= 0 && (int64_t)registers.rax == -EINTR &&
        registers.orig_rax != SYS_close &&
        !(tracer->keeps_timeouts && waits_with_timeout(&registers)))
        request(PTRACE_POKEUSER, task->id, offsetof(struct user_regs_struct, rax),
                (uintptr_t)-RESTART_UNLESS_HANDLED);
#else
    (void)tracer;
    (void)task; /* arm64 decides whether to restart before the tracer hears of the signal */
#endif
}

static int stop_event(int status)
{
    return status >> 16;
}

static bool is_group_stop(int status)
{
    return stop_event(status) == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
}

/* A failure means that the task was killed meanwhile, which the next wait will tell. */
static void release(struct tracer *tracer)
{
    const struct task *task = tracer->held;
    if (!task)
        return;
    tracer->held = NULL;
    int status = tracer->held_status;
    bool stops = tracer->every_call || task->every_call || task->wants_result;
    int signal = stop_event(status) || WSTOPSIG(status) == CALL_STOP ? 0 : WSTOPSIG(status);
    if (signal)
        undo_needless_interruption(tracer, task);
    if (is_group_stop(status))
        request(PTRACE_LISTEN, task->id, 0, 0);
    else
        request(stops ? PTRACE_SYSCALL : PTRACE_CONT, task->id, 0, (uintptr_t)signal);
}

static void await_child(struct tracer *tracer, const struct task *parent)
{
    unsigned long child = 0;
    if (request(PTRACE_GETEVENTMSG, parent->id, 0, (uintptr_t)&child) == 0 &&
        !tracer_find(tracer, (pid_t)child))
        tracer->awaited = (pid_t)child;
}

/* Returns whether the stop is an event. */
static bool read_stop(struct tracer *tracer, int status, struct trace_event *event)
{
    if (WSTOPSIG(status) == CALL_STOP || stop_event(status) == PTRACE_EVENT_SECCOMP)
        return read_call(tracer, event);

    if (stop_event(status) == PTRACE_EVENT_EXEC) {
        follow_execution(tracer, event->task);
        event->kind = TRACE_EXECUTED;
    } else if (stop_event(status) == PTRACE_EVENT_EXIT) {
        event->kind = TRACE_ENDING;
        tracer->is_ending |= event->task->id == tracer->holds_end_of;
    } else if (is_group_stop(status)) {
        *event = (struct trace_event){TRACE_STOPPED, event->task, WSTOPSIG(status)};
    } else {
        if (stop_event(status) >= PTRACE_EVENT_FORK && stop_event(status) <= PTRACE_EVENT_CLONE)
            await_child(tracer, event->task);
        return false;
    }
    return true;
}

/* Returns as waitpid does, but takes the held end for the lack of any task. */
static pid_t await_task(struct tracer *tracer, int options, int *status)
{
    siginfo_t next = {0};
    pid_t child = tracer->awaited ? waitpid(tracer->awaited, status, __WALL) : -1;
    tracer->awaited = 0;
    if (child > 0) /* or else it has come and gone already */
        return child;
    if (!tracer->is_ending)
        return waitpid(-1, status, options | __WALL);
    if (waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | __WALL) < 0)
        return -1;
    errno = ECHILD;
    if (next.si_pid == tracer->holds_end_of && next.si_code != CLD_TRAPPED)
        return -1;
    return waitpid(next.si_pid, status, __WALL);
}

static struct trace_event event_of(struct tracer *tracer, pid_t id, int status)
{
    struct trace_event event = {TRACE_ENDED, tracer_find(tracer, id), status};
    if (!WIFSTOPPED(status)) {
        forget_task(tracer, id);
        return event.task ? event : (struct trace_event){.kind = TRACE_NOTHING};
    }
    tracer->held = event.task ?: add_task(tracer, id);
    tracer->held_status = status;
    if (!event.task)
        return (struct trace_event){TRACE_NEW_TASK, tracer->held, 0};
    return read_stop(tracer, status, &event) ? event : (struct trace_event){.kind = TRACE_NOTHING};
}

struct trace_event tracer_next(struct tracer *tracer)
{
    struct trace_event event = {.kind = TRACE_NOTHING};
    while (event.kind == TRACE_NOTHING) {
        release(tracer);
        int status = 0;
        pid_t id = await_task(tracer, 0, &status);
        if (id < 0)
            return (struct trace_event){.kind =
                                            errno == EINTR ? TRACE_INTERRUPTED : TRACE_ALL_GONE};
        event = event_of(tracer, id, status);
    }
    return event;
}

bool tracer_poll(struct tracer *tracer, struct trace_event *event)
{
    release(tracer);
    int status = 0;
    pid_t id = await_task(tracer, WNOHANG, &status);
    if (id > 0)
        *event = event_of(tracer, id, status);
    return id > 0;
}
