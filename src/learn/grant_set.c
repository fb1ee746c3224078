#include "learn/grant_set.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"

bool grant_set_covers(const struct grant_set *set, const char *path, bool writable)
{
    const struct needed_grant *nearest = map_nearest(&set->granted, path);
    return nearest && (nearest->writable || !writable);
}

void grant_set_mark_way_to(struct grant_set *set, const char *path)
{
    do
        path = path_parent(set->arena, path);
    while (map_add(set->arena, &set->on_the_way, path));
}

struct needed_grant *grant_set_add(struct grant_set *set, struct needed_grant wanted)
{
    struct needed_grant *grant = ARENA_NEW(set->arena, struct needed_grant);
    *grant = wanted;
    VECTOR_PUSH(set->arena, &set->grants, grant);
    grant_set_mark_way_to(set, grant->path);
    return grant;
}

struct needed_grant *grant_set_add_path(struct grant_set *set, const char *path, bool writable)
{
    path = host_tree_cache_around(set->arena, set->tree, path);
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISLNK(status.st_mode))
        return NULL;
    return grant_set_add(set, (struct needed_grant){path, .writable = writable,
                                                    .is_folder = S_ISDIR(status.st_mode)});
}

static int compare_grants(const void *a, const void *b)
{
    const struct needed_grant *left = *(struct needed_grant *const *)a,
                              *right = *(struct needed_grant *const *)b;
    return path_compare(left->path, right->path) ?: right->writable - left->writable;
}

void grant_set_prune(struct grant_set *set)
{
    grant_list all = set->grants;
    set->grants = (grant_list){0};
    set->granted = (struct map){0};
    if (all.count)
        qsort(all.items, all.count, sizeof(struct needed_grant *), compare_grants);
    VECTOR_FOREACH (each, &all) {
        struct needed_grant *grant = *each;
        bool is_covered = grant->by_name ? map_get(&set->granted, grant->path) != NULL
                                         : grant_set_covers(set, grant->path, grant->writable);
        if (!grant->given && is_covered)
            continue;
        if (!map_get(&set->granted, grant->path))
            map_put(set->arena, &set->granted, grant->path, grant);
        VECTOR_PUSH(set->arena, &set->grants, grant);
    }
}
