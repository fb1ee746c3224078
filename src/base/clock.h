/* Times as plain numbers. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 * 1000 * 1000 + time.tv_nsec;
}

/* With nanoseconds from 0 up, for a negative time too. */
static inline struct timespec timespec_of(int64_t nanoseconds)
{
    const int64_t second = INT64_C(1000) * 1000 * 1000;
    int64_t rest = (nanoseconds % second + second) % second;
    return (struct timespec){(nanoseconds - rest) / second, rest};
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
