/*
 * What a launcher and the process that it is setting up say to each other, over a channel or a
 * detached container's FIFO. Either side takes end of file for the other's failure.
 */
#pragma once

#include "linux/channel.h"

enum setup_message {
    /* From the launcher. */
    SETUP_MAPPED,    /* your id maps are written */
    SETUP_PLACED,    /* your cgroups are ready, and your priorities set */
    SETUP_HOOKED,    /* the runtime's hooks have run */
    SETUP_START = 3, /* containers that an earlier version created wait for this number */
    /* To the launcher. */
    SETUP_FORKED,   /* from the intermediate process, with the pid of the real one */
    SETUP_MOUNTED,  /* with a routing socket, if there are network devices to move */
    SETUP_TERMINAL, /* with the master */
    SETUP_LISTENER, /* with seccomp's notification descriptor */
    SETUP_READY,    /* with its pid, where the launcher is not its parent */
};

#define SETUP_DIED                                                                          \
    "the container's process died before its program could start; its memory limit or its " \
    "seccomp rules may be too tight"

/* The launcher's side. A process that has gone is no error until its answer is read. */
MUST_USE int setup_tell(int channel, enum setup_message kind, struct error *err);
/* Sends SETUP_START, and returns once the program runs. */
MUST_USE int setup_start(int channel, struct error *err);

/* The process's side. */
MUST_USE int setup_await(int channel, enum setup_message kind, struct error *err);
MUST_USE int setup_hand_over(int channel, enum setup_message kind, int fd, struct error *err);
