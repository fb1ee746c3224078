/*
 * Putting a process into a container, alike for `create` and `exec`. There is a file for each role:
 *
 *   launcher.c      stays outside, and does what takes the host's privileges
 *   intermediate.c  joins namespaces that exist, forks the process into them and ends
 *   process.c       makes the container if it is the first, and goes on to confine/steps.h
 */
#pragma once

#include "confine/steps.h"
#include "linux/namespaces.h"
#include "rootfs/rootfs.h"
#include "runtime/console.h"
#include "runtime/container.h"

struct launch {
    struct arena *arena;
    struct container *container;
    const struct create_options *options;
    struct oci_config config; /* for `exec`, with the new process in place of the first */
    struct rootfs *rootfs;    /* only for the first process */
    namespace_fds namespace_fds;

    /* Worked out by launch_plan. */
    int namespaces; /* all in which the process will differ from the launcher */
    struct confine_plan plan;

    /* These are -1 where there is none. */
    int procfs;
    int channel;    /* each side's own end */
    int start_fifo; /* of a detached container */
    int pidfd;
    int terminal; /* the master, where no console socket took it */

    pid_t pid;
    struct new_network network; /* in the process */
};

struct launch launch_new(struct container *container, const struct create_options *options);
void launch_close(struct launch *launch);
#define AUTO_LAUNCH __attribute__((cleanup(launch_close)))

/* With `config` and `namespace_fds` in place, checks and compiles the rest. `first` is false for
 * `exec`. */
MUST_USE int launch_plan(struct launch *launch, bool first, struct error *err);

/* Forks the process. From then on `pid` and `pidfd` are set, after a failure too. */
MUST_USE int launch_fork(struct launch *launch, struct error *err);
/* Sets what the process cannot set for itself, and lets it go on. */
MUST_USE int launch_place(struct launch *launch, struct error *err);
/* Serves the process until it is ready to start. */
MUST_USE int launch_follow(struct launch *launch, struct error *err);
/* Does the work of the three above, by CRIU. */
MUST_USE int launch_restore(struct launch *launch, struct error *err);
/* Gives the caller the pid file and the pidfd that it asked for. */
MUST_USE int launch_announce(struct launch *launch, struct error *err);

/* The parts of the launcher's work that a restore has too. */
void launch_give_pipes_to_user(const struct launch *launch);
MUST_USE int launch_run_runtime_hooks(const struct launch *launch, struct error *err);
/* To the console socket, or else into `terminal`. */
MUST_USE int launch_pass_terminal(struct launch *launch, int *master, struct error *err);

/*
 * Passes on signals, which are all blocked, the terminal and the container's readiness, until our
 * child `pid` ends. Returns its exit status.
 */
MUST_USE int foreground_wait(struct container *container, pid_t pid, struct console *console,
                             struct error *err);

/* The namespaces that the process is cloned into; it makes the others itself. */
uint64_t launch_clone_flags(const struct launch *launch);

_Noreturn void intermediate_main(struct launch *launch);
_Noreturn void process_main(struct launch *launch);
