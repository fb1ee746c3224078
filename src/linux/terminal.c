#include "linux/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "linux/program.h"

int terminal_create(const struct oci_process *process, struct error *err)
{
    AUTO_CLOSE int master = container_file_open("/dev/ptmx", O_RDWR);
    struct stat status;
    if (master < 0 || fstat(master, &status) < 0) {
        error_errno(err, "open /dev/ptmx");
        return error_advise(err, "a terminal needs a mount of type devpts on /dev/pts");
    }
    if (!S_ISCHR(status.st_mode) || status.st_rdev != makedev(5, 2))
        return error_set(err, "the container's /dev/ptmx is not the terminal multiplexer");
    if (ioctl(master, TIOCSPTLCK, &(int){0}) < 0 || fcntl(master, F_SETFL, 0) < 0)
        return error_errno(err, "unlock the terminal");

    /* From the master, since the container controls what /dev/pts/N leads to. */
    AUTO_CLOSE int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct winsize size = {.ws_row = process->rows, .ws_col = process->columns};
    if (terminal < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0 || ioctl(terminal, TIOCSWINSZ, &size) < 0)
        return error_errno(err, "take the terminal");
    if (fchown(terminal, process->user.uid, (gid_t)-1) < 0)
        return error_errno(err, "give the terminal to uid %u", process->user.uid);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (dup2(terminal, stream) < 0)
            return error_errno(err, "make the terminal descriptor %d", stream);
    return take_fd(&master);
}
