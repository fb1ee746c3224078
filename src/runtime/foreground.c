/* Standing in for a container's process, towards the caller of `run` or `exec`. */
#include <sys/wait.h>

#include "format/log.h"
#include "linux/signals.h"
#include "runtime/launch.h"
#include "runtime/notify.h"
#include "runtime/relay.h"

struct foreground {
    pid_t pid;
    const struct console *console;
};

static void pass_on(void *context, const struct signalfd_siginfo *info)
{
    const struct foreground *process = context;
    if (info->ssi_signo == SIGWINCH && process->console->master >= 0)
        console_resize(process->console);
    else
        kill(process->pid, (int)info->ssi_signo); /* Until we reap it, the pid cannot be reused. */
}

int foreground_wait(struct container *container, pid_t pid, struct console *console,
                    struct error *err)
{
    AUTO_RELAY struct relay relay = {.context = &(struct foreground){pid, console},
                                     .pass_on = pass_on};
    if (relay_open(&relay, signals_hold(), err) < 0)
        return -1;

    for (;;) {
        struct pollfd sources[2 + CONSOLE_SOURCES] = {[1] = {container->notifications, POLLIN, 0}};
        console_prepare_poll(console, &sources[2]);
        int child_changed = relay_wait(&relay, sources, ARRAY_LENGTH(sources), -1, err);
        if (child_changed < 0)
            return -1;

        int status = 0;
        console_transfer(console, &sources[2]);
        if (sources[1].revents && notify_relay(container, getpid(), err) < 0)
            log_warning("%s", err->message);
        if (child_changed && waitpid(pid, &status, WNOHANG) == pid)
            return exit_status_of(status);
    }
}

int container_run_attached(struct container *container, struct error *err)
{
    struct console console;
    console_open(&console, container->terminal);
    int status = container->reached == STATUS_CREATED && container_start(container, err) < 0
                     ? -1
                     : foreground_wait(container, container->pid, &console, err);
    console_close(&console);
    return status;
}
