/* A container's cgroups as data: its members, and the form in which the state store keeps them. */
#include "base/path.h"
#include "cgroup/host.h"
#include "cgroup/internal.h"

void cgroup_add_member(struct cgroup *cgroup, struct cgroup_folder folder, bool spare)
{
    const char *path = path_join(cgroup->arena, folder.hierarchy, folder.path);
    VECTOR_PUSH(cgroup->arena, &cgroup->members, (struct member){folder, path, spare, !spare});
}

struct member *cgroup_member(const struct cgroup *cgroup, const char *controller)
{
    VECTOR_FOREACH (member, &cgroup->members)
        if (cgroup->dialect.unified || controllers_include(member->folder.controllers, controller))
            return member;
    return NULL;
}

struct member *cgroup_joined_member(const struct cgroup *cgroup, const char *controller)
{
    struct member *member = cgroup_member(cgroup, controller);
    return member && member->joined ? member : NULL;
}

struct member *cgroup_tracker(const struct cgroup *cgroup, struct error *err)
{
    if (!cgroup->members.count)
        error_for_reason(REASON_NO_CGROUP, err,
                         "the container has no cgroup of its own; start it with a memory limit");
    return cgroup->members.count ? cgroup->members.items : NULL;
}

static int descend(struct arena *arena, struct member *member, const char *below, struct error *err)
{
    string_list parts = text_split(arena, below, '/');
    if (string_list_has(&parts, ".."))
        return error_set(err, "%s is not below the container's cgroup", below);
    member->path = path_join(arena, member->path, below);
    return access(member->path, F_OK) < 0 ? error_errno(err, "find the cgroup %s", member->path)
                                          : 0;
}

int cgroup_descend(struct cgroup *cgroup, const char *choice, struct error *err)
{
    struct arena *arena = cgroup->arena;
    const char *colon = strchr(choice, ':');
    if (!cgroup_tracker(cgroup, err))
        return -1;
    if (!colon) {
        VECTOR_FOREACH (member, &cgroup->members)
            if (member->joined && descend(arena, member, choice, err) < 0)
                return -1;
        return 0;
    }
    string_list names = text_split(arena, text_copy(arena, choice, (size_t)(colon - choice)), ',');
    const struct member *last = NULL;
    VECTOR_FOREACH (name, &names) {
        struct member *member = cgroup_joined_member(cgroup, *name);
        if (!member || cgroup->dialect.unified)
            return error_set(err, "the container has no cgroup v1 of the controller \"%s\"", *name);
        if (member != last && descend(arena, member, colon + 1, err) < 0)
            return -1;
        last = member;
    }
    return 0;
}

cgroup_folders cgroup_list_folders(const struct cgroup *cgroup)
{
    cgroup_folders folders = {0};
    VECTOR_FOREACH (member, &cgroup->members)
        if (member->joined)
            VECTOR_PUSH(cgroup->arena, &folders, member->folder);
    return folders;
}

static void save_text(struct arena *arena, struct json *object, const char *key, const char *text)
{
    if (text)
        json_add(object, key, json_string(arena, text));
}

struct json *cgroup_to_json(struct arena *arena, const struct cgroup *cgroup)
{
    struct json *saved = json_object(arena);
    json_add(saved, "unified", json_bool(arena, cgroup->dialect.unified));
    json_add(saved, "zeroPids", json_bool(arena, cgroup->dialect.zero_pids_is_a_limit));
    json_add(saved, "pinned", json_bool(arena, cgroup->pinned));
    save_text(arena, saved, "claim", cgroup->claim);
    save_text(arena, saved, "unit", cgroup->scope.unit);
    save_text(arena, saved, "bus", cgroup->scope.bus_folder);

    struct json *members = json_add(saved, "members", json_array(arena));
    VECTOR_FOREACH (member, &cgroup->members) {
        struct json *item = json_append(members, json_object(arena));
        save_text(arena, item, "controllers", member->folder.controllers);
        save_text(arena, item, "hierarchy", member->folder.hierarchy);
        save_text(arena, item, "path", member->folder.path);
        json_add(item, "spare", json_bool(arena, member->spare));
    }
    return saved;
}

struct cgroup *cgroup_from_json(struct arena *arena, const struct json *saved, struct error *err)
{
    struct json_reader reader = {.arena = arena, .err = err};
    struct cgroup *cgroup = ARENA_NEW(arena, struct cgroup);
    *cgroup = (struct cgroup){
        .arena = arena,
        .dialect.unified = json_read_bool(&reader, saved, "unified"),
        .dialect.zero_pids_is_a_limit = json_read_bool(&reader, saved, "zeroPids"),
        .pinned = json_read_bool(&reader, saved, "pinned"),
        .claim = json_read_string(&reader, saved, "claim"),
        .scope.unit = json_read_string(&reader, saved, "unit"),
        .scope.bus_folder = json_read_string(&reader, saved, "bus"),
    };
    JSON_FOREACH (item, json_read_array(&reader, saved, "members")) {
        struct cgroup_folder folder = {
            .controllers = json_need_string(&reader, item, "controllers"),
            .hierarchy = json_need_string(&reader, item, "hierarchy"),
            .path = json_need_string(&reader, item, "path"),
        };
        cgroup_add_member(cgroup, folder, json_read_bool(&reader, item, "spare"));
    }
    if (reader.failed)
        return NULL;
    members_refresh(cgroup);
    return cgroup;
}
