/* [syscalls], and the denials that always hold. A denied call gets an error, never a kill. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "oci/seccomp_rules.h"
#include "oci/syscalls.h"
#include "translate/syscalls/denylist.h"

/* Some of these can make a namespace that holds none of the job's mounts. */
#define NEW_MOUNT_CALLS \
    "fsopen fsconfig fsmount fspick move_mount open_tree open_tree_attr mount_setattr"

static const struct group {
    const char *name; /* by which a profile may allow it; NULL if none may */
    int error;
    const char *calls;
} groups[] = {
    {NULL, EPERM,
     NEW_MOUNT_CALLS
     " swapon swapoff reboot kexec_load kexec_file_load "
     "init_module finit_module delete_module perf_event_open bpf "
     "userfaultfd add_key request_key keyctl name_to_handle_at open_by_handle_at ioperm iopl "
     "quotactl quotactl_fd acct syslog"},
    /* A filter cannot read their arguments. On ENOSYS, libraries use the older calls. */
    {NULL, ENOSYS, "clone3 io_uring_setup io_uring_enter io_uring_register"},
    {"sysv_ipc", EPERM, SYSV_IPC_CALLS},
    {"debug", EPERM, "ptrace process_vm_readv process_vm_writev pidfd_getfd"},
    {"namespaces", EPERM,
     "unshare setns mount umount umount2 pivot_root sethostname setdomainname"},
};

/* Where a file's mode is passed. */
static const struct mode_argument {
    const char *calls;
    unsigned index;
    /*
     * If not 0, the mode counts only with these flags in the argument before it. Without them, musl
     * and the sanitizers leave in its place whatever the register held.
     */
    uint64_t flags;
} mode_arguments[] = {
    {"chmod fchmod creat mknod", 1, 0},
    {"fchmodat fchmodat2 mknodat", 2, 0},
    {"open", 2, O_CREAT},
    {"open", 2, O_TMPFILE & ~O_DIRECTORY},
    {"openat", 3, O_CREAT},
    {"openat", 3, O_TMPFILE & ~O_DIRECTORY},
};

static void deny_flags(struct denylist *list, const char *call, uint64_t flags)
{
    for (uint64_t flag = 1; flag <= flags; flag <<= 1)
        if (flag & flags)
            denylist_where_masked(list, denylist_rule(list, call, EPERM), 0, flag, flag);
}

static void deny_new_namespaces(struct denylist *list)
{
    const struct translation *t = list->t;
    uint64_t allowed = t->result->nests ? NAMESPACE_FLAGS : 0;
    /* In a cgroup namespace, a job could mount its own cgroup, and lift its limits. */
    if (t->confinement.ceilings.memory || t->confinement.ceilings.cpu_percent)
        allowed &= ~(uint64_t)CLONE_NEWCGROUP;
    deny_flags(list, "clone", NAMESPACE_FLAGS & ~allowed);
    /* Newer flags too, such as the one for a mount namespace that is empty. */
    if (allowed)
        deny_flags(list, "unshare",
                   UINT32_MAX &
                       ~(allowed | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_NEWTIME));
}

/* The kernel reads 32 bits of the request, so the rest must not hide it from the filter. */
static void deny_terminal_injection(struct denylist *list)
{
    denylist_where_masked(list, denylist_rule(list, "ioctl", EPERM), 1, UINT32_MAX, TIOCSTI);
    denylist_where_masked(list, denylist_rule(list, "ioctl", EPERM), 1, UINT32_MAX, TIOCLINUX);
}

static void deny_other_sockets(struct denylist *list)
{
    enum {
        SOCKETCALL_SOCKET = 1
    };
    for (uint64_t family = AF_UNSPEC; family < AF_NETLINK; family++) {
        if (family == AF_INET || family == AF_INET6) {
            static const uint64_t raw_types[] = {SOCK_RAW, SOCK_PACKET};
            for (size_t i = 0; i < ARRAY_LENGTH(raw_types); i++) {
                struct json *rule = denylist_rule(list, "socket", EPERM);
                denylist_where(list, rule, 0, "SCMP_CMP_EQ", family);
                denylist_where_masked(list, rule, 1, SOCKET_TYPE_MASK, raw_types[i]);
            }
        } else if (family != AF_UNIX) {
            denylist_where(list, denylist_rule(list, "socket", EAFNOSUPPORT), 0, "SCMP_CMP_EQ",
                           family);
        }
    }
    denylist_where(list, denylist_rule(list, "socket", EAFNOSUPPORT), 0, "SCMP_CMP_GT", AF_NETLINK);
    denylist_where(list, denylist_rule(list, "socketpair", EAFNOSUPPORT), 0, "SCMP_CMP_GT",
                   AF_NETLINK);
    /* 32-bit x86 can pass the family in memory, where a filter cannot read it. */
    if (!map_get(&list->denied, "socket")) /* libseccomp has then denied that way as well */
        denylist_where(list, denylist_rule(list, "socketcall", EAFNOSUPPORT), 0, "SCMP_CMP_EQ",
                       SOCKETCALL_SOCKET);
}

static void deny_mode_bit(struct denylist *list, const struct mode_argument *mode, uint64_t bit)
{
    struct json *rule = denylist_rule(list, mode->calls, EPERM);
    if (mode->flags)
        denylist_where_masked(list, rule, mode->index - 1, mode->flags, mode->flags);
    denylist_where_masked(list, rule, mode->index, bit, bit);
}

/* Root's job owns root's files, and could leave a setuid shell for anyone on the host. */
static void deny_setid_bits(struct denylist *list)
{
    denylist_add(list, "openat2", ENOSYS);
    for (size_t i = 0; i < ARRAY_LENGTH(mode_arguments); i++) {
        deny_mode_bit(list, &mode_arguments[i], S_ISUID);
        deny_mode_bit(list, &mode_arguments[i], S_ISGID);
    }
}

/* The init has the job's uid, so the job could slow it down until it missed a limit. */
static void deny_slowing_the_init(struct denylist *list)
{
    const char *calls = "sched_setscheduler sched_setattr sched_setaffinity prlimit64";
    denylist_where_masked(list, denylist_rule(list, calls, EPERM), 0, UINT32_MAX, 1);
    denylist_where_masked(list, denylist_rule(list, "setpriority", EPERM), 1, UINT32_MAX, 1);
    denylist_where(list, denylist_rule(list, "setpriority", EPERM), 0, "SCMP_CMP_NE", PRIO_PROCESS);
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
    if (text_equal(call, "clone"))
        return "namespaces";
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

static int deny_extra(struct denylist *list, const struct profile *policy)
{
    struct translation *t = list->t;
    VECTOR_FOREACH (name, &policy->syscalls.extra_allow)
        if (!find_group(name->value))
            return translation_refuse(
                t, &name->origin,
                "\"%s\" is no group; only sysv_ipc, debug and namespaces can be allowed",
                name->value);
    VECTOR_FOREACH (name, &policy->syscalls.extra_deny) {
        if (find_group(name->value))
            continue;
        if (!syscall_is_known(name->value))
            return translation_refuse(
                t, &name->origin, "\"%s\" is neither a system call nor a group; see syscalls(2)",
                name->value);
        denylist_add(list, name->value, EPERM);
    }
    return 0;
}

/* A stock runtime passes over a name that its libseccomp lacks. sandlock-init knows the number. */
static void repeat_recent_calls(const struct denylist *from, struct denylist *to)
{
    JSON_FOREACH (rule, json_get(from->json, "syscalls"))
        JSON_FOREACH (name, json_get(rule, "names"))
            if (syscall_is_recent(name->text))
                json_append(json_get(to->json, "syscalls"),
                            seccomp_rule_for(to->t->arena, rule, name->text));
}

int translate_nesting(struct translation *t)
{
    t->result->nests = t->policies.count && is_allowed(t, "namespaces");
    const char *obstacle =
        !t->mode.can_nest ? "only an ordinary job keeps its denials in place there; use `run -p`"
        : t->host->uid == 0
            ? "root's job could change the kernel's settings there; run it as an ordinary user"
            : NULL;
    if (!t->result->nests || !obstacle)
        return 0;
    const struct profile_text *name = t->policies.items[0]->syscalls.extra_allow.items;
    while (!text_equal(name->value, "namespaces"))
        name++;
    return translation_refuse(t, &name->origin, "namespaces cannot be allowed, as %s", obstacle);
}

int translate_syscalls(struct translation *t)
{
    /* sandlock-init makes the calls in `late` itself, so only its child is denied them. */
    struct denylist list = denylist_new(t), late = denylist_new(t);
    if (t->result->nests) /* so that libraries use mount(2) */
        denylist_add(&list, NEW_MOUNT_CALLS, ENOSYS);
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++) {
        bool init_needs = t->result->is_traced && &groups[i] == find_group("debug");
        if (!is_allowed(t, groups[i].name))
            denylist_add(init_needs ? &late : &list, groups[i].calls, groups[i].error);
    }
    if (t->confinement.determinism.sets_clock) /* libseccomp may not know it, to have it traced */
        denylist_add(&list, "futex_wait", ENOSYS);
    VECTOR_FOREACH (policy, &t->policies)
        if (deny_extra(&list, *policy) < 0)
            return -1;

    /* These keep memory that the init cannot count: unmapped pages, or a huge page for a byte. */
    if (t->confinement.memory)
        denylist_add(&list, "memfd_secret vmsplice", ENOSYS);
    if (t->mode.runs_as_caller && t->host->uid == 0)
        deny_setid_bits(&list);
    deny_new_namespaces(&list);
    deny_terminal_injection(&list);
    if (t->mode.has_namespaces) {
        deny_other_sockets(&list);
        if (t->confinement.processes || t->confinement.memory)
            deny_slowing_the_init(&list);
    } else if (denylist_add_landlock_gaps(&list) < 0) {
        return -1;
    }

    if (t->confinement.cpus.count)
        denylist_add(&late, "sched_setaffinity", EPERM);
    struct denylist *for_personality = t->confinement.no_randomize_memory ? &late : &list;
    if (!is_allowed(t, "debug")) /* debuggers and sanitizers turn address randomization off */
        denylist_where(for_personality, denylist_rule(for_personality, "personality", EPERM), 0,
                       "SCMP_CMP_NE", UINT32_MAX);
    struct json *engine = json_get(t->platform, "seccomp");
    if (!engine && t->mode.stock_seccomp)
        repeat_recent_calls(&list, &late);
    if (json_get(late.json, "syscalls")->count)
        VECTOR_PUSH(t->arena, &t->confinement.filters, late.json);

    if (!engine) {
        json_set(t->platform, "seccomp", list.json);
        return 0;
    }
    /* Stacked, since libseccomp drops a denial by argument beside a plain allow of the call. */
    denylist_merge_into_engines(&list, engine);
    VECTOR_PUSH(t->arena, &t->confinement.filters, list.json);
    return 0;
}
