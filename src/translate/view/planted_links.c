/* Refuses a link on the way to a grant, if an earlier job or a checkout could have put it there. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

static const struct waypoint *suspect_link(const char *checkout, const struct map *written_to,
                                           const struct grant *grant)
{
    VECTOR_FOREACH (link, &grant->at.waypoints)
        if (link->target && link->source &&
            (map_nearest(written_to, link->source) ||
             (checkout && path_below(link->source, checkout))))
            return link;
    return NULL;
}

/* Every job has these, so a grant of one opens nothing. */
static bool is_there_anyway(const struct grant *grant)
{
    const struct resolution *at = &grant->at;
    return at->mount->is.kind == PLACE_OWN &&
           ((path_below(at->path, "/proc") && !at->source) ||
            (device_is_standard(at->path) && !path_below(at->path, "/dev/pts")));
}

/* A grant of a folder leaves out the host's /proc and devices, and one of the root its /tmp too. */
static bool covers(const struct grant *cover, const struct grant *grant)
{
    const char *path = grant->at.path;
    if (!cover || (grant->writable && !cover->writable))
        return false;
    if (text_equal(cover->at.path, path) && !grant->mounted)
        return true;
    bool is_root = text_equal(cover->at.path, "/");
    if (path_below(path, "/dev") && !text_after(cover->at.path, "/dev/shm/"))
        return false;
    return !path_below(path, "/proc") && !S_ISCHR(grant->at.file.type) &&
           !S_ISBLK(grant->at.file.type) &&
           !(is_root && (text_matches_any(path, IN_SCRATCH_FOLDERS) || text_equal(path, "/")));
}

int grants_refuse_planted_links(struct translation *t, const grant_list *grants)
{
    /* The home is no checkout, and the links in it are the user's. */
    const char *checkout = t->mode.paths_are_hosts ? t->host->directory : NULL;
    if (checkout && path_below(view_resolve(t->host_view, t->host->home).path, checkout))
        checkout = NULL;
    struct map written_to = {0};
    VECTOR_FOREACH (grant, grants)
        if (grant->writable && grant->at.source)
            map_put(t->arena, &written_to, grant->at.source, grant);

    struct map by_source = {0}, by_path = {0};
    VECTOR_FOREACH (grant, grants) {
        if (grant->is_root || suspect_link(checkout, &written_to, grant))
            continue;
        if (grant->at.source)
            grant_index(t, &by_source, grant->at.source, grant);
        if (!grant->mounted)
            grant_index(t, &by_path, grant->at.path, grant);
    }

    VECTOR_FOREACH (grant, grants) {
        const struct waypoint *link = suspect_link(checkout, &written_to, grant);
        if (!link || is_there_anyway(grant))
            continue;
        const struct grant *cover = grant->at.source ? map_nearest(&by_source, grant->at.source)
                                                     : map_nearest(&by_path, grant->at.path);
        if (!covers(cover, grant))
            return translation_refuse(
                t, &grant->written->origin,
                "%s is a link to %s, and lies where a job or a checkout could have planted it; "
                "remove the link, or name %s if that is meant",
                link->path, link->target, grant->at.path);
        grant->by_link = !text_equal(cover->at.path, grant->at.path);
        if (grant->mounted) {
            grant->mounted->is.by_link = grant->by_link;
            grant->mounted->is.sockets &= !grant->by_link;
        }
    }
    return 0;
}
