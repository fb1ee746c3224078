/* For processes that stand in for a program: they wait for signals, and never handle one. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/*
 * Blocks every signal, and returns those to wait for: all but the ones that were being ignored,
 * which the caller (nohup, a script's `&`) does not want the program to get.
 */
sigset_t signals_hold(void);

/* Leaves no signal blocked or ignored, as a program expects. */
void signals_reset(void);

/* Lets a blocked signal that is pending stop or end the caller. It is blocked again afterwards. */
void signal_let_through(int signal);

/* SIGTSTP, SIGTTIN and SIGTTOU. */
bool signal_is_terminal_stop(int signal);

/* The exit status that a shell gives for a wait status: its code, or 128 + the signal. */
int exit_status_of(int wait_status);
