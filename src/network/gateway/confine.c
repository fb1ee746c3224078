/* The gateway reads what a hostile job sends, so it keeps only what moving bytes takes. */
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "linux/capabilities.h"
#include "linux/landlock.h"
#include "network/gateway/gateway.h"

static const int plain_calls[] = {
    SCMP_SYS(splice),      SCMP_SYS(epoll_wait),    SCMP_SYS(epoll_pwait),
    SCMP_SYS(epoll_ctl),   SCMP_SYS(recvfrom),      SCMP_SYS(sendto),
    SCMP_SYS(recvmsg),     SCMP_SYS(sendmsg),       SCMP_SYS(read),
    SCMP_SYS(write),       SCMP_SYS(close),         SCMP_SYS(connect),
    SCMP_SYS(accept4),     SCMP_SYS(shutdown),      SCMP_SYS(setsockopt),
    SCMP_SYS(getsockopt),  SCMP_SYS(getsockname),   SCMP_SYS(pipe2),
    SCMP_SYS(fcntl),       SCMP_SYS(fstat),         SCMP_SYS(newfstatat),
    SCMP_SYS(brk),         SCMP_SYS(munmap),        SCMP_SYS(mremap),
    SCMP_SYS(exit_group),  SCMP_SYS(clock_gettime), SCMP_SYS(restart_syscall),
    SCMP_SYS(sched_yield),
};

/* Returns a negative errno. */
static int load_filter(scmp_filter_ctx filter)
{
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(plain_calls) && !result; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    /* A Unix socket could lead to a server that runs commands. */
    for (size_t i = 0; i < FAMILY_COUNT && !result; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                                  SCMP_A0(SCMP_CMP_EQ, localhost[i].family, 0));
    if (!result)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    return result ?: seccomp_load(filter);
}

int gateway_confine(struct arena *arena, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(err, "confine the network gateway");
    if (capabilities_set(&(struct oci_capabilities){0}, 0, err) < 0 ||
        landlock_restrict_files(arena, &(struct file_rules){0}, err) < 0)
        return error_context(err, "confine the network gateway");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    errno = filter ? -load_filter(filter) : ENOMEM;
    return errno ? error_errno(err, "load the network gateway's system call filter") : 0;
}
