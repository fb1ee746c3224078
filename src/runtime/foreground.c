#include "runtime/foreground.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "format/log.h"
#include "linux/signals.h"
#include "runtime/notify.h"

/* Returns whether the process has ended. */
static bool take_signal(int signals, pid_t pid, const struct console *console, int *status)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return false;
    int signal = (int)info.ssi_signo;
    if (signal == SIGCHLD)
        return waitpid(pid, status, WNOHANG) == pid;
    if (signal == SIGWINCH && console->master >= 0)
        console_resize(console);
    else
        kill(pid, signal); /* Until we reap it, the number is its own. */
    return false;
}

int foreground_wait(struct container *container, pid_t pid, struct console *console,
                    struct error *err)
{
    sigset_t wanted = signals_hold();
    AUTO_CLOSE int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        return error_errno(err, "watch for signals");

    for (;;) {
        struct pollfd sources[2 + CONSOLE_SOURCES] = {{signals, POLLIN, 0},
                                                      {container->notifications, POLLIN, 0}};
        console_prepare_poll(console, &sources[2]);
        if (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), -1)) < 0)
            return error_errno(err, "wait for the container");

        int status = 0;
        console_transfer(console, &sources[2]);
        if (sources[1].revents && notify_relay(container, getpid(), err) < 0)
            log_warning("%s", err->message);
        if (sources[0].revents && take_signal(signals, pid, console, &status))
            return exit_status_of(status);
    }
}

int container_run_attached(struct container *container, struct error *err)
{
    struct console console;
    console_open(&console, container->terminal);
    int status = container_start(container, err) < 0
                     ? -1
                     : foreground_wait(container, container->pid, &console, err);
    console_close(&console);
    return status;
}
