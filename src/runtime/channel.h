/*
 * What a launcher and the process that it is setting up say to each other, over a packet socket or
 * a detached container's FIFO. Either side takes end-of-file for the other's failure.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum message_type {
    /* From the launcher. */
    MESSAGE_MAPPED, /* you are known, and have your id maps */
    MESSAGE_PLACED, /* your cgroups are ready, and your priorities set */
    MESSAGE_HOOKED, /* the runtime's hooks have run */
    MESSAGE_START,
    /* To the launcher. */
    MESSAGE_FORKED,   /* from the intermediate process, with the `pid` of the real one */
    MESSAGE_MOUNTED,  /* with a routing socket, if there are network devices to move */
    MESSAGE_TERMINAL, /* with the master */
    MESSAGE_LISTENER, /* with seccomp's notification descriptor */
    MESSAGE_READY,
    MESSAGE_FAILED, /* with `error` */
};

struct message {
    enum message_type type;
    pid_t pid;
    struct error error;
};

/* The launcher's side. A process that has gone is no error until its answer is read. */
MUST_USE int channel_tell(int channel, enum message_type type, struct error *err);
/* Returns the message's type, or fails on MESSAGE_FAILED. The caller owns `*fd`, if not -1. */
MUST_USE int channel_receive(int channel, pid_t *pid, int *fd, struct error *err);
/* After MESSAGE_START, where end-of-file means that execve has closed the other end. */
MUST_USE int channel_await_execution(int channel, struct error *err);

/* The process's side, in plain reads and writes, which even a strict filter allows. */
MUST_USE int channel_await(int channel, enum message_type type, struct error *err);
MUST_USE int channel_report(int channel, enum message_type type, pid_t pid, struct error *err);
MUST_USE int channel_hand_over(int channel, enum message_type type, int fd, struct error *err);
/* Reports the error, and exits with the status that a shell would give it. */
_Noreturn void channel_fail(int channel, const struct error *err);
