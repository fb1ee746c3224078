/* Joins our standard streams to a container's terminal, for a process in the foreground. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

struct console {
    int master;   /* -1 if there is no terminal; not owned */
    bool reading; /* our input has not ended */
    bool raw;     /* `saved` is to be put back */
    struct termios saved;
    char pending[4096]; /* input that the terminal has not taken yet */
    size_t pending_length;
};

enum {
    CONSOLE_SOURCES = 2
};

/* Sets the size, and leaves line editing, echo and signal keys to the container's terminal. */
void console_open(struct console *console, int master);
void console_resize(const struct console *console);

/* What to wait for, and what to do once it has come. */
void console_prepare_poll(const struct console *console, struct pollfd sources[CONSOLE_SOURCES]);
void console_transfer(struct console *console, const struct pollfd sources[CONSOLE_SOURCES]);

/* Passes on the last output, and puts our terminal back as it was. */
void console_close(struct console *console);
