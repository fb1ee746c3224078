#include "network/events.h"

#include <sched.h>
#include <sys/socket.h>

#include "base/clock.h"

enum {
    SPIN_NS = 50 * 1000,
};

/* An answer often comes sooner than a core that has gone idle takes to wake. */
int events_await(int epoll, struct epoll_event events[EVENTS_AT_A_TIME], int timeout_ms)
{
    int count = 0;
    for (int64_t end = clock_nanoseconds(CLOCK_MONOTONIC) + SPIN_NS;
         !(count = epoll_wait(epoll, events, EVENTS_AT_A_TIME, 0)) &&
         clock_nanoseconds(CLOCK_MONOTONIC) < end;)
        sched_yield();
    return count ?: epoll_wait(epoll, events, EVENTS_AT_A_TIME, timeout_ms);
}

void events_repeat(int epoll, int socket)
{
    epoll_ctl(epoll, EPOLL_CTL_MOD, socket,
              &(struct epoll_event){CONNECTION_EVENTS, {.fd = socket}});
}

void socket_reset_on_close(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}
