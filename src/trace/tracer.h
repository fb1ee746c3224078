/*
 * Follows a tree of processes with ptrace. A ptrace stop is invisible to the program, where the
 * wait for a seccomp notification can be ended by a signal, failing an `open` with EINTR.
 */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct call {
    const char *name; /* "" if it is not known */
    bool is_native;   /* not made through a 32-bit entry point */
    uint64_t args[6];
    int64_t result; /* once it has returned; an errno is negated */
};

/* LeakSanitizer traces its own process from a task that no tracer can follow. */
static inline bool call_starts_leak_check(const struct call *call)
{
    return text_equal(call->name, "clone") && call->args[0] & CLONE_UNTRACED;
}

/* A thread. */
struct task {
    pid_t id;
    bool is_process;
    struct call call;  /* the latest */
    bool wants_result; /* set by the observer, for that call */
    bool every_call;   /* set by the observer; else it stops only where a filter says so */
    /* The observer's: the descriptor on which it asked a name server, or connected to `listed`. */
    int name_socket;
    struct listed_address *listed;
};

enum trace_kind {
    TRACE_INTERRUPTED, /* a signal handler of ours ran */
    TRACE_NEW_TASK,
    TRACE_CALL,
    TRACE_RESULT,
    TRACE_EXECUTED,
    TRACE_STOPPED, /* by the signal in `status` */
    TRACE_ENDING,  /* /proc still shows its memory and descriptors */
    TRACE_ENDED,   /* with the wait status in `status` */
    TRACE_ALL_GONE,
};

struct trace_event {
    enum trace_kind kind;
    struct task *task;
    int status;
};

struct tracer {
    struct arena *arena;
    VECTOR(struct task *) tasks;
    struct task *held; /* stopped until the next event is asked for */
    int held_status;
    bool every_call; /* as if each task had that */
    /* Its end counts as TRACE_ALL_GONE, and its parent hears of that only when the tracer exits. */
    pid_t holds_end_of;
    bool is_ending;        /* that process */
    const char **names[2]; /* of calls by number: 32-bit and native */
};

/* Follows `pid` and all that it starts from now on. They are killed if this process ends. */
MUST_USE int tracer_attach(struct tracer *tracer, pid_t pid, struct error *err);

/* Lets the last event's task go on, and waits for the next event. It reaps any child of ours. */
struct trace_event tracer_next(struct tracer *tracer);

/* NULL if it is none of ours. */
struct task *tracer_find(const struct tracer *tracer, pid_t id);

/* These fail if the task is not dumpable, as ssh-agent makes itself. */
MUST_USE bool task_read(const struct task *task, uint64_t address, void *data, size_t length);
MUST_USE const char *task_read_text(struct arena *arena, const struct task *task, uint64_t address);

/* The number in a line of /proc/ID/status, such as "VmRSS", for each label. 0 if it is absent. */
void task_status(const struct task *task, const char *const *labels, uint64_t *values);

/* An entry of the vector that the kernel gave a 64-bit program, such as AT_EXECFN; or 0. */
uint64_t task_auxiliary_value(const struct task *task, uint64_t type);
