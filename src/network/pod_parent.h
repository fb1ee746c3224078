/*
 * podman 5 waits for a container's conmon to exit, and conmon, a subreaper, waits for all that the
 * container's hooks leave behind. A pod's gateway outlasts the container that brings it, so it must
 * descend from the pause container's conmon instead. That container has none of the pod's
 * annotations, so each of podman's pods gets an idle process, which runs the hook for the others.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/* Leaves that process behind. It listens in the pod's `folder`, and removes it when `pause` ends.
 */
MUST_USE int pod_parent_start(struct arena *arena, const char *folder, pid_t pause,
                              struct error *err);

/* Returns a channel to it, or -1 if the pod has none or it is what started the caller. */
int pod_parent_connect(const char *folder);

/*
 * Has it run the hook with `args`, our environment and our descriptors. Returns the exit status.
 * It refuses a caller that has `folder` only on a read-only mount.
 */
MUST_USE int pod_parent_run_hook(int channel, const char *folder, char *const *args,
                                 struct error *err);
