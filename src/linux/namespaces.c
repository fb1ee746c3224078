#include "linux/namespaces.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "linux/pid.h"
#include "linux/procfs.h"

/* The kernel's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU

static const struct named_value files[] = {
    {"cgroup", CLONE_NEWCGROUP}, {"ipc", CLONE_NEWIPC}, {"mnt", CLONE_NEWNS},
    {"net", CLONE_NEWNET},       {"pid", CLONE_NEWPID}, {"time", CLONE_NEWTIME},
    {"user", CLONE_NEWUSER},     {"uts", CLONE_NEWUTS}, {0},
};

bool host_is_privileged(void)
{
    static int privileged = -1;
    struct stat ours;
    if (privileged < 0)
        privileged = geteuid() == 0 && (stat("/proc/self/ns/user", &ours) < 0 ||
                                        ours.st_ino == INITIAL_USER_NAMESPACE);
    return privileged;
}

int namespaces_advise(struct error *err, const char *advice)
{
    err->kind = ERROR_NO_NAMESPACES;
    return error_advise(err, "%s", advice);
}

/* The kernel says only EPERM or ENOSPC, whichever of several switches is the cause. */
static int explain_refusal(struct error *err)
{
    if (err->code == ENOSPC)
        return namespaces_advise(err, "namespaces are switched off or used up here: raise "
                                      "user.max_user_namespaces and its like with sysctl");
    if (err->code == EPERM || err->code == EACCES || err->code == ENOSYS)
        return namespaces_advise(
            err,
            "anyone but root needs a user namespace, and those may be blocked here: on Ubuntu, by "
            "kernel.apparmor_restrict_unprivileged_userns (load the profile that is installed in "
            "share/sandlock-oci/apparmor, or set it to 0); on Debian, by "
            "kernel.unprivileged_userns_clone (set it to 1); inside a container, by its seccomp "
            "filter");
    return -1;
}

static bool is_ours(struct arena *arena, int type, const struct stat *namespace)
{
    const struct named_value *file = files;
    while (file->name && file->value != type)
        file++;
    struct stat ours;
    return file->name && stat(text_format(arena, "/proc/self/ns/%s", file->name), &ours) == 0 &&
           file_is_same(&ours, namespace);
}

int namespaces_open(struct arena *arena, const struct oci_namespaces *namespaces,
                    namespace_fds *fds, struct error *err)
{
    VECTOR_FOREACH (joined, &namespaces->joined) {
        const char *type = oci_namespace_name(joined->type);
        AUTO_CLOSE int fd = open(joined->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0)
            return error_errno(err, "linux.namespaces: open the %s namespace %s", type,
                               joined->path);
        if (ioctl(fd, NS_GET_NSTYPE) != joined->type)
            return error_set(err, "linux.namespaces: %s is not a %s namespace", joined->path, type);

        if (!is_ours(arena, joined->type, &status))
            VECTOR_PUSH(arena, fds,
                        (struct namespace_fd){take_fd(&fd), joined->type, joined->path});
        else if (namespaces->needed & joined->type)
            return error_set(err,
                             "linux.namespaces: %s is the host's %s namespace, which this config "
                             "would change; remove the path, or the settings for that namespace",
                             joined->path, type);
    }
    return 0;
}

int namespaces_open_process(struct arena *arena, pid_t pid, int pidfd, namespace_fds *fds,
                            struct error *err)
{
    struct namespace_fd entry = {.name = text_format(arena, "the namespaces of process %d", pid)};
    for (const struct named_value *file = files; file->name; file++) {
        struct stat status;
        if (stat(text_format(arena, "/proc/%d/ns/%s", pid, file->name), &status) == 0)
            entry.types |= is_ours(arena, (int)file->value, &status) ? 0 : (int)file->value;
        else if (errno != ENOENT) /* A kernel may be built without a type. */
            return error_errno(err, "look at %s", entry.name);
    }
    if (pidfd_has_ended(pidfd, 0))
        return error_set(err, "process %d has ended", pid);

    entry.fd = fcntl(pidfd, F_DUPFD_CLOEXEC, 0);
    if (entry.fd < 0)
        return error_errno(err, "open %s", entry.name);
    VECTOR_PUSH(arena, fds, entry);
    return 0;
}

int namespace_fds_types(const namespace_fds *fds)
{
    int types = 0;
    VECTOR_FOREACH (entry, fds)
        types |= entry->types;
    return types;
}

void namespace_fds_close(namespace_fds *fds)
{
    VECTOR_FOREACH (entry, fds)
        close_fd(&entry->fd);
}

static int join(struct namespace_fd *entry, struct error *err)
{
    if (entry->fd >= 0 && entry->types && setns(entry->fd, entry->types) < 0)
        return error_errno(err, "join %s", entry->name);
    close_fd(&entry->fd);
    return 0;
}

/* Joining a user namespace trades our rights over the host's namespaces for those over its own. */
int namespaces_join(namespace_fds *fds, struct error *err)
{
    VECTOR_FOREACH (entry, fds)
        if (!(entry->types & CLONE_NEWUSER) && join(entry, err) < 0 && err->code != EPERM)
            return -1;
    VECTOR_FOREACH (entry, fds)
        if (entry->types & CLONE_NEWUSER && join(entry, err) < 0)
            return -1;
    VECTOR_FOREACH (entry, fds)
        if (join(entry, err) < 0)
            return -1;
    return 0;
}

pid_t namespaces_fork(uint64_t flags, int cgroup, struct error *err)
{
    struct clone_args args = {
        .flags = flags | (cgroup < 0 ? 0 : CLONE_INTO_CGROUP),
        .exit_signal = flags & CLONE_PARENT ? 0 : SIGCHLD, /* A sibling inherits ours. */
        .cgroup = cgroup < 0 ? 0 : (uint64_t)cgroup,
    };
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    if (pid >= 0)
        return pid;
    error_errno(err, "make the container's process");
    return flags & (CLONE_NEWUSER | CLONE_NEWPID) ? explain_refusal(err) : -1;
}

int namespaces_unshare(int types, struct error *err)
{
    if (types == 0 || unshare(types) == 0)
        return 0;
    error_errno(err, "make the container's namespaces");
    return explain_refusal(err);
}

int namespaces_enter_new_time(const struct oci_namespaces *namespaces, int procfs,
                              struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (namespaces_unshare(CLONE_NEWTIME, err) < 0)
        return -1;
    VECTOR_FOREACH (entry, &namespaces->time_offsets) {
        const char *line = text_format(&arena, "%d %ld %ld", entry->clock, entry->offset.tv_sec,
                                       entry->offset.tv_nsec);
        if (procfs_write(procfs, "self/timens_offsets", line, err) < 0)
            return error_context(err, "linux.timeOffsets");
    }

    /* unshare moves only later children, since offsets are fixed once a process is inside. */
    AUTO_CLOSE int made = openat(procfs, "self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
    if (made < 0 || setns(made, CLONE_NEWTIME) < 0)
        return error_errno(err, "enter the time namespace");
    return 0;
}

int namespaces_configure(const struct oci_namespaces *namespaces, int procfs, struct error *err)
{
    const char *host = namespaces->hostname;
    const char *domain = namespaces->domainname;
    if (host && sethostname(host, strlen(host)) < 0)
        return error_errno(err, "set the host name to %s", host);
    if (domain && setdomainname(domain, strlen(domain)) < 0)
        return error_errno(err, "set the domain name to %s", domain);
    VECTOR_FOREACH (sysctl, &namespaces->sysctls)
        if (procfs_write(procfs, sysctl->path, sysctl->value, err) < 0)
            return error_context(err, "linux.sysctl: set %s to \"%s\"", sysctl->name,
                                 sysctl->value);
    return 0;
}

/* Runs newuidmap or newgidmap; `kind` is "uid" or "gid". */
static int map_through_helper(struct arena *arena, const char *kind, const char *lines, pid_t pid,
                              struct error *err)
{
    string_list args =
        text_split(arena, text_format(arena, "new%smap %d %s", kind, pid, lines), ' ');
    if (subprocess_run(&(struct subprocess){.program = args.items[0], .args = args.items}, err) ==
        0)
        return 0;
    return error_advise(
        err, "mapping ids other than your own takes the uidmap package and a range in /etc/sub%s",
        kind);
}

static int map_one_kind(int procfs, pid_t pid, const char *kind, const id_extents *map, id_t own,
                        struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    string_list lines = {0};
    VECTOR_FOREACH (extent, map)
        VECTOR_PUSH(&arena, &lines,
                    text_format(&arena, "%" PRIu64 " %" PRIu64 " %" PRIu64, extent->inside,
                                extent->outside, extent->count));

    bool privileged = geteuid() == 0;
    bool only_own = map->count == 1 && map->items[0].count == 1 && map->items[0].outside == own;
    if (!privileged && !only_own)
        return map_through_helper(&arena, kind, text_join(&arena, &lines, " "), pid, err);

    /* The kernel's condition: dropping a group could get a user past a file that shuts it out. */
    bool deny_groups = !privileged && text_equal(kind, "gid");
    if ((deny_groups &&
         procfs_write(procfs, text_format(&arena, "%d/setgroups", pid), "deny", err) < 0) ||
        procfs_write(procfs, text_format(&arena, "%d/%s_map", pid, kind),
                     text_join(&arena, &lines, "\n"), err) < 0)
        return privileged ? -1 : explain_refusal(err);
    return 0;
}

int namespaces_map_ids(const struct oci_namespaces *namespaces, int procfs, pid_t pid,
                       struct error *err)
{
    if (map_one_kind(procfs, pid, "uid", &namespaces->uids, geteuid(), err) < 0)
        return error_context(err, "linux.uidMappings");
    if (map_one_kind(procfs, pid, "gid", &namespaces->gids, getegid(), err) < 0)
        return error_context(err, "linux.gidMappings");
    return 0;
}

int namespaces_enter_own_user(struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *uids = text_format(&arena, "%u %u 1", geteuid(), geteuid());
    const char *gids = text_format(&arena, "%u %u 1", getegid(), getegid());
    AUTO_CLOSE int procfs = procfs_open(err);
    if (procfs < 0 || namespaces_unshare(CLONE_NEWUSER, err) < 0)
        return -1;
    if (procfs_write(procfs, "self/setgroups", "deny", err) < 0 ||
        procfs_write(procfs, "self/uid_map", uids, err) < 0 ||
        procfs_write(procfs, "self/gid_map", gids, err) < 0)
        return explain_refusal(err);
    return 0;
}
