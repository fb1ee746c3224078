/*
 * sandlock-network: the createRuntime hook that holds a profile's [network] rules. It is linked
 * dynamically, for libnftables and the host's name services. The hook's own process only waits
 * until the keeper, which outlives it, has set the network up.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "linux/signals.h"
#include "network/door.h"
#include "network/keeper.h"
#include "translate/translate.h"

static int check(struct keeper *keeper, struct error *err)
{
    if (settings_need_pasta(&keeper->settings) &&
        !pasta_find(&keeper->arena, &keeper->settings, err))
        return -1;
    names_collect(&keeper->names, &keeper->settings);
    return names_resolve(&keeper->names, err);
}

/* A runtime waits for its hook's output to be closed, and a terminal signals whole groups. */
static int detach(struct error *err)
{
    struct rlimit files;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || setsid() < 0 || chdir("/") < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return error_errno(err, "detach the network helper");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    umask(0022);
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    return 0;
}

/* The verdict is an error, without a message if all went well. */
static int hear_verdict(int verdict, struct error *err)
{
    if (read(verdict, err, sizeof(*err)) != sizeof(*err))
        return error_set(err, "the network helper died; does the kernel have nf_tables?");
    return *err->message ? -1 : 0;
}

/* `channel` carries the verdict, or is the door's listener. */
static void keep(struct keeper *keeper, int channel)
{
    struct arena *arena = &keeper->arena;
    struct error err = {0};
    pid_t member = keeper->sandbox.pid;
    bool ready = detach(&err) == 0;
    if (keeper->settings.door)
        channel = door_answer(arena, &keeper->sandbox, channel, &member, &err);
    ready = ready && channel >= 0 && sandbox_open(arena, &keeper->sandbox, member, &err) == 0 &&
            keeper_set_up(keeper, &err) == 0;
    if (fd_write_all(channel, ready ? &(struct error){0} : &err, sizeof(err)) == 0 && ready)
        keeper_serve(keeper);
    _exit(0);
}

static int start_keeper(struct keeper *keeper, struct error *err)
{
    struct sandbox *sandbox = &keeper->sandbox;
    int ends[2] = {-1, -1};
    sandbox->process = pidfd_open(sandbox->pid, 0);
    if (sandbox->process < 0 || (!keeper->settings.door && pipe2(ends, O_CLOEXEC) < 0))
        return error_errno(err, "watch the container's process %d", sandbox->pid);
    if (keeper->settings.door && (ends[1] = door_listen(sandbox, err)) < 0)
        return -1;

    pid_t child = fork();
    if (child < 0)
        return error_errno(err, "start the network helper");
    close_fd(&ends[child == 0 ? 0 : 1]);
    if (child == 0)
        keep(keeper, ends[1]);
    return keeper->settings.door ? 0 : hear_verdict(ends[0], err);
}

static int run(struct keeper *keeper, char *const *args, struct error *err)
{
    const struct settings *settings = &keeper->settings;
    if (settings_parse(&keeper->arena, args, &keeper->settings, err) < 0)
        return -1;
    if (settings->check)
        return check(keeper, err);
    if (sandbox_read_state(&keeper->arena, &keeper->sandbox, err) < 0)
        return -1;
    if (!settings->door || !text_equal(settings->door, "knocks"))
        return start_keeper(keeper, err);
    AUTO_CLOSE int door = door_knock(&keeper->sandbox, err);
    return door < 0 ? -1 : hear_verdict(door, err);
}

/* crun gives a hook /dev/null, so the reason goes to the container's stream, or else to a file. */
static int error_stream(struct arena *arena, const struct sandbox *sandbox)
{
    struct stat ours;
    struct stat null;
    if (!sandbox->bundle || fstat(STDERR_FILENO, &ours) < 0 || stat("/dev/null", &null) < 0 ||
        ours.st_rdev != null.st_rdev)
        return STDERR_FILENO;
    int stream = pidfd_getfd(sandbox->process, STDERR_FILENO, 0);
    if (stream >= 0)
        return stream;
    return open(path_join(arena, sandbox->bundle, "network.log"),
                O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0644);
}

int main(int argc, char **argv)
{
    static struct keeper keeper = {.sandbox.process = -1,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .dns.lock = PTHREAD_MUTEX_INITIALIZER};
    struct error err = {0};
    closefrom(STDERR_FILENO + 1);
    if (run(&keeper, argv + (argc > 0), &err) == 0)
        return 0;
    /* A runtime that shows a hook's output says whose it is. */
    int stream = error_stream(&keeper.arena, &keeper.sandbox);
    dprintf(stream, "%s%s\n", stream == STDERR_FILENO ? "" : NETWORK_HELPER ": ",
            text_printable(&keeper.arena, err.message));
    return 1;
}
