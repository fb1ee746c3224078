/* [syscalls], and the denials that always hold. A denied call gets an error, never a kill. */
#include <fcntl.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "oci/syscalls.h"
#include "translate/translation.h"

enum {
    SOCKET_TYPE_MASK = 0xf
};

static const struct group {
    const char *name; /* by which a profile may allow it; NULL if none may */
    int error;
    const char *calls;
} groups[] = {
    {NULL, EPERM,
     "mount umount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount open_tree "
     "open_tree_attr mount_setattr unshare setns swapon swapoff reboot kexec_load kexec_file_load "
     "init_module finit_module delete_module sethostname setdomainname perf_event_open bpf "
     "userfaultfd add_key request_key keyctl name_to_handle_at open_by_handle_at ioperm iopl "
     "quotactl quotactl_fd acct syslog"},
    /* Their arguments are out of a filter's sight. On ENOSYS, libraries use the older calls. */
    {NULL, ENOSYS, "clone3 io_uring_setup io_uring_enter io_uring_register"},
    {"sysv_ipc", EPERM,
     "ipc msgctl msgget msgrcv msgsnd semctl semget semop semtimedop semtimedop_time64 shmat "
     "shmctl shmdt shmget"},
    {"debug", EPERM, "ptrace process_vm_readv process_vm_writev pidfd_getfd"},
};

/* Where a file's mode is passed. */
static const struct {
    const char *calls;
    unsigned index;
} mode_arguments[] = {
    {"chmod fchmod creat mknod", 1},
    {"fchmodat fchmodat2 mknodat open", 2},
    {"openat", 3},
};

static const char *const architectures[] = {
#if defined(__x86_64__)
    "SCMP_ARCH_X86_64",
    "SCMP_ARCH_X86",
    "SCMP_ARCH_X32",
#elif defined(__aarch64__)
    "SCMP_ARCH_AARCH64",
    "SCMP_ARCH_ARM",
#else
#error "The default denials are written for x86-64 and arm64."
#endif
};

struct filter {
    struct translation *t;
    struct json *json;
    struct map denied; /* outright */
};

static struct filter filter_new(struct translation *t)
{
    struct filter filter = {.t = t, .json = json_object(t->arena)};
    json_add(filter.json, "defaultAction", json_string(t->arena, "SCMP_ACT_ALLOW"));
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++)
        translation_include(t, filter.json, "architectures", architectures[i]);
    json_add(filter.json, "syscalls", json_array(t->arena));
    return filter;
}

/* Leaves out the calls that are denied outright already. Returns NULL if none is left. */
static struct json *add_rule(struct filter *filter, const char *calls, int error)
{
    struct arena *arena = filter->t->arena;
    struct json *names = json_array(arena);
    string_list all = text_split(arena, calls, ' ');
    VECTOR_FOREACH (name, &all)
        if (!map_get(&filter->denied, *name))
            json_append(names, json_string(arena, *name));
    if (!names->count)
        return NULL;

    struct json *rule = json_append(json_get(filter->json, "syscalls"), json_object(arena));
    json_add(rule, "names", names);
    json_add(rule, "action", json_string(arena, "SCMP_ACT_ERRNO"));
    json_add(rule, "errnoRet", json_int(arena, error));
    return rule;
}

static void deny(struct filter *filter, const char *calls, int error)
{
    struct json *rule = add_rule(filter, calls, error);
    JSON_FOREACH (name, json_get(rule, "names"))
        map_put(filter->t->arena, &filter->denied, name->text, rule);
}

static struct json *where(struct filter *filter, struct json *rule, unsigned index,
                          const char *comparison, uint64_t value)
{
    struct arena *arena = filter->t->arena;
    struct json *condition = json_object(arena);
    json_add(condition, "index", json_uint(arena, index));
    json_add(condition, "value", json_uint(arena, value));
    json_add(condition, "op", json_string(arena, comparison));
    if (rule)
        json_append(json_ensure(arena, rule, "args", JSON_ARRAY), condition);
    return condition;
}

static void where_masked(struct filter *filter, struct json *rule, unsigned index, uint64_t mask,
                         uint64_t value)
{
    json_add(where(filter, rule, index, "SCMP_CMP_MASKED_EQ", mask), "valueTwo",
             json_uint(filter->t->arena, value));
}

static void deny_new_namespaces(struct filter *filter)
{
    static const uint64_t flags[] = {CLONE_NEWNS,   CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
                                     CLONE_NEWUSER, CLONE_NEWPID,    CLONE_NEWNET};
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++)
        where_masked(filter, add_rule(filter, "clone", EPERM), 0, flags[i], flags[i]);
}

/* The kernel reads 32 bits of the request, so the rest must not hide it from the filter. */
static void deny_terminal_injection(struct filter *filter)
{
    where_masked(filter, add_rule(filter, "ioctl", EPERM), 1, UINT32_MAX, TIOCSTI);
    where_masked(filter, add_rule(filter, "ioctl", EPERM), 1, UINT32_MAX, TIOCLINUX);
}

static void deny_other_sockets(struct filter *filter)
{
    enum {
        SOCKETCALL_SOCKET = 1
    };
    for (uint64_t family = AF_UNSPEC; family < AF_NETLINK; family++) {
        if (family == AF_INET || family == AF_INET6) {
            static const uint64_t raw_types[] = {SOCK_RAW, SOCK_PACKET};
            for (size_t i = 0; i < ARRAY_LENGTH(raw_types); i++) {
                struct json *rule = add_rule(filter, "socket", EPERM);
                where(filter, rule, 0, "SCMP_CMP_EQ", family);
                where_masked(filter, rule, 1, SOCKET_TYPE_MASK, raw_types[i]);
            }
        } else if (family != AF_UNIX) {
            where(filter, add_rule(filter, "socket", EAFNOSUPPORT), 0, "SCMP_CMP_EQ", family);
        }
    }
    where(filter, add_rule(filter, "socket", EAFNOSUPPORT), 0, "SCMP_CMP_GT", AF_NETLINK);
    where(filter, add_rule(filter, "socketpair", EAFNOSUPPORT), 0, "SCMP_CMP_GT", AF_NETLINK);
    /* 32-bit x86 can pass the family in memory, out of the filter's sight. */
    if (!map_get(&filter->denied, "socket")) /* libseccomp has then denied that way as well */
        where(filter, add_rule(filter, "socketcall", EAFNOSUPPORT), 0, "SCMP_CMP_EQ",
              SOCKETCALL_SOCKET);
}

/* Root's job owns root's files, and could leave a setuid shell for anyone on the host. */
static void deny_setid_bits(struct filter *filter)
{
    deny(filter, "openat2", ENOSYS);
    for (size_t i = 0; i < ARRAY_LENGTH(mode_arguments); i++) {
        const char *calls = mode_arguments[i].calls;
        unsigned index = mode_arguments[i].index;
        where_masked(filter, add_rule(filter, calls, EPERM), index, S_ISUID, S_ISUID);
        where_masked(filter, add_rule(filter, calls, EPERM), index, S_ISGID, S_ISGID);
    }
}

/* The init has the job's uid, so the job could slow it down until it missed a limit. */
static void deny_slowing_the_init(struct filter *filter)
{
    const char *calls = "sched_setscheduler sched_setattr sched_setaffinity prlimit64";
    where_masked(filter, add_rule(filter, calls, EPERM), 0, UINT32_MAX, 1);
    where_masked(filter, add_rule(filter, "setpriority", EPERM), 1, UINT32_MAX, 1);
    where(filter, add_rule(filter, "setpriority", EPERM), 0, "SCMP_CMP_NE", PRIO_PROCESS);
}

/* Landlock leaves other processes' limits and priorities open, and the init's are among them. */
static void deny_steering_others(struct filter *filter)
{
    const char *calls = "sched_setscheduler sched_setparam sched_setattr sched_setaffinity";
    where(filter, add_rule(filter, calls, EPERM), 0, "SCMP_CMP_NE", 0);
    where(filter, add_rule(filter, "setpriority ioprio_set", EPERM), 1, "SCMP_CMP_NE", 0);
    where(filter, add_rule(filter, "setpriority", EPERM), 0, "SCMP_CMP_NE", PRIO_PROCESS);
    where(filter, add_rule(filter, "ioprio_set", EPERM), 0, "SCMP_CMP_NE", IOPRIO_WHO_PROCESS);
    struct json *new_limit = add_rule(filter, "prlimit64", EPERM);
    where(filter, new_limit, 0, "SCMP_CMP_NE", 0);
    where(filter, new_limit, 2, "SCMP_CMP_NE", 0);
}

/* Each family but Unix leads to the host's network, or tells of it. */
static void deny_host_sockets(struct filter *filter, int abi)
{
    if (abi < LANDLOCK_ABI_SOCKETS) {
        deny(filter, "socket", EAFNOSUPPORT);
        deny(filter, "bind connect listen", EACCES);
        /* Either end of such a pair can send to any address. Unix takes "raw" for datagrams. */
        static const uint64_t unconnected[] = {SOCK_DGRAM, SOCK_RAW};
        for (size_t i = 0; i < ARRAY_LENGTH(unconnected); i++)
            where_masked(filter, add_rule(filter, "socketpair", EAFNOSUPPORT), 1, SOCKET_TYPE_MASK,
                         unconnected[i]);
    }
    /* On 32-bit x86, libseccomp makes this a denial of both calls through socketcall. */
    where(filter, add_rule(filter, "socket socketpair", EAFNOSUPPORT), 0, "SCMP_CMP_NE", AF_UNIX);
}

static void deny_open_flags(struct filter *filter, uint64_t mask, uint64_t flags)
{
    deny(filter, "openat2", ENOSYS);
    where_masked(filter, add_rule(filter, "open", EACCES), 1, mask, flags);
    where_masked(filter, add_rule(filter, "openat", EACCES), 2, mask, flags);
}

/* What namespaces would keep from a job, as far as Landlock at this ABI does not. */
static int deny_what_landlock_leaves(struct filter *filter)
{
    struct translation *t = filter->t;
    VECTOR_FOREACH (name, &t->request->policy->syscalls.extra_allow)
        if (text_equal(name->value, "sysv_ipc") && !map_get(&filter->denied, "shmget"))
            return translation_refuse(t, &name->origin,
                                      "sysv_ipc needs an ipc namespace, which --isolation=landlock "
                                      "lacks; remove one of the two");
    int abi = t->host->landlock_abi;
    deny(filter, "mq_open mq_unlink", EPERM);
    deny_steering_others(filter);
    deny_host_sockets(filter, abi);
    if (abi < LANDLOCK_ABI_SIGNALS) /* at least not every process at a stroke */
        where_masked(filter, add_rule(filter, "kill", EPERM), 0, UINT32_MAX, UINT32_MAX);
    /* This mode opens a file for ioctl alone, and Landlock asks no right for it. */
    if (abi < LANDLOCK_ABI_IOCTL)
        deny_open_flags(filter, O_ACCMODE, O_ACCMODE);
    if (abi < LANDLOCK_ABI_TRUNCATE) {
        deny(filter, "truncate truncate64", EACCES);
        deny_open_flags(filter, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC);
    }
    return 0;
}

static const struct group *find_group(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++)
        if (groups[i].name && text_equal(groups[i].name, name))
            return &groups[i];
    return NULL;
}

string_list syscalls_refused_with(struct arena *arena, int error)
{
    string_list calls = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++)
        if (groups[i].error == error)
            VECTOR_PUSH(arena, &calls, groups[i].calls);
    return text_split(arena, text_join(arena, &calls, " "), ' ');
}

const char *syscall_group_of(struct arena *arena, const char *call)
{
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++) {
        string_list calls = text_split(arena, groups[i].calls, ' ');
        if (string_list_has(&calls, call))
            return groups[i].name;
    }
    return text_equal(call, "personality") ? "debug" : NULL;
}

static bool is_allowed(const struct translation *t, const char *group)
{
    VECTOR_FOREACH (policy, &t->policies)
        if (!group || !profile_texts_have(&(*policy)->syscalls.extra_allow, group) ||
            profile_texts_have(&(*policy)->syscalls.extra_deny, group))
            return false;
    return true;
}

static int deny_extra(struct filter *filter, const struct profile *policy)
{
    struct translation *t = filter->t;
    VECTOR_FOREACH (name, &policy->syscalls.extra_allow)
        if (!find_group(name->value))
            return translation_refuse(t, &name->origin,
                                      "\"%s\" is no group; only sysv_ipc and debug can be allowed",
                                      name->value);
    VECTOR_FOREACH (name, &policy->syscalls.extra_deny) {
        if (find_group(name->value))
            continue;
        if (!syscall_is_known(name->value))
            return translation_refuse(
                t, &name->origin, "\"%s\" is neither a system call nor a group; see syscalls(2)",
                name->value);
        deny(filter, name->value, EPERM);
    }
    return 0;
}

/* Takes what we deny outright out of the engine's rules, which also bind a stock `exec`. */
static void narrow_engine_rules(const struct filter *ours, struct json *theirs)
{
    struct translation *t = ours->t;
    struct json *rules = json_array(t->arena);
    JSON_FOREACH (rule, json_get(theirs, "syscalls")) {
        struct json *names = json_array(t->arena);
        JSON_FOREACH (name, json_get(rule, "names"))
            if (!map_get(&ours->denied, name->text))
                json_append(names, json_copy(t->arena, name));
        if (names->count)
            json_set(json_append(rules, json_copy(t->arena, rule)), "names", names);
    }

    /* libseccomp refuses a rule that repeats the default. */
    const struct json *default_error = json_get(theirs, "defaultErrnoRet");
    bool errs = text_equal(json_get(theirs, "defaultAction")->text, "SCMP_ACT_ERRNO");
    const char *error = default_error && default_error->text ? default_error->text : "1";
    JSON_FOREACH (rule, json_get(ours->json, "syscalls"))
        if (!json_get(rule, "args") &&
            !(errs && text_equal(json_get(rule, "errnoRet")->text, error)))
            json_append(rules, json_copy(t->arena, rule));
    json_set(theirs, "syscalls", rules);
}

int translate_syscalls(struct translation *t)
{
    struct filter filter = filter_new(t);
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++)
        if (!is_allowed(t, groups[i].name))
            deny(&filter, groups[i].calls, groups[i].error);
    VECTOR_FOREACH (policy, &t->policies)
        if (deny_extra(&filter, *policy) < 0)
            return -1;

    if (t->is_job && t->host->uid == 0)
        deny_setid_bits(&filter);
    deny_new_namespaces(&filter);
    deny_terminal_injection(&filter);
    if (!t->request->landlock_only) {
        deny_other_sockets(&filter);
        if (t->confinement.processes || t->confinement.memory)
            deny_slowing_the_init(&filter);
    } else if (deny_what_landlock_leaves(&filter) < 0) {
        return -1;
    }

    /* sandlock-init makes these calls itself, so they are denied only after it has. */
    struct filter late = filter_new(t);
    if (t->confinement.cpus.count)
        deny(&late, "sched_setaffinity", EPERM);
    struct filter *for_personality = t->confinement.no_randomize_memory ? &late : &filter;
    if (!is_allowed(t, "debug")) /* debuggers and sanitizers turn address randomization off */
        where(for_personality, add_rule(for_personality, "personality", EPERM), 0, "SCMP_CMP_NE",
              UINT32_MAX);
    if (json_get(late.json, "syscalls")->count)
        VECTOR_PUSH(t->arena, &t->confinement.filters, late.json);

    struct json *engine = json_get(t->platform, "seccomp");
    if (!engine) {
        json_set(t->platform, "seccomp", filter.json);
        return 0;
    }
    /* Stacked, since libseccomp drops a denial by argument beside a plain allow of the call. */
    narrow_engine_rules(&filter, engine);
    VECTOR_PUSH(t->arena, &t->confinement.filters, filter.json);
    return 0;
}
