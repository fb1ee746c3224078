#include "network/confine.h"

#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/subnet.h"
#include "linux/capabilities.h"
#include "linux/landlock.h"

static const int common_calls[] = {
    SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),   SCMP_SYS(epoll_ctl),       SCMP_SYS(recvfrom),
    SCMP_SYS(sendto),     SCMP_SYS(recvmsg),       SCMP_SYS(sendmsg),         SCMP_SYS(read),
    SCMP_SYS(close),      SCMP_SYS(shutdown),      SCMP_SYS(setsockopt),      SCMP_SYS(fstat),
    SCMP_SYS(newfstatat), SCMP_SYS(brk),           SCMP_SYS(munmap),          SCMP_SYS(mremap),
    SCMP_SYS(exit_group), SCMP_SYS(clock_gettime), SCMP_SYS(restart_syscall), SCMP_SYS(sched_yield),
};

/* Returns a negative errno. */
static int load_filter(scmp_filter_ctx filter, const struct confinement_needs *needs)
{
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(common_calls) && !result; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, common_calls[i], 0);
    for (const int *call = needs->calls; *call != -1 && !result; call++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0);
    /* A Unix socket could lead to a server that runs commands. */
    for (size_t i = 0; i < FAMILY_COUNT && needs->makes_sockets && !result; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                                  SCMP_A0(SCMP_CMP_EQ, localhost[i].family, 0));
    if (!result)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
#ifndef __GLIBC__ /* musl's malloc keeps its records behind guard pages */
    if (!result)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
#endif
    return result ?: seccomp_load(filter);
}

int network_confine(struct arena *arena, const struct confinement_needs *needs, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(err, "confine %s", needs->name);
    if (capabilities_set(&(struct oci_capabilities){0}, 0, err) < 0 ||
        landlock_restrict_files(arena, &(struct file_rules){.read = needs->files}, err) < 0)
        return error_context(err, "confine %s", needs->name);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    errno = filter ? -load_filter(filter, needs) : ENOMEM;
    return errno ? error_errno(err, "load the system call filter of %s", needs->name) : 0;
}

int environment_wipe(void)
{
    for (char **entry = environ; *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    return clearenv();
}
