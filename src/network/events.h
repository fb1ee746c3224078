/* What the loops of the gateway and of the interceptor share. */
#pragma once

#include <sys/epoll.h>

#define CONNECTION_EVENTS (EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLRDHUP | EPOLLET)

enum {
    EVENTS_AT_A_TIME = 64,
};

/* As epoll_wait. */
int events_await(int epoll, struct epoll_event events[EVENTS_AT_A_TIME], int timeout_ms);

/* Makes a connection's event come again, after the others. */
void events_repeat(int epoll, int socket);

/* So that a failure does not pass for the end of the data. */
void socket_reset_on_close(int socket);
