/* Carries one TCP connection from one loopback to the other. */
#pragma once

#include <netinet/in.h>

#include "network/sandbox.h"

enum {
    LOOPBACK_COUNT = 2, /* 127.0.0.1, then ::1 */
};

struct loopback_address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    };
    socklen_t size;
};

struct loopback_address loopback_address(size_t loopback, unsigned port);

/* A TCP socket for `address`, in `sandbox`, or on the host if that is NULL. -1 with errno set. */
MUST_USE int loopback_socket(const struct sandbox *sandbox, const struct loopback_address *address,
                             int flags);

/*
 * Joins the next client of `listener` to `port` in `target`, which is NULL for the host.
 * Returns false if it could take none.
 */
MUST_USE bool stream_accept(int listener, const struct sandbox *target, unsigned port);

unsigned stream_count_open(void);
/* How many connections have yet to deliver all that the job sent. */
unsigned stream_count_draining(void);
