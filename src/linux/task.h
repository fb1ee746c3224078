/* A thread that a tracer has stopped: its system call, memory, registers and descriptors. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/text.h"

struct call {
    const char *name; /* "" if it is not known */
    bool is_native;   /* not made through a 32-bit entry point */
    uint64_t args[6];
    uint32_t filter_data; /* of the newest filter that asked for the stop */
    uint64_t instruction; /* its address */
    int64_t result;       /* once it has returned; an errno is negated */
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
    struct traced_process *process; /* the observer's too */
};

/*
 * These fail with EPERM if the task has another user's ids or is not dumpable, as ssh-agent makes
 * itself, unless the tracer has CAP_SYS_PTRACE.
 */
MUST_USE bool task_read(const struct task *task, uint64_t address, void *data, size_t length);
MUST_USE const char *task_read_text(struct arena *arena, const struct task *task, uint64_t address);
MUST_USE bool task_write(const struct task *task, uint64_t address, const void *data,
                         size_t length);
/* Writes a word, also to read-only memory, or where the stack has yet to grow. */
MUST_USE bool task_poke(const struct task *task, uint64_t address, uint64_t word);
/* A copy of its descriptor, which the caller owns; or -1. `process` is the id of its process. */
MUST_USE int task_copy_descriptor(const struct task *task, pid_t process, int fd);

/* For a task that is stopped at a native call. They fail only where it has been killed. */
void task_set_argument(const struct task *task, unsigned index, uint64_t value); /* not the first */
void task_set_result(const struct task *task, int64_t result);
/* Before the call is made: has it return `result` instead. */
void task_skip_call(const struct task *task, int64_t result);

/* False if it has been killed since the tracer's last event, although it may have stopped to exit.
 */
bool task_is_still_stopped(const struct task *task);

/* 0 where it has been killed. `*is_native` may be NULL. */
uint64_t task_stack_pointer(const struct task *task, bool *is_native);

/* The number in a line of /proc/ID/status, such as "VmRSS", for each label. 0 if it is absent. */
void task_status(const struct task *task, const char *const *labels, uint64_t *values);

/* What the kernel has put on the stack of a 64-bit program that has just been executed. */
struct program_start {
    VECTOR(uint64_t) arguments; /* these are all addresses in the task, or 0 */
    uint64_t path, random_bytes, vdso;
};
MUST_USE bool task_read_start(struct arena *arena, const struct task *task,
                              struct program_start *start);
