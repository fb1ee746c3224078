/*
 * A network namespace takes longer to make than all the others together, and as long as the root
 * does. So a short-lived task makes it on another core meanwhile.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/* Starts as {0}, which is "none is wanted". */
struct new_network {
    bool pending;
    pid_t maker;
    int socket; /* in the namespace, which it keeps alive; negative if none was made */
};

void new_network_begin(struct arena *arena, struct new_network *network);

/* Moves the caller into it, with loopback up. Does nothing where none is pending. */
MUST_USE int new_network_enter(struct new_network *network, struct error *err);

/* Sets loopback up in the network namespace of another process. */
MUST_USE int network_raise_loopback_of(int pidfd, struct error *err);
