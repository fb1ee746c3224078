#include "translate/view/view.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"

struct view *view_new(struct arena *arena, struct host *host, struct content root)
{
    struct view *view = ARENA_NEW(arena, struct view);
    *view = (struct view){.arena = arena, .host = host};
    view_put(view, "/", root);
    return view;
}

struct view *view_of_host(struct arena *arena, struct host *host)
{
    return view_new(arena, host,
                    (struct content){.kind = PLACE_TREE, .type = S_IFDIR, .source = "/"});
}

struct place *view_find(const struct view *view, const char *path)
{
    return map_get(&view->by_path, path);
}

struct place *view_reach(struct view *view, const char *path)
{
    struct place *place = view_find(view, path);
    if (place)
        return place;

    place = ARENA_NEW(view->arena, struct place);
    place->path = path;
    place->is.type = S_IFDIR;
    if (!text_equal(path, "/")) {
        place->parent = view_reach(view, path_parent(view->arena, path));
        place->next_sibling = place->parent->first_child;
        place->parent->first_child = place;
    }
    map_put(view->arena, &view->by_path, path, place);
    VECTOR_PUSH(view->arena, &view->places, place);
    return place;
}

struct place *view_put(struct view *view, const char *path, struct content content)
{
    struct place *place = view_reach(view, path);
    place->is = content;
    return place;
}

void view_generate(struct view *view, const char *path, const char *text)
{
    const struct content file = {
        .kind = PLACE_FILE, .type = S_IFREG, .text = text, .granted = true, .immovable = true};
    view_put(view, path, file);
}

void view_mask(struct view *view, const char *path, mode_t type, const struct origin *origin)
{
    view_put(
        view, path,
        (struct content){.kind = PLACE_MASK, .type = type, .origin = origin, .immovable = true});
}

/* The nearest mount at or above `place`, unless a mask further up hides it. */
static struct place *deciding_mount(struct place *place)
{
    struct place *mount = NULL;
    for (; place; place = place->parent)
        if (place->is.kind == PLACE_MASK || (!mount && place_is_mount(place)))
            mount = place;
    return mount;
}

struct place *view_mount_of(const struct view *view, const char *path)
{
    return deciding_mount(map_nearest(&view->by_path, path));
}

struct place *place_enclosing(const struct place *place)
{
    return deciding_mount(place->parent);
}

static int compare_places(const void *a, const void *b)
{
    return path_compare((*(struct place *const *)a)->path, (*(struct place *const *)b)->path);
}

place_list view_sorted(const struct view *view)
{
    place_list sorted = {0};
    VECTOR_FOREACH (place, &view->places)
        if (!(*place)->parent || place_enclosing(*place)->is.kind != PLACE_MASK)
            VECTOR_PUSH(view->arena, &sorted, *place);
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof(struct place *), compare_places);
    return sorted;
}

const char *place_source(struct arena *arena, const struct place *mount, const char *path)
{
    if (!mount->is.source)
        return NULL;
    if (text_equal(mount->is.source, mount->path))
        return path;
    return path_join(arena, mount->is.source, path_below(path, mount->path));
}

const char *place_filesystem(const struct place *place)
{
    return place->is.kind == PLACE_OWN && place->is.mount ? place->is.mount->type : "";
}

struct content tree_part(struct arena *arena, const struct place *tree, const char *path,
                         mode_t type)
{
    return (struct content){
        .kind = PLACE_TREE,
        .type = type,
        .source = place_source(arena, tree, path),
        .mount = tree->is.mount,
        .writable = tree->is.writable,
        .image = tree->is.image,
    };
}

/* Fills in what is at `at->path`, without following it. `at` is of its folder, or is empty. */
static void look(const struct view *view, struct resolution *at)
{
    const struct place *place = view_find(view, at->path);
    if (place || !at->mount)
        at->mount = view_mount_of(view, at->path);
    at->source = place_source(view->arena, at->mount, at->path);

    bool in_missing_folder = !place && at->file.problem == ENOENT;
    at->file = (struct host_file){.problem = ENOENT};
    if (at->source && !in_missing_folder)
        at->file = *view->host->examine(view->host, at->source);
    else if (!at->source && at->mount->is.kind == PLACE_OWN)
        at->file = (struct host_file){.type = S_IFDIR}; /* unknown until it is mounted */

    if (at->mount->is.kind == PLACE_MASK)
        at->file = (struct host_file){.problem = EACCES};
    else if (place && (!at->source || !at->file.type))
        at->file = (struct host_file){.type = place->is.type, .target = place->is.text};
}

struct resolution view_resolve(const struct view *view, const char *path)
{
    struct arena *arena = view->arena;
    struct resolution at = {.path = "/"};
    unsigned links = 0;

    for (const char *rest = path; *(rest += strspn(rest, "/"));) {
        const char *folder = at.path;
        const char *name = text_copy(arena, rest, strcspn(rest, "/"));
        rest += strlen(name);
        if (text_equal(name, "..")) {
            VECTOR_PUSH(arena, &at.waypoints, (struct waypoint){.path = folder});
            at.path = path_parent(arena, folder);
            at.file.problem = 0;
            if (at.mount && text_equal(at.mount->path, folder))
                at.mount = NULL;
            continue;
        }

        at.path = path_join(arena, folder, name);
        look(view, &at);
        if (strlen(at.path) >= PATH_MAX) {
            at.file = (struct host_file){.problem = ENAMETOOLONG};
            return at;
        }
        if (!S_ISLNK(at.file.type))
            continue;
        if (++links > LINK_LIMIT) {
            at.file = (struct host_file){.problem = ELOOP};
            return at;
        }
        bool last = !rest[strspn(rest, "/")];
        VECTOR_PUSH(arena, &at.waypoints,
                    (struct waypoint){at.path, at.source, at.file.target, last});
        rest = text_format(arena, "%s/%s", at.file.target, rest);
        at.path = *rest == '/' ? "/" : folder;
        at.mount = NULL;
    }
    look(view, &at);
    return at;
}
