/* Runs a command unconfined under the tracer, standing in for it towards the caller. */
#pragma once

#include "linux/channel.h"
#include "runtime/relay.h"
#include "trace/tracer.h"

/* A call to stop at, unless the argument `index` has one of the bits `unless`, or is null. */
struct watched_call {
    const char *name;
    unsigned index;
    uint64_t unless;
    bool unless_null;
    uint64_t only_with; /* in place of those: only if it has these bits */
};
typedef VECTOR(struct watched_call) watched_calls;

/* Whether the filter that is made of them would stop at this call. */
bool watched_calls_have(const watched_calls *calls, const struct call *call);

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
