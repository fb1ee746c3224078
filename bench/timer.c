/*
 * timer PAUSE_MS WORKERS TURNS COMMAND [';' COMMAND]...
 *
 * After the pause, each worker runs the commands in order, TURNS times over. "{}" at the end of a
 * word becomes a name that is new in each turn. Prints the nanoseconds that all of it took, and the
 * peak resident kilobytes of the largest process. It is static and tiny, so it adds little to
 * either.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void await_success(const char *what)
{
    int status;
    if (wait(&status) < 0 || status != 0)
        errx(EXIT_FAILURE, "%s failed", what);
}

static void run(char **argv)
{
    pid_t pid;
    if (!argv[0] || posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) != 0)
        errx(EXIT_FAILURE, "cannot start a command; is its path absolute?");
    await_success(argv[0]);
}

static char *fill_in(char *word, long long name)
{
    char *mark = strstr(word, "{}"), *filled;
    if (!mark)
        return word;
    if (asprintf(&filled, "%.*s%lld", (int)(mark - word), word, name) < 0)
        err(EXIT_FAILURE, "asprintf");
    return filled;
}

static void take_turn(char **words, char **argv, long long name)
{
    size_t count = 0;
    for (; *words; words++) {
        argv[count] = strcmp(*words, ";") ? fill_in(*words, name) : NULL;
        if (!argv[count++]) {
            run(argv);
            count = 0;
        }
    }
    argv[count] = NULL;
    run(argv);
}

static void work(char **words, char **argv, long turns)
{
    for (long turn = 0; turn < turns; turn++)
        take_turn(words, argv, getpid() * 1000000LL + turn);
}

static void work_at_once(char **words, char **argv, long turns, long workers)
{
    for (long i = 0; i < workers; i++) {
        if (fork() == 0) {
            work(words, argv, turns);
            _exit(EXIT_SUCCESS);
        }
    }
    for (long i = 0; i < workers; i++)
        await_success("a worker");
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(2, "usage: timer PAUSE_MS WORKERS TURNS COMMAND [';' COMMAND]...");
    long workers = strtol(argv[2], NULL, 10), turns = strtol(argv[3], NULL, 10);
    char **command = calloc(argc, sizeof *command);
    int report = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (!command || report < 0 || !freopen("/dev/null", "w", stdout))
        err(EXIT_FAILURE, "prepare");

    usleep(strtol(argv[1], NULL, 10) * 1000);
    long long start = now();
    if (workers == 1)
        work(argv + 4, command, turns);
    else
        work_at_once(argv + 4, command, turns, workers);
    long long elapsed = now() - start;

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    dprintf(report, "%lld %ld\n", elapsed, usage.ru_maxrss);
    free(command);
    return EXIT_SUCCESS;
}
