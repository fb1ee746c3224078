/*
 * Sorted listings. The tracer answers getdents itself, and keeps the index of the next entry as the
 * descriptor's position, so seeking, dup and fork work unwatched.
 */
#pragma once

#include "determinism/process.h"
#include "linux/watched_calls.h"

struct folders {
    struct arena *arena;
    VECTOR(struct listing *) listings;
    size_t size; /* of them all, in bytes */
};

watched_calls folders_watched_calls(struct arena *arena);
MUST_USE int folders_before_call(struct folders *folders, struct task *task, struct error *err);
MUST_USE int folders_after_call(const struct task *task, struct error *err);
void folders_forget(struct folders *folders, pid_t process);
