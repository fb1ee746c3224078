/* Times as plain numbers. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 * 1000 * 1000 + time.tv_nsec;
}

static inline int64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return nanoseconds_of(time);
}

/* On the monotonic clock. */
static inline int64_t clock_milliseconds(void)
{
    return clock_nanoseconds(CLOCK_MONOTONIC) / 1000 / 1000;
}
