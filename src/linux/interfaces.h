/* Network interfaces. */
#pragma once

#include "oci/namespaces.h"

/* A routing socket of the caller's network namespace, which the caller owns. */
MUST_USE int interfaces_open(struct error *err);

/*
 * Moves a host's interface to the process `pid`, from whose namespace `inside` is a routing
 * socket, and sets it up. It keeps its permanent addresses of global scope.
 */
MUST_USE int interfaces_move(const struct oci_net_device *device, pid_t pid, int inside,
                             struct error *err);
