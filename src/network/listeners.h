/* What the sockets of a network are doing, from the folder in /proc of a task that is in it. */
#pragma once

#include "network/settings.h"

/* Adds the ports on which a socket waits for anyone who comes to 127.0.0.1 or ::1. */
void listeners_find(const char *task, enum protocol protocol, struct port_set *ports);

/* How many TCP sockets listen, or have not finished sending. */
unsigned listeners_count_busy(const char *task);

static inline bool port_policy_wants(const struct port_policy *policy,
                                     const struct port_set *in_use, unsigned port)
{
    return port_set_has(&policy->listed, port) ||
           (port_set_has(&policy->allowed, port) && port_set_has(in_use, port));
}
