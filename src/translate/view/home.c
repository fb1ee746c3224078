/* `home`: a home of the job's own, through which the grants in the real one show. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

int translate_kept_home(struct translation *t)
{
    const struct profile *policy = t->request->policy;
    if (!policy || !policy->filesystem.home.value || profile_home_is_private(policy))
        return 0;
    const struct profile_text *written = &policy->filesystem.home;
    if (!t->mode.has_namespaces || !t->mode.paths_are_hosts)
        return translation_refuse(
            t, &written->origin, "%s; write \"private\"",
            t->mode.has_namespaces
                ? "the engine chooses what is kept, with its volumes"
                : "a kept home needs a mount namespace, which --isolation=landlock lacks");
    /* Else "Private" or "none" would keep a home in the project. */
    if (!strchr(written->value, '/') && !strchr(".~$", *written->value))
        return translation_refuse(t, &written->origin,
                                  "write \"private\", or ./%s for a folder of that name",
                                  written->value);
    struct resolution at;
    if (translation_find_on_host(t, written, true, &at) < 0)
        return -1;
    if (!S_ISDIR(at.file.type))
        return translation_refuse(t, &written->origin, "%s is not a folder; name one", at.path);
    t->kept_home = at.path;
    return 0;
}

/* A tmpfs belongs to whoever mounts it, which under an engine is not the container's user. */
static struct content private_home(struct translation *t)
{
    const struct json *user = json_get(t->process, "user");
    const char *owner = t->mode.runs_as_caller
                            ? ""
                            : text_format(t->arena, ", 'uid=%" PRIu64 "', 'gid=%" PRIu64 "'",
                                          json_number(user, "uid"), json_number(user, "gid"));
    return base_tmpfs(t, text_format(t->arena, "'mode=700'%s", owner));
}

int home_place(struct translation *t, const struct profile *policy)
{
    const struct profile_text *written = &policy->filesystem.home;
    if (!written->value)
        return 0;
    struct resolution at = view_resolve(t->full_view, t->host->home);
    const struct place *shown = view_mount_of(t->view, at.path);
    bool is_private = profile_home_is_private(policy);
    /* What a profile asks to write there must not vanish. */
    bool is_granted = shown->is.kind == PLACE_TREE && !shown->is.image &&
                      (shown->is.writable || text_equal(shown->path, at.path));
    if (is_granted && !is_private)
        return translation_refuse(t, &written->origin,
                                  "the real home is granted too, by %s; remove one of the two",
                                  shown->path);
    if (is_granted || text_equal(at.path, "/"))
        return 0;

    const struct content kept = {.kind = PLACE_TREE,
                                 .type = S_IFDIR,
                                 .source = t->kept_home,
                                 .origin = &written->origin,
                                 .writable = true,
                                 .granted = true};
    t->home = view_put(t->view, at.path, is_private ? private_home(t) : kept);
    if (t->view != t->full_view)
        grants_place_waypoints(t->view, &at);
    return 0;
}
