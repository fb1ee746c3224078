#include "determinism/determinism.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "base/path.h"
#include "determinism/clock.h"
#include "determinism/folders.h"
#include "determinism/random.h"
#include "determinism/vdso.h"
#include "format/log.h"
#include "linux/channel.h"

enum {
    TRACER_ATTACHED = 1
};

struct determinism_tracer {
    struct determinism settings;
    struct tracer tracer;
    struct traced_process root; /* the parent of a process that has none among the traced */
    watched_calls clock_calls, random_calls, folder_calls, debugger_calls;
    int64_t clock_offset;
    struct vdso_patch vdso;
    struct folders folders;
    bool has_refused_debugger;
};

/* A task has one tracer, and LeakSanitizer's CLONE_UNTRACED would make one that has none. */
static watched_calls debugger_calls(struct arena *arena)
{
    static const uint64_t requests[] = {PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE};
    watched_calls calls = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
        VECTOR_PUSH(arena, &calls, watched_call_with("ptrace", 0, requests[i]));
    VECTOR_PUSH(arena, &calls, (struct watched_call){"clone", .only_with = CLONE_UNTRACED});
    return calls;
}

static void refuse_debugger(struct determinism_tracer *state, const struct task *task)
{
    task_skip_call(task, -EPERM);
    if (!state->has_refused_debugger)
        log_warning("refused a debugger or LeakSanitizer, as [determinism] traces every process "
                    "already; leave out its keys, or set ASAN_OPTIONS=detect_leaks=0");
    state->has_refused_debugger = true;
}

static int plan(struct arena *arena, struct determinism_tracer *state, struct error *err)
{
    const struct determinism *settings = &state->settings;
    state->tracer.arena = state->folders.arena = arena;
    state->tracer.keeps_timeouts = true;
    state->root.stream.key = settings->random_seed;
    state->debugger_calls = debugger_calls(arena);
    if (settings->sets_clock) {
        state->clock_calls = clock_watched_calls(arena);
        state->clock_offset = clock_offset_to(settings->time_start);
    }
    if (settings->seeds_randomness)
        state->random_calls = random_watched_calls(arena);
    if (settings->sorts_folders)
        state->folder_calls = folders_watched_calls(arena);
    return vdso_plan(arena, settings, state->clock_offset, &state->vdso, err);
}

static int become_traced(const struct determinism_tracer *state, int channel, struct error *err)
{
    struct arena *arena = state->tracer.arena;
    watched_calls calls = {0};
    VECTOR_EXTEND(arena, &calls, &state->clock_calls);
    VECTOR_EXTEND(arena, &calls, &state->random_calls);
    VECTOR_EXTEND(arena, &calls, &state->folder_calls);
    VECTOR_EXTEND(arena, &calls, &state->debugger_calls);
    if (message_expect(channel, TRACER_ATTACHED, "the tracer ended", err) < 0)
        return -1;
    return watched_calls_load(&calls, &(string_list){0}, err);
}

pid_t determinism_fork(struct arena *arena, const struct determinism *settings,
                       struct determinism_tracer **tracer, struct error *err)
{
    struct determinism_tracer *state = *tracer = ARENA_NEW(arena, struct determinism_tracer);
    state->settings = *settings;
    if (plan(arena, state, err) < 0)
        return -1;

    /* Only a dumpable child can be traced. No program runs yet that could make use of the moment.
     */
    struct child child;
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    pid_t pid = child_fork(&child, "the program", NULL, err);
    if (pid < 0)
        return -1;
    AUTO_CLOSE int channel = child.channel;
    if (pid == 0)
        return become_traced(state, channel, err);
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        error_errno(err, "hide the init's memory");
    else if (tracer_attach(&state->tracer, pid, err) < 0)
        error_prepend(err, "[determinism]");
    else if (message_send(channel, TRACER_ATTACHED, NO_PAYLOAD, -1) < 0)
        error_errno(err, "start the program");
    else
        return pid;
    kill(pid, SIGKILL);
    return -1;
}

static int refuse_32_bits(const struct task *task, struct error *err)
{
    return error_set(err, "process %d uses the 32-bit system calls", task->id);
}

static int follow_execution(struct determinism_tracer *state, struct task *task, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct program_start start;
    bool is_native = true;
    task_stack_pointer(task, &is_native);
    if (!is_native)
        return refuse_32_bits(task, err);
    if (!task_read_start(&arena, task, &start) || !vdso_apply(&state->vdso, task, start.vdso))
        return process_blame(task, err);
    struct traced_process *process = task->process;
    const char *path = path_join(&arena, "/", task_read_text(&arena, task, start.path) ?: "");
    snprintf(process->program, sizeof(process->program), "%s", path_name(path));
    process->vdso = start.vdso;
    return state->settings.seeds_randomness
               ? random_follow_execution(&state->tracer, task, &start, err)
               : 0;
}

static int follow_call(struct determinism_tracer *state, const struct trace_event *event,
                       struct error *err)
{
    struct task *task = event->task;
    const struct call *call = &task->call;
    if (call->filter_data != WATCHED_CALL_DATA) {
        task_skip_call(task, -ENOSYS); /* another filter's SCMP_ACT_TRACE, as without a tracer */
        return 0;
    }
    if (!call->is_native)
        return refuse_32_bits(task, err);
    if (watched_calls_have(&state->random_calls, call))
        return event->kind == TRACE_CALL ? random_before_call(task, err)
                                         : random_after_call(task, err);
    if (watched_calls_have(&state->folder_calls, call))
        return event->kind == TRACE_CALL ? folders_before_call(&state->folders, task, err)
                                         : folders_after_call(task, err);
    if (watched_calls_have(&state->debugger_calls, call))
        refuse_debugger(state, task);
    /* Where the vDSO cannot read the hardware, it makes the call, and adds the offset itself. */
    if (!watched_calls_have(&state->clock_calls, call) ||
        call->instruction - task->process->vdso < state->vdso.size)
        return 0;
    return event->kind == TRACE_CALL ? clock_before_call(state->clock_offset, task, err)
                                     : clock_after_call(state->clock_offset, task, err);
}

static int follow(struct determinism_tracer *state, const struct trace_event *event,
                  struct error *err)
{
    if (event->kind == TRACE_ENDED) {
        folders_forget(&state->folders, event->task->id);
        process_forget(event->task);
    }
    if (event->kind == TRACE_ENDED || event->kind == TRACE_NOTHING)
        return 0;
    if (!event->task->process && process_adopt(&state->tracer, &state->root, event->task, err) < 0)
        return -1;
    if (event->kind == TRACE_EXECUTED)
        return follow_execution(state, event->task, err);
    return event->kind == TRACE_CALL || event->kind == TRACE_RESULT ? follow_call(state, event, err)
                                                                    : 0;
}

int determinism_serve(struct determinism_tracer *tracer, struct trace_event *event,
                      struct error *err)
{
    if (!tracer_poll(&tracer->tracer, event))
        return 0;
    /* A task that has been killed meanwhile answers no request, and will do nothing more. */
    return follow(tracer, event, err) < 0 && task_is_still_stopped(event->task) ? -1 : 1;
}
