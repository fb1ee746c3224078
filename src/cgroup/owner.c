/* A container with a cgroup namespace and a writable mount of it may manage its own v2 cgroup. */
#include "base/path.h"
#include "cgroup/control.h"
#include "cgroup/host.h"
#include "cgroup/internal.h"

/* Whether an item, or its member `key`, is this text. */
static bool lists(const struct json *list, const char *key, const char *text)
{
    JSON_FOREACH (item, list) {
        const struct json *value = key ? json_get(item, key) : item;
        if (value && value->type == JSON_STRING && text_equal(value->text, text))
            return true;
    }
    return false;
}

int64_t owner_choose(struct json_reader *reader, const struct json *config)
{
    const struct json *section = json_get(config, "linux");
    bool writable = false;
    JSON_FOREACH (mount, json_get(config, "mounts")) {
        const char *destination = json_read_string(reader, mount, "destination");
        const char *source = json_read_string(reader, mount, "source");
        if (destination && text_equal(destination, CGROUP_ROOT))
            writable = source && text_equal(source, "cgroup") &&
                       !lists(json_get(mount, "options"), NULL, "ro");
    }
    if (!writable || !lists(json_get(section, "namespaces"), "type", "cgroup"))
        return -1;

    const struct json *user = json_get(json_get(config, "process"), "user");
    uint64_t uid = json_read_uint(reader, user, "uid", UINT32_MAX, 0);
    JSON_FOREACH (range, json_get(section, "uidMappings")) {
        uint64_t offset = uid - json_read_uint(reader, range, "containerID", UINT32_MAX, 0);
        if (offset < json_read_uint(reader, range, "size", UINT32_MAX, 0))
            return (int64_t)(json_read_uint(reader, range, "hostID", UINT32_MAX, 0) + offset);
    }
    return lists(json_get(section, "namespaces"), "type", "user") ? -1 : (int64_t)uid;
}

int owner_hand_over(struct arena *arena, const char *folder, int64_t owner, struct error *err)
{
    if (owner < 0 || owner == geteuid())
        return 0;
    const char *names = control_read(arena, "/sys/kernel/cgroup", "delegate", err);
    if (!names && err->code != ENOENT)
        return -1;
    string_list files =
        control_words(arena, names ? names : "cgroup.procs cgroup.subtree_control cgroup.threads");
    VECTOR_PUSH(arena, &files, ".");
    VECTOR_FOREACH (file, &files)
        if (chown(path_join(arena, folder, *file), (uid_t)owner, (gid_t)-1) < 0 && errno != ENOENT)
            return error_errno(err, "give the cgroup %s to the container's user", folder);
    return 0;
}
