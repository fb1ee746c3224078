/* Prints the wall clock by each way to read it, or how many milliseconds each kind of wait lasts.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <time.h>
#include <unistd.h>

enum {
    MILLISECOND = 1000 * 1000,
    SECOND = 1000 * MILLISECOND,
    WAIT = 200 * MILLISECOND,
};

static void read_clocks(void)
{
    static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_REALTIME_COARSE, CLOCK_TAI};
    struct timespec spec = {0};
    struct timeval value = {0};
    struct timex state = {0};
    for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
        clock_gettime(clocks[i], &spec);
        printf("clock_gettime(%d) %ld\n", clocks[i], spec.tv_sec);
        syscall(SYS_clock_gettime, clocks[i], &spec);
        printf("SYS_clock_gettime(%d) %ld\n", clocks[i], spec.tv_sec);
    }
    gettimeofday(&value, NULL);
    printf("gettimeofday %ld\n", value.tv_sec);
    syscall(SYS_gettimeofday, &value, NULL);
    printf("SYS_gettimeofday %ld\n", value.tv_sec);
    printf("time %ld\n", time(NULL));
#ifdef SYS_time
    printf("SYS_time %ld\n", syscall(SYS_time, NULL));
#endif
    if (adjtimex(&state) >= 0) /* an engine's filter may deny it */
        printf("adjtimex %ld\n", state.time.tv_sec);
}

static long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void sleep_until(clockid_t clock, const struct timespec *deadline)
{
    while (clock_nanosleep(clock, TIMER_ABSTIME, deadline, NULL) == EINTR)
        continue;
}

static void ignore(int signal)
{
    (void)signal;
}

/* The call is made again with the same deadline, which must not have been changed. */
static void sleep_through_a_signal(clockid_t clock, const struct timespec *deadline)
{
    signal(SIGALRM, ignore);
    ualarm(WAIT / 4 / 1000, 0);
    sleep_until(clock, deadline);
}

static void await_semaphore(clockid_t clock, const struct timespec *deadline)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    sem_clockwait(&semaphore, clock, deadline);
}

static void await_futexes(clockid_t clock, const struct timespec *deadline)
{
    static unsigned word;
    const struct futex_waitv waiter = {.uaddr = (uintptr_t)&word, .flags = FUTEX_32};
    if (syscall(SYS_futex_waitv, &waiter, 1, 0, deadline, clock) < 0 && errno != ETIMEDOUT)
        sleep_until(clock, deadline); /* it came with Linux 5.16 */
}

static void *hold(void *mutex)
{
    pthread_mutex_lock(mutex);
    pause();
    return NULL;
}

static void await_inheriting_mutex(clockid_t clock, const struct timespec *deadline)
{
    static pthread_mutex_t mutexes[2];
    pthread_mutex_t *mutex = &mutexes[clock == CLOCK_REALTIME];
    pthread_mutexattr_t kind;
    pthread_t holder;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(mutex, &kind);
    pthread_create(&holder, NULL, hold, mutex);
    while (pthread_mutex_clocklock(mutex, clock, deadline) == 0)
        pthread_mutex_unlock(mutex);
}

static void await_timerfd(clockid_t clock, const struct timespec *deadline)
{
    struct pollfd timer = {timerfd_create(clock, 0), POLLIN, 0};
    timerfd_settime(timer.fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = *deadline}, NULL);
    poll(&timer, 1, -1);
}

static void await_timer(clockid_t clock, const struct timespec *deadline)
{
    timer_t timer = NULL;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    timer_create(clock, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1},
                 &timer);
    timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = *deadline}, NULL);
    sigwaitinfo(&signals, NULL);
}

static void await_message(clockid_t clock, const struct timespec *deadline)
{
    char message = 0;
    struct mq_attr sizes = {.mq_maxmsg = 1, .mq_msgsize = 1};
    mqd_t queue = clock == CLOCK_REALTIME ? mq_open("/probe", O_RDWR | O_CREAT, 0600, &sizes) : -1;
    if (queue < 0) /* it has no other clock, and a job may have no queues */
        sleep_until(clock, deadline);
    else
        mq_timedreceive(queue, &message, 1, NULL, deadline);
}

static void time_waits(void)
{
    static const struct {
        const char *name;
        void (*wait)(clockid_t clock, const struct timespec *deadline);
    } waits[] = {
        {"sleep", sleep_until},
        {"interrupted", sleep_through_a_signal},
        {"semaphore", await_semaphore},
        {"futex_waitv", await_futexes},
        {"mutex", await_inheriting_mutex},
        {"timerfd", await_timerfd},
        {"timer", await_timer},
        {"message", await_message},
    };
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (size_t i = 0; i < sizeof(waits) / sizeof(*waits); i++) {
        for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
            long start = nanoseconds(CLOCK_MONOTONIC), end = nanoseconds(clock) + WAIT;
            waits[i].wait(clock, &(struct timespec){end / SECOND, end % SECOND});
            printf("%s(%d) %ld\n", waits[i].name, clock,
                   (nanoseconds(CLOCK_MONOTONIC) - start) / MILLISECOND);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "waits") == 0)
        time_waits();
    else
        read_clocks();
    return 0;
}
