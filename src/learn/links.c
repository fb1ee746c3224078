/* A job has a link only if it lies in a grant, or on the way to one as the profile spells it. */
#include "base/path.h"
#include "learn/grants.h"

enum {
    FURTHER_LINKS = 3
};

void planner_mark_links(struct planner *planner, const struct resolution *at)
{
    VECTOR_FOREACH (point, &at->waypoints)
        map_put(planner->arena, &planner->links, point->path, planner);
}

/* The translator follows such a link only to what is granted without its help. */
static bool passes_suspect_link(const struct planner *planner, const struct resolution *at)
{
    const char *directory = planner->terrain->directory;
    VECTOR_FOREACH (point, &at->waypoints)
        if (point->target &&
            (planner_covers(planner, point->path, true) ||
             (directory && !text_equal(directory, "/") && path_below(point->path, directory))))
            return true;
    return false;
}

/* Of the grants below a link's target, one that can simply be spelled anew is the best. */
static const struct wish *find_grant_below(const struct planner *planner, const char *folder)
{
    const struct wish *found = NULL;
    VECTOR_FOREACH (wish, &planner->wishes) {
        if (!path_below((*wish)->path, folder))
            continue;
        if (!(*wish)->given && !(*wish)->spelling)
            return *wish;
        found = found ?: *wish;
    }
    return found;
}

static void spell_through(struct planner *planner, const char *spelling)
{
    struct resolution at = terrain_resolve(planner->arena, getpid(), spelling);
    planner_mark_links(planner, &at);
    struct wish *same = map_get(&planner->granted, at.path);
    if (same && !same->given && !same->spelling && !passes_suspect_link(planner, &at) &&
        !path_below(at.path, planner->terrain->real_home)) {
        same->spelling = spelling;
        return;
    }
    /* A `read` inside a write grant would take the writing away. */
    struct wish *extra = ARENA_NEW(planner->arena, struct wish);
    *extra = (struct wish){at.path, spelling, .writable = planner_covers(planner, at.path, true)};
    VECTOR_PUSH(planner->arena, &planner->wishes, extra);
}

static bool may_follow(const struct planner *planner, const char *path)
{
    return !map_nearest(&planner->temporary, path) && !map_nearest(&planner->denied, path) &&
           !terrain_secret_around(planner->terrain, path);
}

/* A path that starts with `link` and ends in what is granted anyway, or NULL. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static const char *route_through(const struct planner *planner, const char *link, unsigned depth)
{
    struct resolution target = terrain_resolve(planner->arena, getpid(), link);
    if (!target.file.type || !target.waypoints.count || !may_follow(planner, link) ||
        !may_follow(planner, target.path))
        return NULL;
    /* /etc/mtab leads into /proc. */
    if (planner_covers(planner, target.path, false) || path_below(target.path, "/proc"))
        return link;

    const struct wish *below = find_grant_below(planner, target.path);
    const char *onward = below ? below->path : NULL;
    /* All that /lib64 leads to is another link. */
    VECTOR_FOREACH (next, &planner->record->links)
        if (!onward && depth > 0 && *next != link && path_below(*next, target.path))
            onward = route_through(planner, *next, depth - 1);
    return onward ? path_join(planner->arena, link, path_below(onward, target.path)) : NULL;
}

static void keep_link(struct planner *planner, const char *link)
{
    if (map_get(&planner->links, link) || planner_covers(planner, link, false))
        return;
    const char *route = route_through(planner, link, FURTHER_LINKS);
    if (route)
        spell_through(planner, route);
}

void planner_keep_links(struct planner *planner)
{
    struct resolution home = terrain_resolve(planner->arena, getpid(), planner->terrain->home);
    const struct wish *in_home = find_grant_below(planner, home.path);
    if (in_home && !in_home->given)
        planner_mark_links(planner, &home);
    VECTOR_FOREACH (link, &planner->record->links)
        keep_link(planner, *link);
}
