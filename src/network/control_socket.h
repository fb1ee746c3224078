/*
 * Rootless crun does not let a createRuntime hook enter the namespaces of the container's process.
 * So a bundle for an ordinary user also has a createContainer hook, whose process is in those
 * namespaces and can be entered. It connects to a socket in the bundle, which tells the daemon its
 * pid, and waits there until the network is ready.
 */
#pragma once

#include "network/sandbox.h"

/* These return a socket. */
MUST_USE int control_socket_listen(const struct sandbox *sandbox, struct error *err);
MUST_USE int control_socket_connect(const struct sandbox *sandbox, struct error *err);
/* Waits for a connection, or fails when the container ends. Removes the socket's file. */
MUST_USE int control_socket_accept(struct arena *arena, const struct sandbox *sandbox, int listener,
                                   pid_t *peer_pid, struct error *err);
