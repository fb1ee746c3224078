/* Stands in for a job's program towards the caller, from its start to its end. */
#pragma once

#include "job/isolation.h"
#include "job/job_control.h"
#include "job/outcome.h"
#include "learn/explain.h"
#include "protect/watcher.h"
#include "runtime/relay.h"

struct job_options {
    const char *name;            /* NULL for one of our choosing */
    const struct json *profiles; /* for `inspect` */
    bool tells_blocked;          /* even if the job succeeds */
    unsigned preserve_fds;
    unsigned timeout;                        /* in seconds; 0 for none */
    struct explainer *explainer;             /* or NULL */
    struct workspace *base;                  /* a kept workspace to start from, or NULL */
    const struct translate_request *request; /* to translate again on top of that */
};

struct supervisor {
    const struct job_options *options;
    struct job_outcome *outcome;
    int channel, init_end; /* our end of the channel to the init, and the one to give it */
    struct isolation *isolation;
    struct relay relay;
    struct job_control control;
    struct watcher watcher;
};

/*
 * Before the job is set up. Signals stay blocked from here on, so that none cuts short the caller's
 * clearing up. Call supervisor_close even after a failure.
 */
MUST_USE int supervisor_open(struct supervisor *job, const struct job_options *options,
                             struct job_outcome *outcome, struct error *err);
void supervisor_close(struct supervisor *job);
#define AUTO_SUPERVISOR __attribute__((cleanup(supervisor_close)))

/*
 * Starts the job and reaps it, after a failure too. Returns its exit status, or -1.
 *
 * Standard input and output and the preserved descriptors pass to the job: ours become /dev/null.
 * If Ctrl-C killed the program, this process will die of SIGINT as it exits, which ends a script.
 */
MUST_USE int supervisor_run(struct supervisor *job, struct isolation *isolation, struct error *err);

/* After the job's own output: prints the limit that ended it, if one did. */
void supervisor_tell_ending(const struct supervisor *job);
