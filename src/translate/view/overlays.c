/* `overlay`: a folder of the host that the job may change, with its changes in a tmpfs. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

/* Whoever adds a write grant on top of a profile means the writes to stay. */
static bool is_overruled(const struct profile *policy, const struct grant *overlay,
                         const grant_list *grants)
{
    VECTOR_FOREACH (grant, grants)
        if (grant->writable && path_below(overlay->at.path, grant->at.path) &&
            profile_comes_later(policy, &grant->written->origin, &overlay->written->origin))
            return true;
    return false;
}

/* The write grant that would take the writes, as no overlay would be mounted over it. */
static const struct grant *find_rival(const struct grant *overlay, const grant_list *grants)
{
    VECTOR_FOREACH (grant, grants) {
        const char *rest = path_below(overlay->at.path, grant->at.path);
        if (grant->writable && rest && (!*rest || overlay->at.file.problem))
            return grant;
    }
    return NULL;
}

/* Returns whether it is to be mounted. */
static int check_overlay(struct translation *t, const struct grant *overlay,
                         const grant_list *grants)
{
    const struct origin *origin = &overlay->written->origin;
    const char *path = overlay->at.path;
    const struct grant *rival = origin->is_ready ? NULL : find_rival(overlay, grants);
    if (rival && overlay->at.file.problem)
        return translation_refuse_missing(t, overlay->written, &overlay->at);
    if (rival)
        return translation_refuse(
            t, origin,
            "%s is a write grant too (%s), so its changes would stay; remove one of "
            "the two, or discard them with --workdir and --on-exit abort",
            path, origin_text(t->arena, &rival->written->origin));
    if (overlay->at.file.problem)
        return false;
    if (!t->mode.mounts_overlays && origin->is_ready) {
        VECTOR_PUSH(t->arena, &t->result->notes,
                    text_format(t->arena,
                                "%s starts empty, as only an ordinary job can have an overlay",
                                path));
        return false;
    }
    if (!S_ISDIR(overlay->at.file.type) || overlay->at.mount->is.kind != PLACE_TREE ||
        text_equal(path, "/"))
        return translation_refuse(t, origin, "%s is not a folder of the host's below /; name one",
                                  path);
    VECTOR_FOREACH (mount, t->mounts)
        if (*(path_below(mount->point, overlay->at.source) ?: ""))
            return translation_refuse(t, origin,
                                      "%s is mounted inside it, and an overlay covers only one "
                                      "file system; name the folders beside that",
                                      mount->point);
    return true;
}

int overlays_choose(struct translation *t, const struct profile *policy, grant_list *grants)
{
    grant_list chosen = {0};
    VECTOR_FOREACH (grant, grants) {
        int stays = !grant->overlay                       ? true
                    : is_overruled(policy, grant, grants) ? false
                                                          : check_overlay(t, grant, grants);
        if (stays < 0)
            return -1;
        if (stays)
            VECTOR_PUSH(t->arena, &chosen, *grant);
    }
    *grants = chosen;
    return 0;
}
