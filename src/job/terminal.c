#include "job/terminal.h"

#include <fcntl.h>
#include <signal.h>

#include "base/cleanup.h"

static bool is_controlling_terminal(int fd)
{
    return tcgetpgrp(fd) >= 0;
}

static bool is_ours(const struct terminal *terminal)
{
    return tcgetpgrp(terminal->fd) == getpgrp();
}

void terminal_open(struct terminal *terminal, pid_t job)
{
    *terminal = (struct terminal){
        .fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        .job = job,
        .borrower = job,
    };
    if (terminal->fd >= 0 && is_controlling_terminal(STDIN_FILENO) &&
        is_controlling_terminal(STDOUT_FILENO))
        terminal_lend(terminal);
}

bool terminal_is_with_job(const struct terminal *terminal)
{
    pid_t holder = tcgetpgrp(terminal->fd);
    return holder == terminal->job || (terminal->lent && holder > 0 && holder != getpgrp());
}

bool terminal_lend(struct terminal *terminal)
{
    terminal->wanted = true;
    if (is_ours(terminal)) {
        if (!terminal->has_modes)
            terminal->has_modes = tcgetattr(terminal->fd, &terminal->modes) == 0;
        terminal->lent = tcsetpgrp(terminal->fd, terminal->borrower) == 0 ||
                         tcsetpgrp(terminal->fd, terminal->job) == 0;
        terminal->borrower = terminal->job;
    }
    return terminal_is_with_job(terminal);
}

bool terminal_take_back(struct terminal *terminal)
{
    if (terminal_is_with_job(terminal) && tcsetpgrp(terminal->fd, getpgrp()) == 0)
        terminal->wanted = terminal->lent = terminal->has_modes = false;
    return is_ours(terminal);
}

void terminal_suspend(struct terminal *terminal)
{
    if (!terminal_is_with_job(terminal))
        return;
    terminal->borrower = tcgetpgrp(terminal->fd);
    terminal->lent = false;
}

void terminal_resume(struct terminal *terminal)
{
    if (terminal->wanted)
        terminal_lend(terminal);
}

/* Takes the terminal back only from an empty group: a live one may be the shell's, after `bg`. */
void terminal_close(struct terminal *terminal)
{
    pid_t holder = tcgetpgrp(terminal->fd);
    if (holder > 0 && kill(-holder, 0) < 0 && errno == ESRCH) {
        tcsetpgrp(terminal->fd, getpgrp());
        if (terminal->has_modes)
            tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
    }
    close_fd(&terminal->fd);
}
