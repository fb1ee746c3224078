#include "cgroup/systemd.h"

#include <spawn.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/path.h"
#include "cgroup/host.h"

/* A leaf for our own processes: v2 allows none in a cgroup that enables child controllers. */
#define RUNTIME_LEAF "runtime"
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-\\"

enum {
    UNIT_NAME_LIMIT = 255,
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
        return error_for_reason(REASON_NOT_FOR_SYSTEMD, err,
                                "\"%s\" is not SLICE:PREFIX:NAME, as systemd needs it", text);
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
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    /* In a session of its own, so that Ctrl-C at the terminal does not end it. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    errno = posix_spawn(pid, argv[0], &actions, &attributes, (char *const *)argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    return errno ? -1 : 0;
}

/* See src/cgroup/systemd_main.c. On success, the caller ends `helper` with child_finish. */
static int ask_systemd(struct cgroup *cgroup, const char *verb, const char *place, pid_t pid,
                       struct child *helper, struct error *err)
{
    struct arena *arena = cgroup->arena;
    const char *program = install_helper(arena, "sandlock-systemd", err);
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (!program || channel_open(&ours, &theirs, err) < 0)
        return -1;
    const char *argv[] = {program, verb, cgroup->scope.unit, place, text_format(arena, "%d", pid),
                          NULL};
    if (spawn_helper(cgroup, argv, theirs, &helper->pid) < 0)
        return error_errno(err, "run %s", program);
    close_fd(&theirs);
    helper->channel = take_fd(&ours);

    if (message_expect(helper->channel, SYSTEMD_DONE, "sandlock-systemd gave no answer", err) == 0)
        return 0;
    child_finish(helper);
    return error_context(err, "ask systemd to %s %s", verb, cgroup->scope.unit);
}

static int ask_and_finish(struct cgroup *cgroup, const char *verb, const char *place, pid_t pid,
                          struct error *err)
{
    struct child helper = {0};
    int result = ask_systemd(cgroup, verb, place, pid, &helper, err);
    child_finish(&helper);
    return result;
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

/* Makes our cgroup and moves `pid` in. Call it right after systemd's move, to avoid an RCU wait. */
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
 * systemd removes a scope as soon as it is empty, and with it the record of an OOM kill, which the
 * launcher has yet to read. So the helper stays in the scope.
 */
static int start_kept_scope(struct cgroup *cgroup, pid_t pid, struct error *err)
{
    if (ask_systemd(cgroup, "keep", cgroup->scope.slice, pid, &cgroup->scope_helper, err) < 0 ||
        fill_scope(cgroup, pid, err) < 0)
        return -1;
    const char *leaf = runtime_leaf(cgroup, err);
    return leaf ? process_move(cgroup->arena, leaf, cgroup->scope_helper.pid, err) : -1;
}

static int start_plain_scope(struct cgroup *cgroup, pid_t pid, struct error *err)
{
    struct child helper = {0};
    if (ask_systemd(cgroup, "start", cgroup->scope.slice, pid, &helper, err) < 0)
        return -1;
    int result = fill_scope(cgroup, pid, err);
    child_finish(&helper);
    return result;
}

int scope_start(struct cgroup *cgroup, pid_t pid, struct error *err)
{
    return (cgroup->ephemeral ? start_kept_scope : start_plain_scope)(cgroup, pid, err);
}

/* A move needs write access to the common ancestor cgroup, which a login session lacks. */
int scope_enter_for_exec(struct cgroup *cgroup, struct error *err)
{
    struct arena *arena = cgroup->arena;
    struct hierarchy hierarchy;
    if (!cgroup->scope.bus_folder ||
        (hierarchy_find(arena, true, "", &hierarchy) &&
         hierarchy_lets_move(arena, &hierarchy, cgroup->members.items->folder.path)))
        return 0;
    if (!runtime_leaf(cgroup, err))
        return -1;
    return ask_and_finish(cgroup, "attach", "/" RUNTIME_LEAF, getpid(), err);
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
    /* A kept scope has a random name that is never used again, so systemd may take its time. */
    if (cgroup->scope_helper.pid) {
        child_finish(&cgroup->scope_helper);
        return 0;
    }
    return scope_ends_unasked(cgroup) ? 0 : ask_and_finish(cgroup, "stop", "", 0, err);
}
