/*
 * A job has a process group of its own, so that it cannot signal its caller's. The relay makes the
 * two groups act as one towards the terminal and the shell: they are interrupted, stopped and
 * continued together, and the terminal goes to whichever asks for it. All signals are blocked.
 */
#pragma once

#include <sys/signalfd.h>

#include "confine/init.h"
#include "job/keeper.h"
#include "job/terminal.h"

struct relay {
    pid_t init;
    const struct keeper *keeper; /* or NULL */
    struct terminal terminal;
    unsigned continues; /* how often we have continued the job */
    int stopping;       /* the signal that told us to stop, as we will when the program has */
    bool interrupted;   /* Ctrl-C was typed */
};

/*
 * Before the program starts. `init` is our child, or the keeper's where there is one. The caller
 * closes the terminal at the end.
 */
void relay_start(struct relay *relay, pid_t init, const struct keeper *keeper);

/* Signals the job's process group, and the program's if it has left that. */
void relay_to_group(struct relay *relay, int signal);

/* A signal that came to the launcher. */
void relay_signal(struct relay *relay, const struct signalfd_siginfo *info);

/*
 * A signal that the terminal sent to the job, or a stop of the program. This may stop the launcher,
 * and return only when it is continued.
 */
void relay_event(struct relay *relay, const struct init_event *event);
