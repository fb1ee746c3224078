/*
 * A job has a process group of its own, so that it cannot signal its caller's. This makes the
 * two groups act as one towards the terminal and the shell: they are interrupted, stopped and
 * continued together, and the terminal goes to whichever asks for it. All signals are blocked.
 */
#pragma once

#include <sys/signalfd.h>

#include "confine/init.h"
#include "job/isolation.h"
#include "job/terminal.h"

struct job_control {
    struct isolation *isolation;
    struct terminal terminal;
    unsigned continues; /* how often we have continued the job */
    int stopping;       /* the signal that told us to stop, as we will when the program has */
    bool interrupted;   /* Ctrl-C was typed */
};

/* Before the program starts. The caller closes the terminal at the end. */
void job_control_start(struct job_control *control, struct isolation *isolation);

/* Signals the job's process group, and the program's if it has left that. */
void job_control_signal_group(struct job_control *control, int signal);

/* A signal that came to the launcher. */
void job_control_pass_on(struct job_control *control, const struct signalfd_siginfo *info);

/*
 * A signal that the terminal sent to the job, or a stop of the program. This may stop the launcher,
 * and return only when it is continued.
 */
void job_control_follow(struct job_control *control, enum init_message kind,
                        const struct init_event *event);
