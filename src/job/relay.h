/*
 * A job has a process group of its own, so that it cannot signal its caller's. The relay makes the
 * two groups act as one towards the terminal and the shell: they are interrupted, stopped and
 * continued together, and the terminal goes to whichever asks for it. All signals are blocked.
 */
#pragma once

#include <sys/signalfd.h>

#include "job/terminal.h"

struct relay {
    pid_t init;
    struct terminal terminal;
    bool stopping;    /* we were told to stop, and will when the program has */
    bool interrupted; /* Ctrl-C was typed */
};

/* Before the program starts. `init` is our child. The caller closes the terminal at the end. */
void relay_start(struct relay *relay, pid_t init);

/* A signal that came to the launcher. */
void relay_signal(struct relay *relay, const struct signalfd_siginfo *info);

/* A signal that the terminal sent to the job. */
void relay_terminal_signal(struct relay *relay, int signal);

/* The program was stopped. This may stop the launcher, and return only when it is continued. */
void relay_stop(struct relay *relay, int signal);
