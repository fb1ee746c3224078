/* Lists the mounts that the host could undo by replacing their files, for the watcher. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/path.h"
#include "format/json_text.h"
#include "translate/translation.h"

enum {
    HOOK_ARGUMENTS_LIMIT = 1024 * 1024
};

/* Returns whether the place keeps anything from the job that `tree` would give it. */
static bool classify(struct translation *t, const struct place *place, const struct place *tree,
                     enum protection *kind)
{
    const struct content *is = &place->is;
    const char *source = place_source(t->arena, tree, place->path);
    *kind = map_get(&t->git_configs, source) ? PROTECT_GIT_CONFIG : PROTECT_READ_ONLY;
    if (is->kind == PLACE_FILE) { /* an empty one stands in for a file that is missing */
        if (*is->text && place->original)
            *kind = PROTECT_GENERATED;
        return *kind == PROTECT_GENERATED || tree->is.writable;
    }
    if (is->kind == PLACE_MASK) {
        *kind = PROTECT_DENIED;
        return !is->closed_by_landlock;
    }
    if (is->kind == PLACE_FOLDER) { /* rebuilt entry by entry, around a denial */
        *kind = PROTECT_NAME;
        return tree->is.writable;
    }
    if (is->kind != PLACE_TREE || !tree->is.writable || !text_equal(is->source, source))
        return false;
    if (S_ISLNK(is->type) || is->writable)
        *kind = S_ISDIR(is->type) ? PROTECT_FOLDER : PROTECT_NAME;
    return is->immovable;
}

/* Whether a mount that the watcher made in this tree would appear on the host. */
static bool propagates(const struct place *tree)
{
    for (size_t i = 0; tree->is.mount && i < tree->is.mount->propagation.count; i++)
        if (tree->is.mount->propagation.items[i] & MS_SHARED)
            return tree->is.writable;
    return false;
}

/* Nor does a new mount reach the namespaces that the job has made. */
static bool cannot_be_covered(const struct translation *t, const struct place *tree,
                              enum protection kind)
{
    return kind != PROTECT_FOLDER && (propagates(tree) || (t->result->nests && tree->is.writable));
}

static void add(struct translation *t, struct map *added, const struct place *tree,
                struct place *place, enum protection kind)
{
    if (place == tree || map_get(added, place->path))
        return;
    add(t, added, tree, place->parent, PROTECT_FOLDER);
    map_put(t->arena, added, place->path, place);
    VECTOR_PUSH(
        t->arena, &t->result->protected_paths,
        (struct protected_path){.kind = cannot_be_covered(t, tree, kind) ? PROTECT_NAME : kind,
                                .path = place->path,
                                .source = place_source(t->arena, tree, place->path),
                                .original = place->original,
                                .is_folder = S_ISDIR(place->is.type),
                                .in_write_grant = tree->is.writable});
}

/* Adds a poststart hook: at createRuntime, rootless crun lets no hook enter the container. */
int translate_watcher_hook(struct translation *t)
{
    if (!t->result->protected_paths.count)
        return 0;
    string_list args = text_split(t->arena, PACKAGE_NAME " hook poststart", ' ');
    size_t size = 0;
    VECTOR_FOREACH (path, &t->result->protected_paths) {
        const char *text =
            json_format(t->arena, protected_path_to_json(t->arena, path), JSON_COMPACT);
        VECTOR_PUSH(t->arena, &args, text);
        size += strlen(text) + sizeof(text);
    }
    if (size > HOOK_ARGUMENTS_LIMIT)
        return error_set(t->err,
                         "the list of the paths that are denied or read-only takes more "
                         "than a hook's limit of 1 MiB; name their folders, or use `run -p`");
    translation_add_hook(t, "poststart", t->request->program, &args);
    return 0;
}

/* The folders whose files Landlock grants one by one, and the denials that they lead to. */
static void add_split_folders(struct translation *t)
{
    struct map added = {0};
    VECTOR_FOREACH (denied, &t->file_rules.except) {
        const struct place *tree = view_mount_of(t->view, path_parent(t->arena, *denied));
        const struct place *mask = view_find(t->view, *denied);
        t->result->watch_from_start |= !mask || mask->is.origin;
        for (const char *path = *denied;
             tree->is.kind == PLACE_TREE && path_below(path, tree->path) &&
             map_add(t->arena, &added, path);
             path = path_parent(t->arena, path))
            VECTOR_PUSH(t->arena, &t->result->protected_paths,
                        (struct protected_path){.kind = path == *denied ? PROTECT_BY_LANDLOCK
                                                                        : PROTECT_SPLIT_FOLDER,
                                                .path = path,
                                                .source = place_source(t->arena, tree, path)});
    }
}

static bool is_in_overlay(struct translation *t, const struct place *tree,
                          const struct place *place)
{
    const struct workdir *workdir = &t->result->workdir;
    const char *folder = place_source(t->arena, tree, place->parent->path);
    VECTOR_FOREACH (direct, &workdir->write_through)
        if (path_below(folder, *direct))
            return tree->is.overlay;
    return tree->is.overlay || (workdir->path && path_below(folder, workdir->path));
}

int translate_protected_paths(struct translation *t)
{
    struct map added = {0};
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (each, &places) {
        struct place *place = *each;
        const struct place *tree = place_enclosing(place);
        enum protection kind = PROTECT_NAME;
        if (!tree || tree->is.kind != PLACE_TREE || tree->is.image ||
            !classify(t, place, tree, &kind))
            continue;
        /* A mount in an overlay is on the overlay's own file, which the host cannot replace. */
        if (is_in_overlay(t, tree, place))
            continue;
        add(t, &added, tree, place, kind);
        t->result->watch_from_start |= place->is.origin != NULL;
    }
    if (t->file_rules.has_spares)
        add_split_folders(t);
    return 0;
}
