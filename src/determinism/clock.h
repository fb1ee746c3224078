/* The wall clock in system calls. `offset` is what the tasks' clock is ahead by, in nanoseconds. */
#pragma once

#include "determinism/process.h"
#include "linux/watched_calls.h"

/* In whole microseconds, so that gettimeofday agrees with the other calls. */
int64_t clock_offset_to(int64_t instant);

watched_calls clock_watched_calls(struct arena *arena);
MUST_USE int clock_before_call(int64_t offset, struct task *task, struct error *err);
MUST_USE int clock_after_call(int64_t offset, const struct task *task, struct error *err);
