#include "determinism/clock.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/timex.h>

#include "base/clock.h"
#include "base/file.h"
#include "determinism/vdso.h"

enum {
    MICROSECOND = 1000,
    SECOND = 1000 * 1000 * 1000,
    RED_ZONE = 128, /* below the stack pointer, which a function may use without moving that */
    PROC_FILE_LIMIT = 16 * 1024 * 1024,
    NO_CLOCK = -1,
};

enum clock_source {
    CLOCK_IS_WALL,
    CLOCK_IN_FIRST_ARGUMENT,
    CLOCK_IN_FIFTH_ARGUMENT,
    /* These have a struct itimerspec, which ends in the deadline. */
    CLOCK_OF_TIMER,
    CLOCK_OF_TIMERFD,
};

/* The calls that take an absolute time, to which the argument `not_null` points. */
static const struct deadline {
    struct watched_call call;
    enum clock_source clock;
} deadlines[] = {
    {{"futex", 1, .only_with = FUTEX_CLOCK_REALTIME, .not_null = 3}, CLOCK_IS_WALL},
    {{"futex", 1, (FUTEX_PRIVATE_FLAG - 1) & ~FUTEX_LOCK_PI, FUTEX_LOCK_PI, 3}, CLOCK_IS_WALL},
    {{"futex_waitv", .not_null = 3}, CLOCK_IN_FIFTH_ARGUMENT},
    {{"clock_nanosleep", 1, .only_with = TIMER_ABSTIME, .not_null = 2}, CLOCK_IN_FIRST_ARGUMENT},
    {{"mq_timedsend", .not_null = 4}, CLOCK_IS_WALL},
    {{"mq_timedreceive", .not_null = 4}, CLOCK_IS_WALL},
    {{"timer_settime", 1, .only_with = TIMER_ABSTIME, .not_null = 2}, CLOCK_OF_TIMER},
    {{"timerfd_settime", 1, .only_with = TIMER_ABSTIME, .not_null = 2}, CLOCK_OF_TIMERFD},
};

/* From the coarse clock, which time(2) reads, and which would otherwise start before the instant.
 */
int64_t clock_offset_to(int64_t instant)
{
    return (instant / MICROSECOND - clock_nanoseconds(CLOCK_REALTIME_COARSE) / MICROSECOND) *
           MICROSECOND;
}

static bool is_wall_clock(clockid_t clock)
{
    return clock >= 0 && clock <= LAST_WALL_CLOCK && WALL_CLOCKS & 1 << clock;
}

watched_calls clock_watched_calls(struct arena *arena)
{
    watched_calls calls = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(deadlines); i++)
        VECTOR_PUSH(arena, &calls, deadlines[i].call);
    for (clockid_t clock = 0; clock <= LAST_WALL_CLOCK; clock++)
        if (is_wall_clock(clock))
            VECTOR_PUSH(arena, &calls, watched_call_with("clock_gettime", 0, (uint64_t)clock));
    VECTOR_PUSH(arena, &calls, watched_call_with("clock_adjtime", 0, CLOCK_REALTIME));
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "adjtimex"});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "gettimeofday"});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "time"});
    return calls;
}

/* NULL for a call that reads the clock. */
static const struct deadline *deadline_of(const struct task *task)
{
    for (size_t i = 0; i < ARRAY_LENGTH(deadlines); i++)
        if (text_equal(deadlines[i].call.name, task->call.name))
            return &deadlines[i];
    return NULL;
}

/* A struct timespec, or with a `unit` of MICROSECOND a struct timeval. */
static struct timespec shifted(struct timespec time, int64_t offset, int64_t unit)
{
    struct timespec step = timespec_of(offset);
    int64_t fraction = time.tv_nsec * unit + step.tv_nsec;
    if (__builtin_add_overflow(time.tv_sec, step.tv_sec + fraction / SECOND, &time.tv_sec))
        time.tv_sec = INT64_MAX;
    time.tv_nsec = fraction % SECOND / unit;
    return time;
}

/* Sets `*clock` to NO_CLOCK if the task has no such timer. */
static int read_clock_of_timer(const struct task *task, bool is_timerfd, clockid_t *clock,
                               struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    int id = (int)task->call.args[0];
    const char *path = is_timerfd ? text_format(&arena, "/proc/%d/fdinfo/%d", task->id, id)
                                  : text_format(&arena, "/proc/%d/timers", task->process->id);
    struct buffer file;
    *clock = NO_CLOCK;
    if (file_read(&arena, AT_FDCWD, path, PROC_FILE_LIMIT, &file, err) < 0)
        return is_timerfd && err->code == ENOENT ? 0 : -1;
    const char *entry =
        is_timerfd ? file.data : strstr(file.data, text_format(&arena, "ID: %d\nsignal", id));
    const char *line = strcasestr(entry ?: "", "clockid:");
    if (line)
        *clock = (clockid_t)strtol(line + strlen("clockid:"), NULL, 10);
    return 0;
}

static int find_clock(const struct task *task, enum clock_source source, clockid_t *clock,
                      struct error *err)
{
    if (source >= CLOCK_OF_TIMER)
        return read_clock_of_timer(task, source == CLOCK_OF_TIMERFD, clock, err);
    *clock = source == CLOCK_IS_WALL
                 ? CLOCK_REALTIME
                 : (clockid_t)task->call.args[source == CLOCK_IN_FIRST_ARGUMENT ? 0 : 4];
    return 0;
}

/* The task's own deadline may be constant or shared, so the call gets a copy, below the stack. */
static int shift_deadline(int64_t offset, struct task *task, const struct deadline *row,
                          struct error *err)
{
    struct timespec times[2];
    size_t count = row->clock >= CLOCK_OF_TIMER ? 2 : 1, size = count * sizeof(*times);
    struct timespec *deadline = &times[count - 1];
    if (!task_read(task, task->call.args[row->call.not_null], times, size))
        return process_blame_unless_invalid(task, err);
    bool disarms = count == 2 && !deadline->tv_sec && !deadline->tv_nsec;
    if (disarms || deadline->tv_sec < 0 || deadline->tv_nsec < 0 || deadline->tv_nsec >= SECOND)
        return 0;
    *deadline = shifted(*deadline, -offset, 1);
    if (deadline->tv_sec < 1) /* long past, and neither invalid nor the 0 that disarms */
        deadline->tv_sec = 1;

    uint64_t words[2 * ARRAY_LENGTH(times)];
    uint64_t copy =
        (task_stack_pointer(task, NULL) - RED_ZONE - size) / sizeof(*words) * sizeof(*words);
    memcpy(words, times, size);
    for (size_t i = 0; i < size / sizeof(*words); i++)
        if (!task_poke(task, copy + i * sizeof(*words), words[i]))
            return process_blame(task, err);
    task_set_argument(task, row->call.not_null, copy);
    task->wants_result = true;
    return 0;
}

static int answer_time(int64_t offset, const struct task *task, struct error *err)
{
    uint64_t address = task->call.args[0];
    time_t now = timespec_of(clock_nanoseconds(CLOCK_REALTIME_COARSE) + offset).tv_sec;
    if (address && !task_write(task, address, &now, sizeof(now)))
        return process_blame_unless_invalid(task, err);
    task_skip_call(task, now);
    return 0;
}

int clock_before_call(int64_t offset, struct task *task, struct error *err)
{
    const struct deadline *row = deadline_of(task);
    clockid_t clock = NO_CLOCK;
    if (text_equal(task->call.name, "time"))
        return answer_time(offset, task, err);
    task->wants_result = !row;
    if (row && find_clock(task, row->clock, &clock, err) < 0)
        return -1;
    return is_wall_clock(clock) ? shift_deadline(offset, task, row, err) : 0;
}

int clock_after_call(int64_t offset, const struct task *task, struct error *err)
{
    const struct call *call = &task->call;
    const struct deadline *row = deadline_of(task);
    if (row) /* code counts on a call to leave its registers alone */
        task_set_argument(task, row->call.not_null, call->args[row->call.not_null]);
    uint64_t address = call->args[text_after(call->name, "clock_") ? 1 : 0];
    if (row || call->result < 0 || !address)
        return 0;

    int64_t unit = text_equal(call->name, "clock_gettime") ? 1 : MICROSECOND;
    if (strstr(call->name, "adjtime")) {
        struct timex state;
        if (!task_read(task, address, &state, sizeof(state)))
            return process_blame_unless_invalid(task, err);
        unit = state.status & STA_NANO ? 1 : MICROSECOND;
        address += offsetof(struct timex, time);
    }
    struct timespec time;
    if (!task_read(task, address, &time, sizeof(time)))
        return process_blame_unless_invalid(task, err);
    time = shifted(time, offset, unit);
    return task_write(task, address, &time, sizeof(time)) ? 0
                                                          : process_blame_unless_invalid(task, err);
}
