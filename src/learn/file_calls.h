/* The system calls that name files, and what each asks of them. */
#pragma once

#include "learn/files.h"
#include "trace/tracer.h"

/* A call to stop at, unless the argument `index` has one of the bits `unless`, or is null. */
struct watched_call {
    const char *name;
    unsigned index;
    uint64_t unless;
    bool unless_null;
};
typedef VECTOR(struct watched_call) watched_calls;

void file_calls_list(struct arena *arena, watched_calls *calls);

struct file_observer {
    struct file_record record;
    struct map rows;
    bool used_directory; /* a relative path led to something that was more than looked at */
    bool was_shut_out;   /* a task kept its memory from us */
};

struct file_observer *file_observer_new(struct arena *arena);

/* Notes the task's latest call. Returns false if that is not one of these. */
bool file_observe(struct file_observer *observer, const struct task *task);

/* Notes a path that the task gave some other call. */
void file_observe_path(struct file_observer *observer, const struct task *task, const char *path,
                       enum intent intent);
