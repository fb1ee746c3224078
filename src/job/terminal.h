/*
 * The controlling terminal, which the launcher's process group lends to the job's. The caller has
 * SIGTTOU blocked. Without a terminal, nothing here has an effect.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

struct terminal {
    int fd;         /* -1 if there is none */
    pid_t job;      /* the job's process group */
    pid_t borrower; /* the group that gets it next: the job's, or one that the job made */
    bool wanted;    /* the job is to have it whenever we are in the foreground */
    bool lent;
    bool has_modes;
    struct termios modes; /* as they were when it was first lent */
};

/* Lends it at once where the job reads and writes it. In a pipeline, a pager may need it more. */
void terminal_open(struct terminal *terminal, pid_t job);

bool terminal_is_with_job(const struct terminal *terminal);

/* Returns whether the job has it now, which it cannot while we are in the background. */
bool terminal_lend(struct terminal *terminal);

/* Returns whether our own group has it now. */
bool terminal_take_back(struct terminal *terminal);

/* Around a stop of the launcher, during which its shell has the terminal. */
void terminal_suspend(struct terminal *terminal);
void terminal_resume(struct terminal *terminal);

/* Once the job's processes are gone. Where they had the terminal, puts it back as it was. */
void terminal_close(struct terminal *terminal);
