/* Standing in for a container's process, towards the caller of `run` or `exec`. */
#pragma once

#include "runtime/console.h"
#include "runtime/container.h"

/*
 * Passes on signals, which are all blocked, the terminal and the container's readiness, until our
 * child `pid` ends. Returns its exit status.
 */
MUST_USE int foreground_wait(struct container *container, pid_t pid, struct console *console,
                             struct error *err);
