/* Seeded randomness. The kernel makes each call, and the tracer replaces the bytes that it gave. */
#pragma once

#include "determinism/process.h"
#include "linux/watched_calls.h"

watched_calls random_watched_calls(struct arena *arena);
MUST_USE int random_before_call(struct task *task, struct error *err);
MUST_USE int random_after_call(const struct task *task, struct error *err);
MUST_USE int random_follow_execution(const struct tracer *tracer, const struct task *task,
                                     const struct program_start *start, struct error *err);
