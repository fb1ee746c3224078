/* Runs a command unconfined under the tracer, standing in for it towards the caller. */
#pragma once

#include <signal.h>

#include "learn/file_calls.h"

struct watched_command {
    string_list args, env;
    watched_calls calls;
    string_list absent_calls; /* these answer ENOSYS */
    unsigned timeout;         /* in seconds; 0 for none */
    bool frees_output;        /* its standard output goes to standard error */

    /* Set by the functions below. */
    struct tracer tracer;
    pid_t pid;
    int failure; /* where the child says why it could not execute */
    int64_t deadline;
    bool timed_out;
};

/* The command will be found in PATH as a job's is. */
MUST_USE int watched_start(struct arena *arena, struct watched_command *command, struct error *err);

/* As tracer_next, with a TRACE_INTERRUPTED several times a second. Passes signals on. */
struct trace_event watched_next(struct watched_command *command);

/* After the command's TRACE_ENDED: kills what it left running, and returns its exit status. */
MUST_USE int watched_finish(struct watched_command *command, int wait_status, struct error *err);
