/* glibc's functions that are more than a system call. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

uint32_t arc4random(void)
{
    uint32_t number = 0;
    if (getentropy(&number, sizeof(number)) < 0)
        abort();
    return number;
}

void closefrom(int first)
{
    if (close_range((unsigned)first, ~0U, 0) < 0)
        abort();
}

/* Covers the descriptors that are open now, so no other thread may open one before the spawn. */
int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first)
{
    DIR *open_ones = opendir("/proc/self/fd");
    if (!open_ones)
        return errno;
    int code = 0;
    while (!code) {
        errno = 0;
        const struct dirent *entry = readdir(open_ones);
        if (!entry) {
            code = errno;
            break;
        }
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd >= first)
            code = posix_spawn_file_actions_addclose(actions, fd);
    }
    closedir(open_ones);
    return code;
}

const char *sigabbrev_np(int signal)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[NSIG] = {
        NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
        NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),
        NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),  NAMED(POLL), NAMED(PWR),
        NAMED(SYS),
    };
    return signal > 0 && signal < NSIG ? names[signal] : NULL;
}

const char *sigdescr_np(int signal)
{
    return strsignal(signal);
}
