/*
 * Brings what a container sends to the gateway. Routes make its destinations local. nftables hands
 * each SYN, datagram and ping to the gateway and drops it. A SYN that the gateway sends again, with
 * a mark, goes to its listener, which then answers for that destination.
 */
#pragma once

#include "network/nftables.h"
#include "network/sandbox.h"
#include "network/special_addresses.h"

static inline size_t family_index(const struct subnet *address)
{
    return address->family == AF_INET6;
}

/* Sockets of the container's network. Those of IPv6 are -1 where it has none. */
struct capture {
    int packets; /* nflog's. A job's table lasts as long as it is open. */
    int listeners[FAMILY_COUNT];
    int admitters[FAMILY_COUNT], passers[FAMILY_COUNT]; /* raw, with those marks */
    unsigned port;                                      /* of the listeners */
};

MUST_USE int capture_open(struct capture *capture, const struct sandbox *sandbox,
                          const struct settings *settings, struct error *err);
void capture_close(struct capture *capture);

/* In the caller's network, a socket that is not caught. -1 with errno set. */
MUST_USE int capture_passing_socket(int family, int type);
