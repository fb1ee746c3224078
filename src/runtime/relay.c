#include "runtime/relay.h"

#include <limits.h>
#include <sys/param.h>

#include "base/clock.h"

static const struct timeout_signal {
    int signal;
    int grace; /* in milliseconds, until the next */
} timeout_signals[] = {
    {SIGTERM, 0},
    {SIGCONT, TIMEOUT_GRACE_MS}, /* a stopped program could not act on the SIGTERM */
    {SIGKILL, 1000},             /* spares an init, which accounts for the program as it reaps it */
    {SIGKILL, 0},
};

int relay_open(struct relay *relay, sigset_t signals, struct error *err)
{
    relay->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return relay->signals < 0 ? error_errno(err, "watch for signals") : 0;
}

void relay_close(struct relay *relay)
{
    close_fd(&relay->signals);
}

void relay_set_deadline(struct relay *relay, unsigned seconds)
{
    relay->due = seconds ? clock_milliseconds() + seconds * INT64_C(1000) : 0;
}

int64_t relay_longest_run(unsigned seconds)
{
    int64_t time = seconds * INT64_C(1000);
    for (size_t i = 0; seconds && i < ARRAY_LENGTH(timeout_signals); i++)
        time += timeout_signals[i].grace;
    return time;
}

/* Sends the signals that are due. Returns the time of the next, or INT64_MAX. */
static int64_t enforce_deadline(struct relay *relay, int64_t now)
{
    while (relay->due && now >= relay->due) {
        const struct timeout_signal *next = &timeout_signals[relay->timeouts++];
        bool last = relay->timeouts == ARRAY_LENGTH(timeout_signals);
        relay->time_out(relay->context, next->signal, last);
        relay->due = last ? 0 : now + next->grace;
    }
    return relay->due ?: INT64_MAX;
}

int relay_wait(struct relay *relay, struct pollfd *sources, size_t count, int timeout,
               struct error *err)
{
    int64_t now = clock_milliseconds();
    int64_t end = timeout < 0 ? INT64_MAX : now + timeout;
    sources[0] = (struct pollfd){.fd = relay->signals, .events = POLLIN};
    for (;;) {
        int64_t next_signal = enforce_deadline(relay, now);
        int left = (int)MIN(MIN(next_signal, end) - now, INT_MAX);
        int ready = TEMP_FAILURE_RETRY(poll(sources, count, left));
        if (ready < 0)
            return error_errno(err, "wait for the program");

        struct signalfd_siginfo info;
        if (sources[0].revents && read(relay->signals, &info, sizeof(info)) == sizeof(info)) {
            if (info.ssi_signo == SIGCHLD)
                return 1;
            relay->pass_on(relay->context, &info);
        }
        now = clock_milliseconds();
        if (ready > (sources[0].revents != 0) || now >= end)
            return 0;
    }
}
