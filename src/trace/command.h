/* Runs a command unconfined under the tracer, standing in for it towards the caller. */
#pragma once

#include "linux/channel.h"
#include "linux/tracer.h"
#include "linux/watched_calls.h"
#include "runtime/relay.h"

struct watched_command {
    string_list args, env;
    watched_calls calls;
    string_list absent_calls; /* these answer ENOSYS */
    unsigned timeout;         /* in seconds; 0 for none */
    bool output_to_stderr;

    /* Set by the functions below. */
    struct tracer tracer;
    struct child child;
    struct relay relay;
    sigset_t relayed;
};

/* The command will be found in PATH as a job's is. */
MUST_USE int watched_start(struct arena *arena, struct watched_command *command, struct error *err);

/* As tracer_next, with a TRACE_INTERRUPTED several times a second. Passes signals on. */
struct trace_event watched_next(struct watched_command *command);

/* After the command's TRACE_ENDED: kills what it left running, and returns its exit status. */
MUST_USE int watched_finish(struct watched_command *command, int wait_status, struct error *err);
