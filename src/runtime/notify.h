/*
 * sd_notify(3) for a container. It gets a socket of its own, and only its readiness is passed on:
 * the service manager would also believe a MAINPID, or take descriptors into store. Nothing here
 * has an effect on a container without a notify socket.
 */
#pragma once

#include "runtime/container.h"

/* Adds the mount and the variable to a config that is yet to be read. */
void notify_add_to_config(const struct container *container, struct json *config);
MUST_USE int notify_make_folder(const struct container *container, struct error *err);

/* Opens container->notifications, before the program starts. */
MUST_USE int notify_listen(struct container *container, struct error *err);

/* Takes one message. On READY=1, tells the manager, with `main` as the service's process. */
MUST_USE int notify_relay(struct container *container, pid_t main, struct error *err);
