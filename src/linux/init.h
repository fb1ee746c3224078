/*
 * A job's pid 1. It reaps, passes on signals that come from outside, watches the limits, and ends
 * with the program's status, upon which the kernel kills the rest of the pid namespace.
 */
#pragma once

#include "oci/confinement.h"

/* A signal that is sent to the init with sigqueue and this value goes to the process group. */
enum {
    INIT_SIGNAL_THE_GROUP = 0x67727570
};

/* One packet from the init to its supervisor, which is out of the reach of its signals. */
struct init_event {
    enum {
        INIT_TERMINAL_SIGNAL, /* the terminal sent `signal` to the job's process group */
        INIT_PROGRAM_STOPPED, /* by `signal` */
        INIT_PROGRAM_KILLED,  /* by `signal` */
        INIT_ENDED_JOB,       /* for the reason in `message` */
    } kind;
    int signal;
    char message[256];
};

/*
 * Returns in a child, in which no signal is blocked or ignored. The caller becomes the init, and
 * keeps no descriptor but standard error and `supervisor`, a packet socket or 0 for none.
 */
MUST_USE int init_fork_program(const struct confinement *confinement, int supervisor,
                               struct error *err);
