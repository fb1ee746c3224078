/* Who the program is: its ids, and the /etc/passwd and /etc/group that name them. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

static void map_id(struct translation *t, const char *key, uint64_t inside, uint64_t outside)
{
    struct json *mapping =
        json_append(json_ensure(t->arena, t->platform, key, JSON_ARRAY), json_object(t->arena));
    json_add(mapping, "containerID", json_uint(t->arena, inside));
    json_add(mapping, "hostID", json_uint(t->arena, outside));
    json_add(mapping, "size", json_uint(t->arena, 1));
}

static void generate(struct translation *t, const char *name, const char *content)
{
    const char *path = path_join(t->arena, view_resolve(t->view, "/etc").path, name);
    const struct place *mounted = view_find(t->full_view, path);
    if (!mounted || !place_is_mount(mounted))
        view_generate(t->view, path, content);
}

int translate_job_account(struct translation *t)
{
    const struct host *host = t->host;
    if (host->uid != 0 || t->request->policy->program.uid.origin.key) {
        struct json *namespace =
            json_append(json_get(t->platform, "namespaces"), json_object(t->arena));
        json_add(namespace, "type", json_string(t->arena, "user"));
        map_id(t, "uidMappings", t->uid, host->uid);
        map_id(t, "gidMappings", t->gid, host->gid);
    }

    generate(t, "passwd",
             text_format(t->arena, "%s:x:%u:%u::%s:%s\n", host->user, t->uid, t->gid, host->home,
                         host->shell));
    generate(t, "group", text_format(t->arena, "%s:x:%u:\n", host->user, t->gid));
    return 0;
}

/* A container's users are its image's. */
static void keep_from_container(struct translation *t, const char *path)
{
    struct resolution at = view_resolve(t->full_view, path);
    if (!S_ISREG(at.file.type) || at.mount->is.kind != PLACE_TREE || at.waypoints.count ||
        view_mount_of(t->view, path)->is.kind != PLACE_FOLDER)
        return;
    struct place *file = view_put(t->view, path, tree_part(t->arena, at.mount, path, S_IFREG));
    file->is.writable = false;
    file->is.granted = true;
}

int translate_container_account(struct translation *t)
{
    keep_from_container(t, "/etc/passwd");
    keep_from_container(t, "/etc/group");
    return 0;
}

/* A rootless runtime makes a user namespace unasked, in which any account would pass for root. */
int translate_bundle_owner(struct translation *t)
{
    t->confinement.account = t->host->user;
    t->confinement.account_uid =
        json_get(t->platform, "uidMappings") ? t->host->uid : t->host->outer_uid(t->host);
    return 0;
}
