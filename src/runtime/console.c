#include "runtime/console.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"

enum {
    /* More than a terminal holds, so that a writer who outlives the program cannot keep us. */
    LAST_READS = 64,
};

void console_resize(const struct console *console)
{
    struct winsize size;
    for (int stream = STDIN_FILENO; console->master >= 0 && stream <= STDERR_FILENO; stream++)
        if (ioctl(stream, TIOCGWINSZ, &size) == 0 && ioctl(console->master, TIOCSWINSZ, &size) == 0)
            return;
}

void console_open(struct console *console, int master)
{
    *console = (struct console){.master = master, .reading = true};
    if (master < 0)
        return;
    /* A program that writes much and reads nothing must not stall us in a write to it. */
    fcntl(master, F_SETFL, O_NONBLOCK);
    console_resize(console);
    /* A file or a pipe gets bare line feeds. */
    bool shows = isatty(STDOUT_FILENO);
    struct termios inner;
    if (!shows && tcgetattr(master, &inner) == 0) {
        inner.c_oflag &= ~(tcflag_t)ONLCR;
        tcsetattr(master, TCSANOW, &inner);
    }
    if (tcgetattr(STDIN_FILENO, &console->saved) < 0)
        return;
    struct termios raw = console->saved;
    cfmakeraw(&raw);
    raw.c_oflag = shows ? raw.c_oflag : console->saved.c_oflag;
    console->raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void console_prepare_poll(const struct console *console, struct pollfd sources[CONSOLE_SOURCES])
{
    bool pending = console->pending_length > 0;
    bool wants_input = console->master >= 0 && console->reading && !pending;
    sources[0] = (struct pollfd){wants_input ? STDIN_FILENO : -1, POLLIN, 0};
    sources[1] = (struct pollfd){console->master, pending ? POLLIN | POLLOUT : POLLIN, 0};
}

static void take_input(struct console *console)
{
    ssize_t length = read(STDIN_FILENO, console->pending, sizeof(console->pending));
    if (length > 0) {
        console->pending_length = (size_t)length;
    } else if (length == 0 || errno != EAGAIN) {
        console->reading = false;
        console->pending[console->pending_length++] = CEOF;
    }
}

static void give_input(struct console *console)
{
    ssize_t taken = write(console->master, console->pending, console->pending_length);
    if (taken <= 0)
        return;
    console->pending_length -= (size_t)taken;
    memmove(console->pending, console->pending + taken, console->pending_length);
}

/* Copies one read of the terminal to standard output. Returns whether there was any. */
static bool pass_output(struct console *console)
{
    char output[4096];
    ssize_t length = read(console->master, output, sizeof(output));
    if (length < 0 && errno == EAGAIN)
        return false;
    if (length <= 0)
        console->master = -1;
    return length > 0 && fd_write_all(STDOUT_FILENO, output, (size_t)length) == 0;
}

void console_transfer(struct console *console, const struct pollfd sources[CONSOLE_SOURCES])
{
    if (sources[0].revents)
        take_input(console);
    if (sources[1].revents & POLLOUT)
        give_input(console);
    if (sources[1].revents & ~POLLOUT)
        pass_output(console);
}

void console_close(struct console *console)
{
    for (int i = 0; i < LAST_READS && console->master >= 0 && pass_output(console); i++)
        continue;
    if (console->raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &console->saved);
}
