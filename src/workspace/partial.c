/* Choosing some of the changes by their paths, and keeping the rest once those are committed. */
#include "base/map.h"
#include "base/path.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/stamp.h"

static void add_folders_above(struct arena *arena, struct map *folders, const char *path)
{
    while (!text_equal(path, "/") && map_add(arena, folders, path = path_parent(arena, path)))
        continue;
}

int changes_choose(const struct workspace *workspace, change_list *changes,
                   const string_list *paths, struct error *err)
{
    struct arena *arena = workspace->arena;
    struct map wanted = {0}, above = {0};
    string_list inside = {0};
    VECTOR_FOREACH (path, paths) {
        const char *rest = path_below(path_join(arena, "/", *path), workspace->workdir);
        VECTOR_PUSH(arena, &inside, path_join(arena, "/", **path == '/' && rest ? rest : *path));
        map_ensure(arena, &wanted, inside.items[inside.count - 1], 1);
    }
    struct map chosen = {0};
    VECTOR_FOREACH (change, changes) {
        change->left = paths->count && !map_nearest(&wanted, change->path);
        if (change->left || change->passed)
            continue;
        map_add(arena, &chosen, change->path);
        add_folders_above(arena, &above, change->path);
    }
    VECTOR_FOREACH (change, changes)
        change->left &= !(S_ISDIR(change->after) && map_get(&above, change->path));
    VECTOR_FOREACH (path, &inside)
        if (!map_get(&chosen, *path) && !map_get(&above, *path))
            return error_set(err,
                             "it has no change to %s; name paths as `" PACKAGE_NAME
                             " workspace list %s` does",
                             paths->items[path - inside.items], workspace->id);
    return 0;
}

int partial_remember(const struct workspace *workspace, const string_list *paths, struct error *err)
{
    struct buffer text = {0};
    VECTOR_FOREACH (path, paths)
        buffer_add(workspace->arena, &text, *path, strlen(*path) + 1);
    workspace_unmark(workspace, MARK_CHOSEN);
    return paths->count ? file_save(path_join(workspace->arena, workspace->path, MARK_CHOSEN),
                                    text.data, text.length, err)
                        : 0;
}

int partial_recall(const struct workspace *workspace, string_list *paths, struct error *err)
{
    struct buffer text = {0};
    *paths = (string_list){0};
    if (workspace_has(workspace, MARK_CHOSEN) &&
        file_read(workspace->arena, workspace->folder, MARK_CHOSEN, SIZE_MAX, &text, err) < 0)
        return -1;
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        VECTOR_PUSH(workspace->arena, paths, text.data + at);
    return 0;
}

/* A committed folder now only leads to what is left in it. */
static struct change as_passed(const struct workspace *workspace, const struct change *folder)
{
    AUTO_CLOSE int node = -1;
    struct stat status;
    bool found = node_find(workspace->lower, folder->path, &node, &status) == 0;
    return (struct change){folder->path, S_IFDIR, S_IFDIR, .passed = true,
                           .stamp =
                               found ? stamp_of(workspace->arena, node, &status) : STAMP_CONFLICT};
}

int partial_keep_rest(struct workspace *workspace, const change_list *changes, struct error *err)
{
    struct arena *arena = workspace->arena;
    struct map above = {0};
    change_list rest = {0};
    VECTOR_FOREACH (change, changes)
        if (change->left)
            add_folders_above(arena, &above, change->path);
    VECTOR_FOREACH (change, changes)
        if (change->left || map_get(&above, change->path))
            VECTOR_PUSH(arena, &rest, change->left ? *change : as_passed(workspace, change));
    if (changes_are_empty(&rest))
        return false;
    if (save_list(workspace, &rest, err) < 0)
        return -1;
    workspace_unmark(workspace, MARK_COMMITTING);

    /* Each is another name of the committed file. */
    AUTO_CLOSE int files = node_open(workspace->data, SAVED_FILES);
    VECTOR_FOREACH (change, changes) {
        AUTO_CLOSE int folder = change->left || !change->after || S_ISDIR(change->after)
                                    ? -1
                                    : node_open_parent(files, change->path);
        if (folder >= 0)
            unlinkat(folder, path_name(change->path), 0);
    }
    return true;
}
