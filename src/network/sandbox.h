/*
 * The container that the helper serves. The helper stays in the host's network, where it resolves
 * names; short-lived threads enter the container's.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct sandbox {
    const char *id, *bundle;
    pid_t pid;
    int process; /* a pidfd */

    int member; /* a pidfd of a process in its namespaces, while the network is being set up */
    int network;
};

/* From the state that a runtime gives a hook on standard input. */
MUST_USE int sandbox_read_state(struct arena *arena, struct sandbox *sandbox, struct error *err);

/* Finds its namespaces through `member`. Refuses the caller's own network. */
MUST_USE int sandbox_open(struct arena *arena, struct sandbox *sandbox, pid_t member,
                          struct error *err);

/* Gives an ordinary user the capabilities for sandbox_run. The process must have one thread. */
MUST_USE int sandbox_join_user_namespace(const struct sandbox *sandbox, struct error *err);

typedef int sandbox_task(void *context, struct error *err);

/* Runs `task` in the container's network. The sockets that it opens belong there for good. */
MUST_USE int sandbox_run(const struct sandbox *sandbox, sandbox_task *task, void *context,
                         struct error *err);

/* Runs `work` in a thread that nobody waits for. Returns -1 with errno set. */
MUST_USE int thread_start(void *(*work)(void *context), void *context);
