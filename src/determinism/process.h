/* What is kept of each traced process. Its threads share it. */
#pragma once

#include "base/map.h"
#include "linux/tracer.h"

/* Bytes that depend on nothing but the key. */
struct stream {
    uint64_t key, position;
    uint64_t children; /* how many streams have been derived from it */
};

struct traced_process {
    struct arena arena;
    pid_t id;
    uint64_t vdso; /* its address */
    struct stream stream;
    char program[16];       /* the name by which it was last executed, cut short */
    unsigned refused_names; /* of temporary files */
    /* A job runner, such as `make -j`, starts its children in an order that varies. */
    pid_t job_runner;    /* its parent, if that is one, until it executes a program */
    struct map commands; /* if it is one itself, how many of its children have run each */
};

void stream_take(struct stream *stream, uint8_t *bytes, size_t length);
struct stream stream_derive(const struct stream *parent, uint64_t label);

/* Sets the `process` of a new task. */
MUST_USE int process_adopt(const struct tracer *tracer, struct traced_process *root,
                           struct task *task, struct error *err);
/* For a task that has ended. A process's first thread is the last to be reported. */
void process_forget(struct task *task);

/* Fails with errno, for a task that cannot be read or changed. */
MUST_USE int process_blame(const struct task *task, struct error *err);
/* The same, unless the call fails by itself for that bad address or descriptor. */
MUST_USE int process_blame_unless_invalid(const struct task *task, struct error *err);
