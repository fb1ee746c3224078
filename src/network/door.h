/*
 * Rootless crun hides its container's process from a createRuntime hook. So a bundle for an
 * ordinary user has a createContainer hook as well: a process in the container's namespaces, which
 * can be entered. The two meet at a socket in the bundle, which then carries the verdict.
 */
#pragma once

#include "network/sandbox.h"

/* These return a socket. */
MUST_USE int door_listen(const struct sandbox *sandbox, struct error *err);
MUST_USE int door_knock(const struct sandbox *sandbox, struct error *err);
/* Waits for the knock, whose process it names, or for the container's end. Removes the socket. */
MUST_USE int door_answer(struct arena *arena, const struct sandbox *sandbox, int listener,
                         pid_t *visitor, struct error *err);
