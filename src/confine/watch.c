#include "confine/watch.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "format/log.h"

enum {
    MILLISECOND = 1000 * 1000,
    SECOND = 1000 * MILLISECOND,
    COUNT_INTERVAL = 100 * MILLISECOND,
    SHORTEST_INTERVAL = 20 * MILLISECOND,
    LONGEST_INTERVAL = 250 * MILLISECOND,
    FILL_RATE = 4,     /* bytes of fresh memory that a program is taken to fill in a nanosecond */
    REST_PER_WORK = 20 /* keeps measuring to about a twentieth of a core */
};

/* What `exec` started goes first, but not twice running. Returns whether the program may go on. */
static bool kill_execs(bool *has_tried, const char *limit)
{
    if (*has_tried || !usage_kill_marked())
        return false;
    *has_tried = true;
    log_warning("killed what `exec` started, as the limit on %s was exceeded", limit);
    return true;
}

/* Excess must be seen twice running: the tail of one pipeline may overlap the head of the next. */
static int check_processes(struct watch *watch, struct error *err)
{
    uint64_t limit = watch->limits->processes;
    int crowded = usage_has_more_processes(limit, err);
    watch->reason = crowded < 0 ? REASON_CANNOT_COUNT_PROCESSES : REASON_OVER_PROCESSES;
    if (crowded < 0)
        return -1;
    watch->killed_for_processes &= crowded;
    if (crowded && watch->crowded && !kill_execs(&watch->killed_for_processes, "processes"))
        return error_set(err, "it ran more processes at one time than its limit of %" PRIu64,
                         limit);
    watch->crowded = crowded;
    watch->next_count = clock_nanoseconds(CLOCK_MONOTONIC) + COUNT_INTERVAL;
    return 0;
}

/* Looks again before the program could fill what is left, and rests longer only if safe. */
static int64_t measuring_interval(uint64_t limit, uint64_t used, int64_t work)
{
    int64_t to_limit = (int64_t)((limit - used) / FILL_RATE);
    int64_t to_half_over = to_limit + (int64_t)(limit / 2 / FILL_RATE);
    int64_t interval = MIN(MAX(to_limit, work * REST_PER_WORK), MAX(to_half_over, work));
    return MIN(MAX(interval, SHORTEST_INTERVAL), LONGEST_INTERVAL);
}

/* Measures only as exactly as it takes to know that the limit is kept, and the peak. */
static int measure_memory(struct watch *watch, uint64_t *used, struct error *err)
{
    uint64_t limit = watch->limits->memory;
    if (usage_measure_memory(&watch->meter, USAGE_AT_MOST, used, err) < 0)
        return -1;
    if (*used <= (watch->wants_peak ? watch->peak : limit))
        return 0;
    if (usage_measure_memory(&watch->meter, USAGE_EXACT, used, err) < 0)
        return -1;
    /* A process that ended meanwhile has passed its share of pages to others. */
    if (*used > limit && usage_measure_memory(&watch->meter, USAGE_EXACT, used, err) < 0)
        return -1;
    watch->peak = MAX(watch->peak, *used);
    return 0;
}

static int check_memory(struct watch *watch, struct error *err)
{
    uint64_t limit = watch->limits->memory, used = 0;
    int64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    watch->reason = REASON_CANNOT_MEASURE_MEMORY;
    if (measure_memory(watch, &used, err) < 0)
        return -1;
    watch->killed_for_memory &= used > limit;
    if (used <= limit || kill_execs(&watch->killed_for_memory, "memory")) {
        int64_t work = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
        watch->next_measure =
            clock_nanoseconds(CLOCK_MONOTONIC) +
            (used > limit ? COUNT_INTERVAL : measuring_interval(limit, used, work));
        return 0;
    }
    const double mebibyte = 1024 * 1024;
    watch->reason = REASON_OVER_MEMORY;
    return error_set(err, "it used %.1f MiB of memory, over its limit of %.1f MiB",
                     (double)used / mebibyte, (double)limit / mebibyte);
}

int watch_start(struct watch *watch, const struct confinement *limits, int64_t time_ms,
                struct error *err)
{
    int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    *watch = (struct watch){
        .limits = limits,
        .next_count = limits->processes ? now + COUNT_INTERVAL : INT64_MAX,
        .next_measure = limits->memory ? now + SHORTEST_INTERVAL : INT64_MAX,
        .end = time_ms ? now + time_ms * MILLISECOND : INT64_MAX,
    };
    if ((limits->processes || limits->memory) && getpid() == 1 && usage_check_proc(err) < 0)
        return -1;
    return limits->memory ? usage_start_meter(&watch->meter, &limits->memory_folders,
                                              limits->memory_sockets, err)
                          : 0;
}

int watch_poll(struct watch *watch, const struct timespec **timeout, struct error *err)
{
    *timeout = NULL;
    if (!watch->limits->processes && !watch->limits->memory && watch->end == INT64_MAX)
        return 0;

    int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    if (now >= watch->end) {
        watch->reason = REASON_OVER_TIME;
        return error_set(err, "its time was up");
    }
    if (now >= watch->next_count && check_processes(watch, err) < 0)
        return -1;
    if (now >= watch->next_measure && check_memory(watch, err) < 0)
        return -1;
    int64_t left = MIN(MIN(watch->next_count, watch->next_measure), watch->end) - now;
    watch->timeout = (struct timespec){left / SECOND, left % SECOND};
    *timeout = &watch->timeout;
    return 0;
}
