/* A container's pseudoterminal. */
#pragma once

#include "oci/process.h"

/*
 * Inside the container's root, and as a session leader: makes a terminal of the container's own
 * devpts, gives it to the process's user, and takes it as standard streams and controlling
 * terminal. Returns the other end, which the caller owns.
 */
MUST_USE int terminal_create(const struct oci_process *process, struct error *err);
