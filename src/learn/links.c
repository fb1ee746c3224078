/* A job has a link only if it lies in a grant, or on the way to one as the profile spells it. */
#include "base/path.h"
#include "learn/grant_set.h"
#include "translate/translate.h"

enum {
    FURTHER_LINKS = 3
};

void grant_set_mark_links(struct grant_set *set, const struct resolution *at)
{
    VECTOR_FOREACH (point, &at->waypoints)
        map_put(set->arena, &set->links, point->path, set);
}

/* A job could replace such a link, so the translator follows it only to what is granted anyway. */
static bool passes_suspect_link(const struct grant_set *set, const struct resolution *at)
{
    const char *directory = set->tree->directory;
    VECTOR_FOREACH (point, &at->waypoints)
        if (point->target &&
            (grant_set_covers(set, point->path, true) ||
             (host_tree_has_checkout(set->tree) && path_below(point->path, directory))))
            return true;
    return false;
}

/* Prefers a new grant that is not yet spelled through a link, since that one can be respelled. */
static const struct needed_grant *find_grant_below(const struct grant_set *set, const char *folder)
{
    const struct needed_grant *found = NULL;
    VECTOR_FOREACH (grant, &set->grants) {
        if (!path_below((*grant)->path, folder))
            continue;
        if (!(*grant)->given && !(*grant)->spelling)
            return *grant;
        found = found ?: *grant;
    }
    return found;
}

static void spell_through(struct grant_set *set, const char *spelling)
{
    struct resolution at = path_resolve_live(set->arena, getpid(), spelling);
    grant_set_mark_links(set, &at);
    struct needed_grant *same = map_get(&set->granted, at.path);
    if (same && !same->given && !same->spelling && !passes_suspect_link(set, &at) &&
        !path_below(at.path, set->tree->real_home)) {
        same->spelling = spelling;
        return;
    }
    /* A `read` inside a write grant would take the writing away. */
    struct needed_grant *extra = ARENA_NEW(set->arena, struct needed_grant);
    *extra =
        (struct needed_grant){at.path, spelling, .writable = grant_set_covers(set, at.path, true)};
    VECTOR_PUSH(set->arena, &set->grants, extra);
}

static bool may_follow(const struct grant_set *set, const char *path)
{
    return !map_nearest(&set->temporary, path) && !map_nearest(&set->denied, path) &&
           !host_tree_secret_around(set->tree, path);
}

static bool leads_to_standard_device(const struct resolution *at)
{
    VECTOR_FOREACH (point, &at->waypoints)
        if (device_is_standard(point->path))
            return true;
    return at->waypoints.count && device_is_standard(at->path);
}

/* A path that starts with `link` and ends in what is granted anyway, or NULL. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static const char *route_through(const struct grant_set *set, const char *link, unsigned depth)
{
    struct resolution target = path_resolve_live(set->arena, getpid(), link);
    if (leads_to_standard_device(&target) && may_follow(set, link))
        return link;
    if (!target.file.type || !target.waypoints.count || !may_follow(set, link) ||
        !may_follow(set, target.path))
        return NULL;
    /* /etc/mtab leads into /proc. */
    if (grant_set_covers(set, target.path, false) || path_below(target.path, "/proc"))
        return link;

    const struct needed_grant *below = find_grant_below(set, target.path);
    const char *onward = below ? below->path : NULL;
    /* All that /lib64 leads to is another link. */
    VECTOR_FOREACH (next, &set->record->links)
        if (!onward && depth > 0 && *next != link && path_below(*next, target.path))
            onward = route_through(set, *next, depth - 1);
    return onward ? path_join(set->arena, link, path_below(onward, target.path)) : NULL;
}

static void keep_link(struct grant_set *set, const char *link)
{
    if (map_get(&set->links, link) || grant_set_covers(set, link, false))
        return;
    const char *route = route_through(set, link, FURTHER_LINKS);
    if (route)
        spell_through(set, route);
}

void grant_set_keep_links(struct grant_set *set)
{
    struct resolution home = path_resolve_live(set->arena, getpid(), set->tree->home);
    const struct needed_grant *in_home = find_grant_below(set, home.path);
    if (in_home && !in_home->given)
        grant_set_mark_links(set, &home);
    VECTOR_FOREACH (link, &set->record->links)
        keep_link(set, *link);
}
