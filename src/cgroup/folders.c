/*
 * Making and entering a container's cgroups.
 *
 * A folder that we make is sticky. That mark comes with the mkdir itself, so whoever is last to
 * leave knows that it may be removed, whenever its maker died. A cgroup that the config named may
 * be anyone's, so it is claimed with an attribute, and only under its claim is anything killed.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "cgroup/control.h"
#include "cgroup/host.h"
#include "cgroup/internal.h"
#include "cgroup/systemd.h"

/* On the tracker: a spare was joined. Saves looking for each at every exit. */
#define GROWN_ATTRIBUTE "user.sandlock.grown"
#define MADE_BY_US (S_ISVTX | 0755)

enum {
    MAKE_ATTEMPTS = 100
};

/* A v1 cpuset starts with no processors and no memory, and takes no process until it has both. */
static int fill_cpuset(struct arena *arena, const char *hierarchy, const char *folder,
                       struct error *err)
{
    static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};
    const char *parent = path_parent(arena, folder);
    const char *last = control_peek(arena, folder, "cpuset.mems");
    if (!last || *last || text_equal(folder, hierarchy))
        return 0;
    if (fill_cpuset(arena, hierarchy, parent, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        const char *present = control_read(arena, folder, files[i], err);
        const char *value = present ? control_read(arena, parent, files[i], err) : NULL;
        if (!value || (!*present && control_write(arena, folder, files[i], value, err) < 0))
            return -1;
    }
    return 0;
}

/* Returns 1 if it was there already. A neighbour that leaves may take a parent along meanwhile. */
static int make_with_parents(struct arena *arena, const struct member *member, struct error *err)
{
    const char *path = member->path;
    for (int attempt = 0; attempt < MAKE_ATTEMPTS; attempt++) {
        if (mkdir(path, MADE_BY_US) == 0)
            return 0;
        if (errno == EEXIST)
            return 1;
        if (errno != ENOENT)
            break;
        for (const char *slash = path + strlen(member->folder.hierarchy);
             (slash = strchr(slash + 1, '/'));)
            if (mkdir(text_copy(arena, path, (size_t)(slash - path)), MADE_BY_US) < 0 &&
                errno != EEXIST && errno != ENOENT)
                return error_errno(err, "make the cgroup %.*s", (int)(slash - path), path);
    }
    return error_errno(err, "make the cgroup %s", path);
}

static int check_vacant(struct arena *arena, const char *path, struct error *err)
{
    pid_list pids;
    if (processes_list(arena, path, &pids, err) < 0)
        return -1;
    if (pids.count)
        return error_set(err, "linux.cgroupsPath: %s holds other processes; choose another", path);
    return 0;
}

/* Both files tell of a frozen parent too. */
static int check_not_frozen(struct arena *arena, const struct member *member, struct error *err)
{
    const char *state = controllers_include(member->folder.controllers, "freezer")
                            ? control_peek(arena, member->path, "freezer.state")
                            : NULL;
    const char *events =
        member_is_v2(member) ? control_peek(arena, member->path, "cgroup.events") : NULL;
    if ((state && !text_equal(state, "THAWED")) || control_number(control_value(events, "frozen")))
        return error_set(err, "linux.cgroupsPath: %s is frozen; thaw it, or choose another",
                         member->path);
    return 0;
}

static bool is_claimed(const char *path)
{
    return getxattr(path, CLAIM_ATTRIBUTE, NULL, 0) >= 0;
}

/* A cgroup with a random name has no claim, but is the only kind of ours that holds processes. */
static bool belongs_to_a_container(struct arena *arena, const char *path)
{
    return is_claimed(path) ||
           (folder_is_ours(path) && control_number(control_peek(arena, path, "cgroup.procs")));
}

/* Whether we run inside this cgroup, as a nested runtime does; ours may then go below it. */
static bool holds_us(struct arena *arena, const char *path)
{
    pid_list pids = {0};
    struct error unread;
    if (processes_list(arena, path, &pids, &unread) == 0)
        VECTOR_FOREACH (pid, &pids)
            if (*pid == getpid())
                return true;
    return false;
}

#define WOULD_NEST "linux.cgroupsPath: %s %s %s, which is another container's; choose another"

/* Deleting a container kills all that is below its cgroup. */
static int check_not_inside(struct arena *arena, const struct member *member, struct error *err)
{
    for (const char *above = path_parent(arena, member->path);
         !text_equal(above, member->folder.hierarchy); above = path_parent(arena, above))
        if (belongs_to_a_container(arena, above) && !holds_us(arena, above))
            return error_set(err, WOULD_NEST, member->path, "lies inside", above);
    return 0;
}

static int check_not_around(struct arena *arena, const char *path, struct error *err)
{
    string_list tree;
    if (control_list_tree(arena, path, &tree, err) < 0)
        return -1;
    for (size_t i = 1; i < tree.count; i++)
        if (is_claimed(tree.items[i]))
            return error_set(err, WOULD_NEST, path, "holds", tree.items[i]);
    return 0;
}

/* The claim comes before the check, so of two containers made at once, one sees the other. */
static int claim(const struct cgroup *cgroup, const char *path, struct error *err)
{
    if (setxattr(path, CLAIM_ATTRIBUTE, cgroup->claim, strlen(cgroup->claim), XATTR_CREATE) < 0)
        return errno != EEXIST
                   ? error_errno(err, "claim the cgroup %s", path)
                   : error_set(err,
                               "linux.cgroupsPath: %s belongs to another container; delete that, "
                               "or remove the cgroup if the container is gone",
                               path);
    if (check_not_around(cgroup->arena, path, err) == 0)
        return 0;
    removexattr(path, CLAIM_ATTRIBUTE); /* or clearing up would kill the other */
    return -1;
}

int member_make(struct cgroup *cgroup, const struct member *member, struct error *err)
{
    struct arena *arena = cgroup->arena;
    int existed = make_with_parents(arena, member, err);
    if (existed < 0 || (existed && cgroup->planned && check_vacant(arena, member->path, err) < 0))
        return -1;
    if (cgroup->claim && cgroup->planned && check_not_frozen(arena, member, err) < 0)
        return -1;
    if (cgroup->claim && is_tracker(cgroup, member) && claim(cgroup, member->path, err) < 0)
        return -1;
    if (cgroup->claim && cgroup->planned && check_not_inside(arena, member, err) < 0)
        return -1;
    if (controllers_include(member->folder.controllers, "cpuset"))
        return fill_cpuset(arena, member->folder.hierarchy, member->path, err);
    return 0;
}

int member_join_late(struct cgroup *cgroup, struct member *member, struct error *err)
{
    const char *tracker = cgroup->members.items->path;
    if (!member->spare)
        return 0;
    if (access(path_join(cgroup->arena, member->folder.hierarchy, "tasks"), F_OK) < 0)
        return error_errno(err, "find the cgroup hierarchy %s", member->folder.hierarchy);
    if (setxattr(tracker, GROWN_ATTRIBUTE, "1", 1, 0) < 0)
        return error_errno(err, "mark the cgroup %s", tracker);
    if (member_make(cgroup, member, err) < 0)
        return -1;
    member->joined = true;
    return processes_gather(cgroup, member->path, err);
}

void members_refresh(struct cgroup *cgroup)
{
    if (cgroup->members.count < 2 ||
        getxattr(cgroup->members.items->path, GROWN_ATTRIBUTE, NULL, 0) < 0)
        return;
    VECTOR_FOREACH (member, &cgroup->members)
        member->joined = member->joined || access(member->path, F_OK) == 0;
}

static int open_target(const char *folder, int *clone_into, struct error *err)
{
    *clone_into = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *clone_into < 0 ? error_errno(err, "open the cgroup %s", folder) : 0;
}

/* Where `exec` goes: `folder`, or its leaf init.scope if cgroup.subtree_control is in use. */
static const char *leaf_for_exec(struct arena *arena, const char *folder)
{
    const char *handed_down = control_peek(arena, folder, "cgroup.subtree_control");
    if (!handed_down || !*handed_down)
        return folder;
    const char *leaf = path_join(arena, folder, "init.scope");
    mkdir(leaf, 0755);
    return leaf;
}

/* Enables all controllers below `parent`. With a process inside, that would take a global lock. */
static int pin_controllers(struct arena *arena, const char *parent, struct error *err)
{
    string_list present = control_words(arena, control_peek(arena, parent, "cgroup.controllers"));
    if (!present.count)
        return 0;
    const char *all = text_format(arena, "+%s", text_join(arena, &present, " +"));
    return control_write(arena, parent, "cgroup.subtree_control", all, err);
}

/* NULL unless the config named a v2 cgroup whose parent is systemd's. */
static const char *pin_beside(const struct cgroup *cgroup)
{
    if (!cgroup->claim || !cgroup->dialect.unified || cgroup->scope.unit)
        return NULL;
    const struct member *member = cgroup->members.items;
    const char *parent = path_parent(cgroup->arena, member->folder.path);
    bool in_slice = text_equal(parent, "/") || text_equal(strrchr(parent, '.') ?: "", ".slice");
    return in_slice ? text_format(cgroup->arena, "%s.sandlock-pin", member->path) : NULL;
}

int pin_make(const struct cgroup *cgroup, struct error *err)
{
    const char *pin = pin_beside(cgroup);
    if (!pin || access("/run/systemd/system", F_OK) < 0)
        return 0;
    if (mkdir(pin, MADE_BY_US) < 0 && errno != EEXIST)
        return error_errno(err, "make the cgroup %s", pin);
    return pin_controllers(cgroup->arena, pin, err);
}

void pin_remove(const struct cgroup *cgroup)
{
    const char *pin = pin_beside(cgroup);
    if (pin && folder_is_ours(pin))
        rmdir(pin);
}

int cgroup_prepare(struct cgroup *cgroup, int *clone_into, struct error *err)
{
    *clone_into = -1;
    const struct member *v2 = cgroup_joined_member(cgroup, "");
    if (!v2)
        return 0;
    if (!cgroup->planned) {
        if (scope_enter_for_exec(cgroup, err) < 0)
            return -1;
        return open_target(leaf_for_exec(cgroup->arena, v2->path), clone_into, err);
    }
    /* A scope cannot be started without a process. */
    if (cgroup->scope.unit)
        return 0;
    if (member_make(cgroup, v2, err) < 0 ||
        (cgroup->pinned &&
         pin_controllers(cgroup->arena, path_parent(cgroup->arena, v2->path), err) < 0))
        return -1;
    return open_target(v2->path, clone_into, err);
}

int cgroup_apply(struct cgroup *cgroup, pid_t pid, struct error *err)
{
    if (!cgroup->members.count)
        return 0;
    if (cgroup->scope.unit && scope_start(cgroup, pid, err) < 0)
        return -1;
    VECTOR_FOREACH (member, &cgroup->members) {
        bool made = member_is_v2(member) || (cgroup->scope.unit && is_tracker(cgroup, member));
        if (member->joined && !made && member_make(cgroup, member, err) < 0)
            return -1;
    }
    if (limits_apply_first(cgroup, err) < 0)
        return -1;
    return owner_hand_over(cgroup->arena, cgroup->members.items->path, cgroup->owner, err);
}

/* Writing 0 to `tasks` moves just this thread, which the kernel does without its global lock. */
int cgroup_enter(struct cgroup *cgroup, struct error *err)
{
    VECTOR_FOREACH (member, &cgroup->members) {
        if (!member->joined || member_is_v2(member))
            continue;
        if (control_write(cgroup->arena, member->path, "tasks", "0", err) < 0)
            return error_context(err, "enter the cgroup");
        /* Whoever joins a spare from now on will find us in the tracker. */
        if (!cgroup->planned && is_tracker(cgroup, member))
            members_refresh(cgroup);
    }
    return 0;
}

bool folder_is_ours(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_ISVTX);
}
