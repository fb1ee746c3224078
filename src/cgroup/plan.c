/* Chooses where a container's cgroups go. */
#include <limits.h>

#include "base/path.h"
#include "base/random.h"
#include "cgroup/host.h"
#include "cgroup/internal.h"
#include "cgroup/systemd.h"

enum {
    ID_SHOWN = 64 /* of the container's id, in a name that we choose */
};

struct planner {
    struct cgroup *cgroup;
    const struct cgroup_request *request;
    const struct json *named; /* linux.cgroupsPath, unless it is absent or empty */
    bool is_mounted;          /* in the container */
    const char *token;        /* random */
    const char *manager_path; /* the cgroup of the systemd that is used */
};

/*
 * A v2 cgroup that holds processes, as the caller's does, cannot hand controllers down, so ours
 * goes beside it. The root is exempt.
 */
static const char *nearest_parent(struct arena *arena, const struct hierarchy *hierarchy,
                                  bool unified)
{
    const char *beside = path_parent(arena, hierarchy->own);
    return unified && hierarchy_lets_make(arena, hierarchy, beside) ? beside : hierarchy->own;
}

static const char *random_name(const struct planner *planner)
{
    char *id = text_format(planner->cgroup->arena, "%.*s", ID_SHOWN, planner->request->id);
    for (char *at = id; (at = strpbrk(at, "+/:"));)
        *at = '_';
    return text_format(planner->cgroup->arena, "%s-%s", id, planner->token);
}

static const char *choose_path(const struct planner *planner, const struct hierarchy *hierarchy)
{
    const struct cgroup *cgroup = planner->cgroup;
    struct arena *arena = cgroup->arena;
    if (cgroup->scope.unit)
        return path_join(arena, planner->manager_path, scope_container_path(arena, &cgroup->scope));
    const char *name = planner->named ? planner->named->text
                                      : text_format(arena, "sandlock-%s", random_name(planner));
    if (cgroup->pinned)
        name = path_join(arena, name, CONTAINER_LEAF);
    if (*name == '/')
        return path_join(arena, "/", name);
    return path_join(arena, nearest_parent(arena, hierarchy, cgroup->dialect.unified), name);
}

/*
 * Each v1 hierarchy costs as much to make, enter and remove as a mount namespace. Unless the config
 * names a path or mounts the cgroups, we join only what cannot be joined later without loss:
 * memory and processor time stay charged where they were first used.
 */
static bool must_join(const struct planner *planner, const struct hierarchy *hierarchy)
{
    const struct cgroup *cgroup = planner->cgroup;
    if (limits_need(&cgroup->limits, cgroup->dialect.unified ? NULL : hierarchy->controllers))
        return true;
    return !cgroup->limits_only &&
           (planner->named || planner->is_mounted || cgroup->scope.unit ||
            cgroup->dialect.unified || controllers_include(hierarchy->controllers, "memory") ||
            controllers_include(hierarchy->controllers, "cpuacct"));
}

/* With `limits_only`, no limit is added later, but the container can be paused. */
static bool worth_a_spare(const struct cgroup *cgroup, const struct hierarchy *hierarchy)
{
    if (cgroup->limits_only)
        return controllers_include(hierarchy->controllers, "freezer");
    return *hierarchy->controllers && !text_after(hierarchy->controllers, "name=");
}

static bool can_use(const struct planner *planner, const struct hierarchy *hierarchy,
                    const char *path)
{
    struct arena *arena = planner->cgroup->arena;
    const char *nearest = planner->named ? path : path_parent(arena, path);
    return planner->cgroup->scope.unit || (hierarchy_lets_make(arena, hierarchy, nearest) &&
                                           hierarchy_lets_move(arena, hierarchy, path));
}

static void note_left_behind(struct cgroup *cgroup, const struct hierarchy *hierarchy,
                             const char *path)
{
    struct arena *arena = cgroup->arena;
    for (const char *at = hierarchy->own; !path_below(path, at); at = path_parent(arena, at))
        VECTOR_PUSH(arena, &cgroup->left_behind, hierarchy_folder(arena, hierarchy, at));
}

/* v2 tracks best, as it kills all in one step. Next is the one where systemd makes scopes. */
static int tracker_rank(const struct member *member)
{
    if (member_is_v2(member))
        return 2;
    return text_equal(member->folder.controllers, "name=systemd");
}

static void put_tracker_first(struct cgroup *cgroup)
{
    struct member *first = cgroup->members.items;
    VECTOR_FOREACH (member, &cgroup->members) {
        if (tracker_rank(member) > tracker_rank(first)) {
            struct member better = *member;
            *member = *first;
            *first = better;
        }
    }
}

static void add_member(const struct planner *planner, const struct hierarchy *hierarchy, bool spare)
{
    struct cgroup *cgroup = planner->cgroup;
    const char *path = choose_path(planner, hierarchy);
    if (!spare && !can_use(planner, hierarchy, path))
        return;
    cgroup_add_member(
        cgroup, (struct cgroup_folder){hierarchy->controllers, hierarchy->mount, path}, spare);
    if (cgroup->dialect.unified && !planner->named && (cgroup->ephemeral || !cgroup->scope.unit))
        note_left_behind(cgroup, hierarchy, path);
}

static int choose_members(const struct planner *planner, struct error *err)
{
    struct cgroup *cgroup = planner->cgroup;
    struct arena *arena = cgroup->arena;
    hierarchy_list hierarchies;
    if (hierarchies_read(arena, cgroup->dialect.unified, &hierarchies, err) < 0)
        return -1;

    mount_table mounts = {0};
    VECTOR_FOREACH (hierarchy, &hierarchies)
        if (must_join(planner, hierarchy) && hierarchy_locate(arena, hierarchy, &mounts))
            add_member(planner, hierarchy, false);
    if (!cgroup->members.count)
        return 0;
    put_tracker_first(cgroup);

    /* Where all so far were in their usual places, the rest are checked only when needed. */
    VECTOR_FOREACH (hierarchy, &hierarchies)
        if (!must_join(planner, hierarchy) && worth_a_spare(cgroup, hierarchy) &&
            (!mounts.count || hierarchy_locate(arena, hierarchy, &mounts)))
            add_member(planner, hierarchy, true);
    return 0;
}

static void check_named_path(struct json_reader *reader, const struct json *named)
{
    const char *path = path_join(reader->arena, "/", named->text);
    string_list components = text_split(reader->arena, path, '/');
    if (string_list_has(&components, "..") || strchr(path, '\n'))
        json_reject(reader, named, NULL, "must not hold \"..\" or a newline");
    else if (text_equal(path, "/"))
        json_reject(reader, named, NULL, "must name a cgroup for the container alone");
    else if (strlen(path) > PATH_MAX / 2)
        json_reject(reader, named, NULL, "is longer than %d bytes", PATH_MAX / 2);
}

/* A user who has no systemd manager gets no cgroup. That is an error only if a limit is set. */
static int plan_with_systemd(struct planner *planner, struct error *err)
{
    struct cgroup *cgroup = planner->cgroup;
    struct service_manager manager;
    if (!service_manager_find(cgroup->arena, cgroup->dialect.unified, &manager))
        return manager.bus_folder ? 0
                                  : error_for_reason(REASON_NOT_FOR_SYSTEMD, err,
                                                     "systemd and its bus are not running");
    const char *name = planner->named
                           ? planner->named->text
                           : text_format(cgroup->arena, ":sandlock:%s", random_name(planner));
    if (scope_parse(cgroup->arena, name, manager.default_slice, &cgroup->scope, err) < 0)
        return error_context(err, "linux.cgroupsPath");
    cgroup->scope.bus_folder = manager.bus_folder;
    planner->manager_path = manager.path;
    return choose_members(planner, err);
}

static int place(struct planner *planner, struct error *err)
{
    struct cgroup *cgroup = planner->cgroup;
    if (cgroup->disabled || (cgroup->limits_only && !limits_need(&cgroup->limits, NULL)))
        return 0;

    planner->token = random_digits(cgroup->arena, 16);
    if (!planner->token)
        return error_errno(err, "choose a name for the cgroup");
    cgroup->claim = planner->named ? planner->token : NULL;
    if (planner->request->manager == CGROUP_MANAGER_SYSTEMD)
        return plan_with_systemd(planner, err);
    /* A launcher that stays keeps its systemd unit alive, and so the controllers enabled. */
    cgroup->pinned = cgroup->dialect.unified && !planner->named && !cgroup->ephemeral;
    return choose_members(planner, err);
}

static int read_config(struct planner *planner, struct error *err)
{
    struct cgroup *cgroup = planner->cgroup;
    const struct json *config = planner->request->config;
    struct json_reader reader = {.arena = cgroup->arena, .err = err};
    const char *version = json_read_string(&reader, config, "ociVersion");
    cgroup->dialect.zero_pids_is_a_limit = version && strverscmp(version, "1.3") >= 0;

    const struct json *section = json_read_object(&reader, config, "linux");
    const char *path = json_read_string(&reader, section, "cgroupsPath");
    planner->named = path && *path ? json_get(section, "cgroupsPath") : NULL;
    if (planner->named)
        check_named_path(&reader, planner->named);
    JSON_FOREACH (mount, json_read_array(&reader, config, "mounts"))
        planner->is_mounted |= text_equal(json_read_string(&reader, mount, "type") ?: "", "cgroup");
    cgroup->nodes = json_read_array(&reader, section, "devices");
    cgroup->owner = cgroup->dialect.unified ? owner_choose(&reader, config) : -1;
    if (reader.failed)
        return -1;
    return limits_read(cgroup, json_get(section, "resources"), &cgroup->limits, err);
}

struct cgroup *cgroup_plan(struct arena *arena, const struct cgroup_request *request,
                           struct error *err)
{
    struct cgroup *cgroup = ARENA_NEW(arena, struct cgroup);
    *cgroup = (struct cgroup){
        .arena = arena,
        .dialect.unified = cgroup_host_is_unified(),
        .disabled = request->manager == CGROUP_MANAGER_DISABLED,
        .planned = true,
        .limits_only = request->limits_only,
        .ephemeral = request->ephemeral,
        .makes_nodes = request->makes_nodes,
    };
    struct planner planner = {.cgroup = cgroup, .request = request};
    if (read_config(&planner, err) < 0 || place(&planner, err) < 0 ||
        limits_check(cgroup, &cgroup->limits, err) < 0)
        return NULL;
    return cgroup;
}
