/*
 * sandlock-network: the createRuntime hook that enforces a profile's [network] rules. It is linked
 * dynamically, for libnftables and the host's name services. The hook's own process only waits
 * until the daemon, which outlives it, has set the network up.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/path.h"
#include "linux/channel.h"
#include "linux/signals.h"
#include "network/control_socket.h"
#include "network/daemon.h"
#include "translate/translate.h"

enum {
    NETWORK_READY = 1,
};

static int check(struct daemon *daemon, struct error *err)
{
    if (settings_need_pasta(&daemon->settings) &&
        !pasta_find(&daemon->arena, &daemon->settings, err))
        return -1;
    names_collect(&daemon->names, &daemon->settings);
    return names_resolve(&daemon->names, err);
}

/* Daemonizes: a runtime waits for its hook's output to close, and a terminal signals groups. */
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

static int await_ready(int channel, struct error *err)
{
    const char *died = "the network helper died; does the kernel have nf_tables?";
    return message_expect(channel, NETWORK_READY, died, err) < 0 ? -1 : 0;
}

/* Reports on `channel`; or, if there is a `listener`, to the hook that connects to that. */
_Noreturn static void run_daemon(struct daemon *daemon, int channel, int listener)
{
    struct arena *arena = &daemon->arena;
    struct error err = {0};
    pid_t member = daemon->sandbox.pid;
    bool detached = detach(&err) == 0;
    if (listener >= 0)
        channel = control_socket_accept(arena, &daemon->sandbox, listener, &member, &err);
    if (!detached || channel < 0 || sandbox_open(arena, &daemon->sandbox, member, &err) < 0 ||
        daemon_set_up(daemon, &err) < 0)
        message_send_failure(channel, &err);
    else if (message_send(channel, NETWORK_READY, NO_PAYLOAD, -1) == 0)
        daemon_serve(daemon);
    _exit(0);
}

static int start_daemon(struct daemon *daemon, struct error *err)
{
    struct sandbox *sandbox = &daemon->sandbox;
    sandbox->process = pidfd_open(sandbox->pid, 0);
    if (sandbox->process < 0)
        return error_errno(err, "watch the container's process %d", sandbox->pid);
    int listener = -1;
    if (daemon->settings.control == CONTROL_LISTEN &&
        (listener = control_socket_listen(sandbox, err)) < 0)
        return -1;

    struct child child;
    pid_t pid = child_fork(&child, "the network helper", NULL, err);
    if (pid == 0)
        run_daemon(daemon, child.channel, listener);
    if (pid < 0)
        return -1;
    return listener >= 0 ? 0 : await_ready(child.channel, err);
}

static int run(struct daemon *daemon, char *const *args, struct error *err)
{
    const struct settings *settings = &daemon->settings;
    if (settings_parse(&daemon->arena, args, &daemon->settings, err) < 0)
        return -1;
    if (settings->check)
        return check(daemon, err);
    if (sandbox_read_state(&daemon->arena, &daemon->sandbox, err) < 0)
        return -1;
    if (settings->control != CONTROL_CONNECT)
        return start_daemon(daemon, err);
    AUTO_CLOSE int channel = control_socket_connect(&daemon->sandbox, err);
    return channel < 0 ? -1 : await_ready(channel, err);
}

/* crun discards a hook's output, so there errors go to the container's stderr, or to a file. */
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
    static struct daemon daemon = {.sandbox.process = -1,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .resolver.lock = PTHREAD_MUTEX_INITIALIZER};
    struct error err = {0};
    closefrom(STDERR_FILENO + 1);
    if (run(&daemon, argv + (argc > 0), &err) == 0)
        return 0;
    /* A runtime that shows a hook's output says whose it is. */
    int stream = error_stream(&daemon.arena, &daemon.sandbox);
    dprintf(stream, "%s%s\n", stream == STDERR_FILENO ? "" : NETWORK_HELPER ": ",
            text_printable(&daemon.arena, err.message));
    return 1;
}
