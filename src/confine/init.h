/*
 * A job's pid 1. It reaps, passes on signals that come from outside, watches the limits, and ends
 * with the program's status, upon which the kernel kills the rest of the pid namespace.
 */
#pragma once

#include <signal.h>

#include "oci/confinement.h"

/*
 * Sent to the init with sigqueue, has it send the signal that is its value to the job's process
 * group. A real-time signal keeps its order, whereas a stop and a SIGCONT cancel each other.
 */
#define INIT_SIGNAL_THE_GROUP SIGRTMAX

enum init_event_kind {
    INIT_TERMINAL_SIGNAL, /* the terminal sent `signal` to the job's process group */
    INIT_PROGRAM_STOPPED, /* by `signal` */
    INIT_PROGRAM_KILLED,  /* by `signal` */
    INIT_OVER_PROCESSES,  /* it has ended the job for this limit, as `message` tells the user */
    INIT_OVER_MEMORY,     /* likewise */
    INIT_OVER_TIME,       /* likewise, for the time in the request */
    INIT_MEMORY_PEAK,     /* of `bytes`; sent last, on request */
};

/* One packet from the init to its supervisor, which is out of the reach of its signals. */
struct init_event {
    enum init_event_kind kind;
    int signal;
    unsigned continues; /* how often it had been asked to continue the group by then */
    uint64_t bytes;
    char message[256];
};

/* The one packet from the supervisor. If there is one, it is sent before the start. */
struct init_request {
    bool peak;       /* send INIT_MEMORY_PEAK */
    int64_t time_ms; /* end the job after so long, should the supervisor be stopped; 0 for never */
};

/*
 * The way from the init's child to the program. No signal is blocked or ignored there. Until `run`
 * executes or exits, it has the init's own memory, which saves copying that, and the init sleeps.
 */
struct program_start {
    int (*run)(void *context); /* returns an exit status, if at all */
    void *context;
};

/* First in main. Leaves no pointer to the kernel's copy of the strings, which an init blanks. */
void init_move_arguments(struct arena *arena, char **argv);

/*
 * The caller becomes the init, and keeps no descriptor but standard error and `supervisor`, a
 * packet socket or 0 for none. Returns only on failure. It comes before confine_process and the
 * filters, which could deny what the init needs.
 */
MUST_USE int init_become(const struct confinement *confinement, int supervisor,
                         struct program_start start, struct error *err);

/*
 * The same for a caller that leads a process group and is no pid 1. It takes signals from
 * `launcher` alone, and leaves it to its parent to end the rest of the job.
 */
MUST_USE int init_become_subreaper(const struct confinement *confinement, int supervisor,
                                   pid_t launcher, struct program_start start, struct error *err);
