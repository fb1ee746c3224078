/*
 * allow_all COMMAND...
 *
 * Runs COMMAND under a seccomp filter of one instruction that allows everything: the least that any
 * filter can cost.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const struct sock_fprog program = {.len = 1, .filter = &allow};
    if (argc < 2)
        errx(2, "usage: allow_all COMMAND...");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        err(1, "load the filter");
    execv(argv[1], argv + 1);
    err(1, "%s", argv[1]);
}
