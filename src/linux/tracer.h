/*
 * Follows a tree of processes with ptrace. A ptrace stop is invisible to the program, where the
 * wait for a seccomp notification can be ended by a signal, failing an `open` with EINTR.
 */
#pragma once

#include "base/error.h"
#include "linux/task.h"

enum trace_kind {
    TRACE_INTERRUPTED, /* a signal handler of ours ran */
    TRACE_NOTHING,     /* only from tracer_poll: a stop that concerns no observer */
    TRACE_NEW_TASK,    /* in the order in which each thread made them */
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
    pid_t awaited;               /* a task that has been made, and is yet to stop */
    VECTOR(struct task *) spare; /* of those that have ended, to be used again */
    bool every_call;             /* as if each task had that */
    /* An ignored signal ends a timed wait with EINTR, where a restart would begin it afresh. */
    bool keeps_timeouts;
    /* Its end counts as TRACE_ALL_GONE, and its parent hears of that only when the tracer exits. */
    pid_t holds_end_of;
    bool is_ending;        /* that process */
    const char **names[2]; /* of calls by number: 32-bit and native */
};

/* Follows `pid` and all that it starts from now on. They are killed if this process ends. */
MUST_USE int tracer_attach(struct tracer *tracer, pid_t pid, struct error *err);

/* Lets the last event's task go on, and waits for the next event. It reaps any child of ours. */
struct trace_event tracer_next(struct tracer *tracer);

/* As tracer_next, but returns false in place of waiting. */
bool tracer_poll(struct tracer *tracer, struct trace_event *event);

/* NULL if it is none of ours. */
struct task *tracer_find(const struct tracer *tracer, pid_t id);
