#include "cgroup/systemd.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/path.h"
#include "cgroup/host.h"

/* For our own processes: v2 lets none stay in a cgroup that hands controllers down. */
#define RUNTIME_LEAF "runtime"
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-\\"

enum {
    UNIT_NAME_LIMIT = 255,
    ANSWER_LIMIT = 4096,
    /* The kernel's notices that a cgroup is empty may come 10 ms late. */
    NOTICE_MS = 20,
    RECHECK_US = 200,
};

static bool is_unit_name(const char *name)
{
    size_t length = strlen(name);
    return length <= UNIT_NAME_LIMIT && *name != '.' && strspn(name, UNIT_CHARACTERS) == length;
}

static bool is_slice_name(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return text_equal(name, "-.slice") ||
           (is_unit_name(name) && suffix && text_equal(suffix, ".slice") && *name != '-' &&
            suffix[-1] != '-' && !strstr(name, "--"));
}

int scope_parse(struct arena *arena, const char *text, const char *default_slice,
                struct scope *scope, struct error *err)
{
    string_list parts = text_split(arena, text, ':');
    if (parts.count != 3 || !*parts.items[2])
        return error_set(err,
                         "\"%s\" is not SLICE:PREFIX:NAME, as systemd needs it; write it so, or "
                         "use --cgroup-manager=cgroupfs",
                         text);
    const char *prefix = parts.items[1];
    scope->slice = *parts.items[0] ? parts.items[0] : default_slice;
    scope->unit = text_format(arena, "%s%s%s.scope", prefix, *prefix ? "-" : "", parts.items[2]);
    if (!is_slice_name(scope->slice))
        return error_set(err, "\"%s\" is not the name of a slice, such as machine.slice",
                         scope->slice);
    if (!is_unit_name(scope->unit))
        return error_set(err,
                         "\"%s\" is not a unit's name; use at most %d letters, digits and _ . -",
                         scope->unit, UNIT_NAME_LIMIT);
    return 0;
}

/* systemd puts an underscore before a name that could be taken for a control file. */
static char *add_unit(struct arena *arena, const char *path, const char *unit)
{
    const char *stem = text_copy(arena, unit, (size_t)(strrchr(unit, '.') - unit));
    bool escaped = *unit == '_' || text_after(unit, "cgroup.") ||
                   controllers_include("cpu,cpuacct,cpuset,io,blkio,memory,devices,pids", stem);
    return text_format(arena, "%s/%s%s", path, escaped ? "_" : "", unit);
}

/* a-b.slice lies in a.slice, and -.slice is the root. */
char *scope_container_path(struct arena *arena, const struct scope *scope)
{
    const char *path = "";
    if (!text_equal(scope->slice, "-.slice")) {
        for (const char *dash = scope->slice; (dash = strchr(dash + 1, '-'));) {
            int length = (int)(dash - scope->slice);
            path = add_unit(arena, path, text_format(arena, "%.*s.slice", length, scope->slice));
        }
        path = add_unit(arena, path, scope->slice);
    }
    return path_join(arena, add_unit(arena, path, scope->unit), CONTAINER_LEAF);
}

bool service_manager_find(struct arena *arena, bool unified, struct service_manager *manager)
{
    uid_t uid = host_uid(arena);
    if (uid == 0) {
        *manager = (struct service_manager){.path = "/", .default_slice = "system.slice"};
        return access("/run/systemd/system", F_OK) == 0 &&
               access("/run/dbus/system_bus_socket", F_OK) == 0;
    }
    *manager = (struct service_manager){
        .path = text_format(arena, "/user.slice/user-%u.slice/user@%u.service", uid, uid),
        .bus_folder = text_format(arena, "/run/user/%u", uid),
        .default_slice = "user.slice",
    };
    /* On v1 a user's manager is given no controller. */
    return unified && access(path_join(arena, manager->bus_folder, "bus"), W_OK) == 0 &&
           access(path_join(arena, CGROUP_ROOT, manager->path), W_OK) == 0;
}

static int spawn_helper(struct cgroup *cgroup, const char *const *argv, int channel, pid_t *pid)
{
    const char *bus = cgroup->scope.bus_folder;
    char *environment[] = {bus ? text_format(cgroup->arena, "XDG_RUNTIME_DIR=%s", bus) : NULL,
                           NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_adddup2(&actions, channel, stream);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    /* Out of reach of the keys of a job's terminal. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    errno = posix_spawn(pid, argv[0], &actions, &attributes, (char *const *)argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    return errno ? -1 : 0;
}

static void holder_release(struct holder *holder)
{
    /* Not just close: a process that was forked since may hold a copy. */
    shutdown(holder->channel, SHUT_RDWR);
    close_fd(&holder->channel);
    TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, 0));
    holder->pid = 0;
}

/* See src/cgroup/systemd_main.c. On success, the helper is left for holder_release. */
static int ask_systemd(struct cgroup *cgroup, const char *verb, const char *place, pid_t pid,
                       struct holder *holder, struct error *err)
{
    struct arena *arena = cgroup->arena;
    const char *helper = install_helper(arena, "sandlock-systemd", err);
    if (!helper)
        return -1;
    const char *argv[] = {helper, verb, cgroup->scope.unit, place, text_format(arena, "%d", pid),
                          NULL};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "make a channel to %s", helper);
    struct holder child = {.channel = ends[0]};
    int spawned = spawn_helper(cgroup, argv, ends[1], &child.pid);
    close_fd(&ends[1]);
    if (spawned < 0) {
        close_fd(&child.channel);
        return error_errno(err, "run %s", helper);
    }

    struct buffer answer;
    int result = fd_read_all(arena, child.channel, helper, ANSWER_LIMIT, &answer, err);
    if (result == 0 && !text_equal(answer.data, "done"))
        result = error_set(err, "ask systemd to %s %s: %s", verb, cgroup->scope.unit,
                           answer.length ? answer.data : "no answer");
    if (result == 0)
        *holder = child;
    else
        holder_release(&child);
    return result;
}

static int ask_and_release(struct cgroup *cgroup, const char *verb, const char *place, pid_t pid,
                           struct error *err)
{
    struct holder holder = {0};
    if (ask_systemd(cgroup, verb, place, pid, &holder, err) < 0)
        return -1;
    holder_release(&holder);
    return 0;
}

static const char *runtime_leaf(struct cgroup *cgroup, struct error *err)
{
    const char *scope = path_parent(cgroup->arena, cgroup->members.items->path);
    const char *leaf = path_join(cgroup->arena, scope, RUNTIME_LEAF);
    if (mkdir(leaf, 0755) == 0 || errno == EEXIST)
        return leaf;
    error_errno(err, "make the cgroup %s", leaf);
    return NULL;
}

static int fill_scope(struct cgroup *cgroup, pid_t pid, struct error *err)
{
    const struct member *tracker = cgroup->members.items;
    const char *scope = path_parent(cgroup->arena, tracker->path);
    if (access(scope, F_OK) < 0)
        return error_errno(err, "find the cgroup of %s at %s", cgroup->scope.unit, scope);
    if (member_make(cgroup, tracker, err) < 0)
        return -1;
    return process_move(cgroup->arena, tracker->path, pid, err);
}

/*
 * systemd removes a scope as soon as it is empty, and with it the record of an OOM kill, which a
 * job's launcher has yet to read. So the helper stays in a job's scope.
 */
int scope_start(struct cgroup *cgroup, pid_t pid, struct error *err)
{
    struct holder *holder = &cgroup->holder;
    const char *verb = cgroup->job ? "keep" : "start";
    if (ask_systemd(cgroup, verb, cgroup->scope.slice, pid, holder, err) < 0)
        return -1;

    /* At once: a move that closely follows systemd's own waits for no second RCU grace period. */
    int result = fill_scope(cgroup, pid, err);
    if (!cgroup->job)
        holder_release(holder);
    if (result < 0 || !cgroup->job)
        return result;
    const char *leaf = runtime_leaf(cgroup, err);
    return leaf ? process_move(cgroup->arena, leaf, holder->pid, err) : -1;
}

/* A process moves only with the right to write above both cgroups, which a login session lacks. */
int scope_approach(struct cgroup *cgroup, struct error *err)
{
    struct arena *arena = cgroup->arena;
    struct hierarchy hierarchy;
    if (!cgroup->scope.bus_folder ||
        (hierarchy_find(arena, true, "", &hierarchy) &&
         hierarchy_lets_move(arena, &hierarchy, cgroup->members.items->folder.path)))
        return 0;
    if (!runtime_leaf(cgroup, err))
        return -1;
    return ask_and_release(cgroup, "attach", "/" RUNTIME_LEAF, getpid(), err);
}

/* On v2 systemd usually removes an empty scope sooner than it could be asked to. */
static bool scope_ends_unasked(const struct cgroup *cgroup)
{
    const char *scope = path_parent(cgroup->arena, cgroup->members.items->path);
    int64_t deadline = clock_milliseconds() + (cgroup->dialect.unified ? NOTICE_MS : 0);
    for (; access(scope, F_OK) == 0; usleep(RECHECK_US))
        if (clock_milliseconds() >= deadline)
            return false;
    return true;
}

int scope_stop(struct cgroup *cgroup, struct error *err)
{
    /* A job's scope has a name that is never used again, so systemd may take its time. */
    if (cgroup->holder.pid) {
        holder_release(&cgroup->holder);
        return 0;
    }
    return scope_ends_unasked(cgroup) ? 0 : ask_and_release(cgroup, "stop", "", 0, err);
}
