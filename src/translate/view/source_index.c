#include "translate/view/source_index.h"

#include "base/path.h"

typedef VECTOR(const struct mount_info *) mount_list;

struct source_index source_index_of(struct view *view, const mount_table *mounts)
{
    struct arena *arena = view->arena;
    struct source_index index = {.view = view, .mounts = mounts};
    VECTOR_FOREACH (mount, mounts) {
        /* Of mounts stacked on one point the top is listed last, unless it was moved there. */
        const struct mount_info *known = map_get(&index.mounts_by_point, mount->point);
        if (!known || known->parent_id != mount->id)
            map_put(arena, &index.mounts_by_point, mount->point, mount);
    }

    VECTOR_FOREACH (place, &view->places) {
        if ((*place)->is.kind != PLACE_TREE)
            continue;
        place_list *trees =
            map_ensure(arena, &index.trees_by_source, (*place)->is.source, sizeof(*trees));
        VECTOR_PUSH(arena, trees, *place);
    }
    return index;
}

/* Whether `base` is the parent of `mount`, or of another that has the same mount point. */
static bool sits_on(const mount_table *mounts, const struct mount_info *mount,
                    const struct mount_info *base)
{
    if (mount->parent_id == base->id)
        return true;
    VECTOR_FOREACH (other, mounts)
        if (other->parent_id == base->id && text_equal(other->point, mount->point))
            return true;
    return false;
}

const struct mount_info *source_index_host_mount(const struct source_index *index,
                                                 const char *source)
{
    const struct mount_info *mount = map_nearest(&index->mounts_by_point, source);
    if (!mount || text_equal(mount->point, "/"))
        return mount;

    /*
     * The table also lists what a mount on a folder above has covered. A mount on "/" covers
     * nothing, as paths start below it.
     */
    const struct mount_info *above =
        source_index_host_mount(index, path_parent(index->view->arena, mount->point));
    bool covered = above && !text_equal(above->point, "/") && !sits_on(index->mounts, mount, above);
    return covered ? above : mount;
}

static const mount_list *mounts_of_device(struct source_index *index, const struct mount_info *one)
{
    struct arena *arena = index->view->arena;
    const char *key = text_format(arena, "%jx", (uintmax_t)one->device);
    mount_list *list = map_ensure(arena, &index->mounts_by_device, key, sizeof(*list));
    if (list->count)
        return list;

    VECTOR_FOREACH (mount, index->mounts)
        if (mount->device == one->device)
            VECTOR_PUSH(arena, list, mount);
    return list;
}

string_list source_index_aliases(struct source_index *index, const char *source)
{
    struct arena *arena = index->view->arena;
    string_list names = {0};
    VECTOR_PUSH(arena, &names, source);
    const struct mount_info *own = source_index_host_mount(index, source);
    if (!own)
        return names;

    const char *within = path_join(arena, own->root, path_below(source, own->point));
    VECTOR_FOREACH (each, mounts_of_device(index, own)) {
        const struct mount_info *other = *each;
        const char *rest = path_below(other->root, within) ? "" : path_below(within, other->root);
        if (other == own || !rest)
            continue;
        const char *name = path_join(arena, other->point, rest);
        if (source_index_host_mount(index, name) == other)
            VECTOR_PUSH(arena, &names, name);
    }
    return names;
}

string_list source_index_paths(const struct source_index *index, const char *source)
{
    struct arena *arena = index->view->arena;
    string_list paths = {0};
    for (const char *above = source;; above = path_parent(arena, above)) {
        const place_list *trees = map_get(&index->trees_by_source, above);
        for (size_t i = 0; trees && i < trees->count; i++) {
            const char *path = path_join(arena, trees->items[i]->path, path_below(source, above));
            const struct place *mount = view_mount_of(index->view, path);
            if (mount->is.kind == PLACE_TREE &&
                text_equal(place_source(arena, mount, path), source))
                VECTOR_PUSH(arena, &paths, path);
        }
        if (text_equal(above, "/"))
            break;
    }
    string_list_sort(&paths);
    return paths;
}
