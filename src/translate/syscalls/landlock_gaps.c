/* --isolation=landlock: the system calls that reach the host where no namespace is in the way. */
#include <fcntl.h>
#include <linux/ioprio.h>
#include <sys/socket.h>

#include "translate/syscalls/denylist.h"

/* Landlock leaves other processes' limits and priorities open, and the init's are among them. */
static void deny_changing_other_processes(struct denylist *list)
{
    const char *calls = "sched_setscheduler sched_setparam sched_setattr sched_setaffinity";
    denylist_where(list, denylist_rule(list, calls, EPERM), 0, "SCMP_CMP_NE", 0);
    denylist_where(list, denylist_rule(list, "setpriority ioprio_set", EPERM), 1, "SCMP_CMP_NE", 0);
    denylist_where(list, denylist_rule(list, "setpriority", EPERM), 0, "SCMP_CMP_NE", PRIO_PROCESS);
    denylist_where(list, denylist_rule(list, "ioprio_set", EPERM), 0, "SCMP_CMP_NE",
                   IOPRIO_WHO_PROCESS);
    struct json *new_limit = denylist_rule(list, "prlimit64", EPERM);
    denylist_where(list, new_limit, 0, "SCMP_CMP_NE", 0);
    denylist_where(list, new_limit, 2, "SCMP_CMP_NE", 0);
}

/* Landlock's rules for ports see neither other protocols, nor the connection that a send opens. */
static void deny_all_but_tcp(struct denylist *list, bool keeps_unix)
{
    for (uint64_t family = AF_UNSPEC; family <= AF_INET6; family++) {
        bool is_internet = family == AF_INET || family == AF_INET6;
        if (family == AF_UNIX && keeps_unix)
            continue;
        struct json *rule = denylist_rule(list, "socket", EAFNOSUPPORT);
        denylist_where(list, rule, 0, "SCMP_CMP_EQ", family);
        if (is_internet)
            denylist_where(list, rule, 2, "SCMP_CMP_GT", IPPROTO_TCP);
        /* Each type but SOCK_STREAM has one of these bits. */
        for (uint64_t bit = SOCK_DGRAM; is_internet && bit < SOCKET_TYPE_MASK; bit <<= 1) {
            rule = denylist_rule(list, "socket", EAFNOSUPPORT);
            denylist_where(list, rule, 0, "SCMP_CMP_EQ", family);
            denylist_where_masked(list, rule, 1, bit, bit);
        }
    }
    denylist_where(list, denylist_rule(list, "socket", EAFNOSUPPORT), 0, "SCMP_CMP_GT", AF_INET6);
    denylist_add(list, "socketcall", EAFNOSUPPORT); /* its arguments are in memory */
    denylist_where_masked(list, denylist_rule(list, "sendmsg", EOPNOTSUPP), 2, MSG_FASTOPEN,
                          MSG_FASTOPEN);
    denylist_where_masked(list, denylist_rule(list, "sendto sendmmsg", EOPNOTSUPP), 3, MSG_FASTOPEN,
                          MSG_FASTOPEN);
}

/* Each family but Unix leads to the host's network, or tells of it. */
static void deny_host_sockets(struct denylist *list, int abi)
{
    bool has_tcp = list->t->request->open_ports.count;
    if (has_tcp)
        deny_all_but_tcp(list, abi >= LANDLOCK_ABI_SOCKETS);
    if (abi < LANDLOCK_ABI_SOCKETS && !has_tcp) {
        denylist_add(list, "socket", EAFNOSUPPORT);
        denylist_add(list, "bind connect listen", EACCES);
    }
    if (abi < LANDLOCK_ABI_SOCKETS) {
        /* Either end of such a pair can send to any address. Unix takes "raw" for datagrams. */
        static const uint64_t unconnected[] = {SOCK_DGRAM, SOCK_RAW};
        for (size_t i = 0; i < ARRAY_LENGTH(unconnected); i++)
            denylist_where_masked(list, denylist_rule(list, "socketpair", EAFNOSUPPORT), 1,
                                  SOCKET_TYPE_MASK, unconnected[i]);
    }
    /* On 32-bit x86, libseccomp makes this a denial of both calls through socketcall. */
    denylist_where(list,
                   denylist_rule(list, has_tcp ? "socketpair" : "socket socketpair", EAFNOSUPPORT),
                   0, "SCMP_CMP_NE", AF_UNIX);
}

static void deny_open_flags(struct denylist *list, uint64_t mask, uint64_t flags)
{
    denylist_add(list, "openat2", ENOSYS);
    denylist_where_masked(list, denylist_rule(list, "open", EACCES), 1, mask, flags);
    denylist_where_masked(list, denylist_rule(list, "openat", EACCES), 2, mask, flags);
}

int denylist_add_landlock_gaps(struct denylist *list)
{
    struct translation *t = list->t;
    VECTOR_FOREACH (name, &t->request->policy->syscalls.extra_allow)
        if (text_equal(name->value, "sysv_ipc") && !name->origin.is_ready &&
            !map_get(&list->denied, "shmget"))
            return translation_refuse(t, &name->origin,
                                      "sysv_ipc needs an ipc namespace, which --isolation=landlock "
                                      "lacks; remove one of the two");
    denylist_add(list, SYSV_IPC_CALLS, EPERM); /* a ready profile does without them here */
    int abi = t->host->landlock_abi;
    denylist_add(list, "mq_open mq_unlink", EPERM);
    deny_changing_other_processes(list);
    deny_host_sockets(list, abi);
    if (abi < LANDLOCK_ABI_SIGNALS) /* kill(-1), which would reach every process */
        denylist_where_masked(list, denylist_rule(list, "kill", EPERM), 0, UINT32_MAX, UINT32_MAX);
    /* This mode opens a file for ioctl alone, and Landlock asks no right for it. */
    if (abi < LANDLOCK_ABI_IOCTL)
        deny_open_flags(list, O_ACCMODE, O_ACCMODE);
    if (abi < LANDLOCK_ABI_TRUNCATE) {
        denylist_add(list, "truncate truncate64", EACCES);
        deny_open_flags(list, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC);
    }
    return 0;
}
