/*
 * For a process that stands in for a program towards its own caller. While it waits, the relay
 * passes on the signals that it gets, and ends the program when its time is up.
 */
#pragma once

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/error.h"

enum {
    TIMEOUT_STATUS = 124,
    TIMEOUT_GRACE_MS = 5000, /* between SIGTERM and SIGKILL */
};

struct relay {
    /* Set by the caller. */
    void *context;
    /* Gets each signal but SIGCHLD. */
    void (*pass_on)(void *context, const struct signalfd_siginfo *info);
    /*
     * Sends a signal to all of the program's processes: SIGTERM, SIGCONT, and after the grace
     * period SIGKILL. A second SIGKILL is the `last`. Needed only with a deadline.
     */
    void (*time_out)(void *context, int signal, bool last);

    int signals;     /* a signalfd */
    int64_t due;     /* the next call of `time_out`, as clock_milliseconds counts; 0 for never */
    size_t timeouts; /* how often it has been called, so 0 unless the time is up */
};

/* The caller has blocked `signals`. Call relay_close even after a failure. */
MUST_USE int relay_open(struct relay *relay, sigset_t signals, struct error *err);
void relay_close(struct relay *relay);
#define AUTO_RELAY __attribute__((cleanup(relay_close)))

/* From now. 0 seconds is no deadline. */
void relay_set_deadline(struct relay *relay, unsigned seconds);
/* The milliseconds from relay_set_deadline(`seconds`) to the last SIGKILL; 0 for no deadline. */
int64_t relay_longest_run(unsigned seconds);

/*
 * Relays until one of `sources` is ready, a SIGCHLD comes, or `timeout` has passed. The arguments
 * are poll(2)'s, but the first of `sources` is left for the relay. Returns 1 after a SIGCHLD.
 */
MUST_USE int relay_wait(struct relay *relay, struct pollfd *sources, size_t count, int timeout,
                        struct error *err);
