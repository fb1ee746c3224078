/* Gives a program and all that it starts a chosen clock, seeded randomness and sorted folders. */
#pragma once

#include "linux/tracer.h"
#include "oci/confinement.h"

struct determinism_tracer;

/*
 * Returns as fork(2) does, with the child traced. If the caller ends, so do the child and all that
 * it starts. The caller must go on to call determinism_serve whenever it gets SIGCHLD.
 */
MUST_USE pid_t determinism_fork(struct arena *arena, const struct determinism *settings,
                                struct determinism_tracer **tracer, struct error *err);

/*
 * Handles one event, and reaps as tracer_poll does. Returns 1 if there was one, and 0 if not. After
 * a failure, the task is still stopped, and the caller must kill it.
 */
MUST_USE int determinism_serve(struct determinism_tracer *tracer, struct trace_event *event,
                               struct error *err);
