/* The one path from a set-up process to execve. The table at the end of steps.c has the order. */
#pragma once

#include "linux/seccomp.h"
#include "oci/config.h"

enum confine_option {
    /* Exactly one of these says where the process stands. */
    IN_OUR_CONTAINER = 1 << 0,   /* our runtime has given it namespaces and a root */
    IN_OTHER_CONTAINER = 1 << 1, /* another runtime has, and has set its ids and limits too */
    ON_HOST = 1 << 2,            /* it has no namespaces of its own */

    WITH_INIT = 1 << 3,        /* it becomes an init, and a child of it the program */
    INIT_MAY_PTRACE = 1 << 4,  /* to measure processes that are not dumpable */
    HIDDEN = 1 << 5,           /* it is not dumpable, and must stay so */
    DIES_WITH_PARENT = 1 << 6, /* of SIGKILL */
    SOCKET_ACTIVATED = 1 << 7, /* LISTEN_PID names the program */
    KEEPS_KEYRING = 1 << 8,
    KEEPS_IDS = 1 << 9,
    KEEPS_BOUNDING_SET = 1 << 10,
    MAY_MOUNT = 1 << 11, /* in namespaces of its own, which any Landlock rule on files forbids */
    LAST_CONFINE_OPTION = MAY_MOUNT,
};

struct confine_plan {
    struct arena *arena;
    struct oci_config *config; /* `process` and `confinement`; in our container, all of it */
    unsigned options;
    struct oci_capabilities capabilities;
    VECTOR(struct seccomp_filter) filters; /* in the order of loading */

    unsigned preserve_fds;
    int channel;      /* to the launcher; -1 for none */
    int start_fifo;   /* takes the channel's place once the process is ready; -1 for none */
    int init_channel; /* this and `launcher` are as in struct init_options */
    pid_t launcher;

    /* Runs last, as confined as the program. It may be NULL. */
    int (*before_execute)(void *context, struct error *err);
    void *context;

    /* Set by the steps. */
    const char *program;
    size_t next_step;
};

/* Appends a linux.seccomp object, as seccomp_filter_compile takes it. Returns it, or NULL. */
MUST_USE const struct seccomp_filter *confine_add_filter(struct confine_plan *plan,
                                                         const struct json *rules, int cache,
                                                         struct error *err);

/*
 * With a channel, it sends SETUP_READY and awaits SETUP_START on the way, and sends a failure.
 * Without one it prints the failure. Either way it then exits.
 */
_Noreturn void confine_and_execute(struct confine_plan *plan);
