/* A child process that works beside the launcher, and ends when the launcher does. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Starts as {0}. */
struct helper {
    pid_t pid;
    int socket; /* a stream to it, while it has a pid */
};

/* Must return once `socket` is at its end. */
typedef void helper_main(int socket, void *context);

/* The child blocks all signals, and has no descriptors but its socket and `keep`. */
MUST_USE int helper_start(struct helper *helper, helper_main *run, void *context, const int *keep,
                          size_t keep_count, struct error *err);
/* Tells it to end, without waiting for that. */
void helper_dismiss(const struct helper *helper);
/* Also waits. */
void helper_stop(struct helper *helper);
