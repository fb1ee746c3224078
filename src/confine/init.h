/*
 * The parent of a confined program, usually pid 1. It reaps, passes on signals that come from
 * outside, watches the limits, traces the program if it is to repeat, and ends with its status,
 * upon which the kernel kills the rest of the pid namespace.
 */
#pragma once

#include <signal.h>

#include "oci/confinement.h"

/*
 * Sent to the init with sigqueue, has it send the signal that is its value to its process
 * group. A real-time signal keeps its order, whereas a stop and a SIGCONT cancel each other.
 */
#define INIT_SIGNAL_THE_GROUP SIGRTMAX

/* The messages between the init and its supervisor, which is out of the reach of its signals. */
enum init_message {
    INIT_REQUEST,         /* to the init, before the start; the others carry a struct init_event */
    INIT_TERMINAL_SIGNAL, /* the terminal sent `signal` to the init's process group */
    INIT_PROGRAM_STOPPED, /* by `signal` */
    INIT_PROGRAM_KILLED,  /* by `signal` */
    INIT_ENDED_PROGRAM,   /* for `reason`, with the details in `cause` */
    INIT_MEMORY_PEAK,     /* of `bytes`; sent last, on request */
};

struct init_request {
    bool peak;       /* send INIT_MEMORY_PEAK */
    int64_t time_ms; /* end the program after so long, should the supervisor be stopped; or 0 */
};

struct init_event {
    int signal;
    unsigned continues; /* how often it had been asked to continue the group by then */
    uint64_t bytes;
    enum error_reason reason;
    char cause[256];
};

struct init_options {
    const struct confinement *limits;
    int channel; /* to the supervisor; 0 for none */
    /*
     * 0 for a pid 1. Otherwise the init is a subreaper that leads a process group. It takes signals
     * from this process alone, and leaves it to its parent to end what outlives the program.
     */
    pid_t launcher;
    /*
     * Runs in the init's child, with no signal blocked or ignored. Until it executes or exits, it
     * may have the init's own memory, which saves copying that, while the init sleeps.
     */
    int (*start_program)(void *context);
    void *context;
};

/* First in main. Leaves no pointer to the kernel's copy of the strings, which an init blanks. */
void init_move_arguments(struct arena *arena, char **argv);

/*
 * The caller becomes the init, and keeps no descriptor but standard error and its channel. Returns
 * only on failure.
 */
MUST_USE int init_become(const struct init_options *options, struct error *err);
