/* --isolation=landlock: the system calls that reach the host where no namespace is in the way. */
#include <fcntl.h>
#include <linux/ioprio.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "translate/filter.h"

/* Landlock leaves other processes' limits and priorities open, and the init's are among them. */
static void deny_steering_others(struct filter *filter)
{
    const char *calls = "sched_setscheduler sched_setparam sched_setattr sched_setaffinity";
    filter_where(filter, filter_rule(filter, calls, EPERM), 0, "SCMP_CMP_NE", 0);
    filter_where(filter, filter_rule(filter, "setpriority ioprio_set", EPERM), 1, "SCMP_CMP_NE", 0);
    filter_where(filter, filter_rule(filter, "setpriority", EPERM), 0, "SCMP_CMP_NE", PRIO_PROCESS);
    filter_where(filter, filter_rule(filter, "ioprio_set", EPERM), 0, "SCMP_CMP_NE",
                 IOPRIO_WHO_PROCESS);
    struct json *new_limit = filter_rule(filter, "prlimit64", EPERM);
    filter_where(filter, new_limit, 0, "SCMP_CMP_NE", 0);
    filter_where(filter, new_limit, 2, "SCMP_CMP_NE", 0);
}

/* Each family but Unix leads to the host's network, or tells of it. */
static void deny_host_sockets(struct filter *filter, int abi)
{
    if (abi < LANDLOCK_ABI_SOCKETS) {
        filter_deny(filter, "socket", EAFNOSUPPORT);
        filter_deny(filter, "bind connect listen", EACCES);
        /* Either end of such a pair can send to any address. Unix takes "raw" for datagrams. */
        static const uint64_t unconnected[] = {SOCK_DGRAM, SOCK_RAW};
        for (size_t i = 0; i < ARRAY_LENGTH(unconnected); i++)
            filter_where_masked(filter, filter_rule(filter, "socketpair", EAFNOSUPPORT), 1,
                                SOCKET_TYPE_MASK, unconnected[i]);
    }
    /* On 32-bit x86, libseccomp makes this a denial of both calls through socketcall. */
    filter_where(filter, filter_rule(filter, "socket socketpair", EAFNOSUPPORT), 0, "SCMP_CMP_NE",
                 AF_UNIX);
}

static void deny_open_flags(struct filter *filter, uint64_t mask, uint64_t flags)
{
    filter_deny(filter, "openat2", ENOSYS);
    filter_where_masked(filter, filter_rule(filter, "open", EACCES), 1, mask, flags);
    filter_where_masked(filter, filter_rule(filter, "openat", EACCES), 2, mask, flags);
}

int filter_deny_what_landlock_leaves(struct filter *filter)
{
    struct translation *t = filter->t;
    VECTOR_FOREACH (name, &t->request->policy->syscalls.extra_allow)
        if (text_equal(name->value, "sysv_ipc") && !map_get(&filter->denied, "shmget"))
            return translation_refuse(t, &name->origin,
                                      "sysv_ipc needs an ipc namespace, which --isolation=landlock "
                                      "lacks; remove one of the two");
    int abi = t->host->landlock_abi;
    filter_deny(filter, "mq_open mq_unlink", EPERM);
    deny_steering_others(filter);
    deny_host_sockets(filter, abi);
    if (abi < LANDLOCK_ABI_SIGNALS) /* at least not every process at a stroke */
        filter_where_masked(filter, filter_rule(filter, "kill", EPERM), 0, UINT32_MAX, UINT32_MAX);
    /* This mode opens a file for ioctl alone, and Landlock asks no right for it. */
    if (abi < LANDLOCK_ABI_IOCTL)
        deny_open_flags(filter, O_ACCMODE, O_ACCMODE);
    if (abi < LANDLOCK_ABI_TRUNCATE) {
        filter_deny(filter, "truncate truncate64", EACCES);
        deny_open_flags(filter, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC);
    }
    return 0;
}
