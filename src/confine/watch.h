/* The limits that the init enforces by polling /proc: when to look, and what counts as excess. */
#pragma once

#include <time.h>

#include "confine/usage/usage.h"
#include "oci/confinement.h"

struct watch {
    const struct confinement *limits;
    int64_t next_count, next_measure, end;        /* in nanoseconds, on the monotonic clock */
    bool crowded;                                 /* the last count was over the limit */
    bool killed_for_processes, killed_for_memory; /* since that limit was last kept */
    struct timespec timeout;
    enum error_reason reason; /* why watch_poll failed */
    struct memory_meter meter;
    bool wants_peak; /* set by the caller, as it takes more exact measurements */
    uint64_t peak;   /* the largest of those, in bytes */
};

/* Fails if there are limits and they could not be watched. A `time_ms` of 0 is no limit. */
MUST_USE int watch_start(struct watch *watch, const struct confinement *limits, int64_t time_ms,
                         struct error *err);

/*
 * Looks, if it is time to. Fails, and sets `reason`, on excess or where it cannot see.
 * `*timeout` is the time until the next call, or NULL if none is needed.
 */
MUST_USE int watch_poll(struct watch *watch, const struct timespec **timeout, struct error *err);
