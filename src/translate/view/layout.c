/* Makes a view mountable: each mount gets a mount point that a job cannot move. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"
#include "translate/view/source_index.h"

static void place_entry(struct translation *t, const struct place *tree, const char *path)
{
    const struct host_file *file = t->host->examine(t->host, place_source(t->arena, tree, path));
    if (!file->type || S_ISSOCK(file->type))
        return;
    struct place *place = view_reach(t->view, path);
    if (place->is.kind != PLACE_PLAIN)
        return;

    if (S_ISLNK(file->type)) {
        place->is = (struct content){.kind = PLACE_LINK, .type = S_IFLNK, .text = file->target};
        return;
    }
    struct content before = place->is;
    place->is = tree_part(t->arena, tree, path, file->type);
    place->is.granted = tree->is.granted;
    place->is.origin = before.origin;
    place->is.by_link = before.by_link;
    place->is.sockets = before.sockets;
}

int layout_unfold(struct translation *t, struct place *tree, const char *folder)
{
    while (tree && tree->is.kind == PLACE_TREE && S_ISDIR(tree->is.type)) {
        folder_entries entries;
        if (t->host->list(t->host, t->arena, tree->is.source, &entries, t->err) < 0)
            return error_context(t->err, "rebuild %s entry by entry", tree->path);
        VECTOR_FOREACH (entry, &entries)
            place_entry(t, tree, path_join(t->arena, tree->path, entry->name));
        tree->is = (struct content){
            .kind = PLACE_FOLDER, .type = S_IFDIR, .origin = tree->is.origin, .immovable = true};

        const char *rest = path_below(folder, tree->path);
        if (!*rest)
            break;
        const char *name = text_copy(t->arena, rest, strcspn(rest, "/"));
        tree = view_find(t->view, path_join(t->arena, tree->path, name));
    }
    return 0;
}

static bool can_mount_on(const struct place *place, const struct host_file *point)
{
    return point->type && S_ISDIR(point->type) == S_ISDIR(place->is.type) &&
           S_ISLNK(point->type) == S_ISLNK(place->is.type);
}

/* Has the caller make sure that `place` exists, and the folders between `tree` and it. */
static void add_placeholders(struct translation *t, const struct place *tree, struct place *place,
                             const struct place *wanted)
{
    if (place->parent != tree && !place->parent->covered_mount_point)
        add_placeholders(t, tree, place->parent, wanted);

    /* An engine leaves its own mount points behind, and nobody clears up after a stock runtime. */
    bool lasting = tree->is.image || !wanted->is.immovable || !t->mode.clears_placeholders;
    const char *source = place_source(t->arena, tree, place->path);
    mode_t mode = S_ISDIR(place->is.type) ? S_IFDIR | 0755 : S_IFREG | 0644;
    if (place->is.kind == PLACE_MASK)
        mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
    VECTOR_PUSH(t->arena, &t->result->placeholders,
                (struct placeholder){source, mode, lasting,
                                     place->is.kind == PLACE_LINK ? place->is.text : NULL,
                                     place->is.kind == PLACE_FILE});
    if (place == wanted || !wanted->is.immovable || !tree->is.writable)
        return;
    /* The root cannot be bound twice, so there the folder is simply mounted on itself. */
    place->covered_mount_point = tree->parent != NULL;
    if (!place->covered_mount_point) {
        bool sockets = place->is.sockets;
        place->is = tree_part(t->arena, tree, place->path, S_IFDIR);
        place->is.sockets = sockets;
    }
}

static int prepare_mount_point(struct translation *t, struct place *place)
{
    struct place *tree = place_enclosing(place);
    if (!tree || tree->is.kind != PLACE_TREE || tree->is.overlay)
        return 0; /* the runtime makes it */
    if (place->is.kind == PLACE_LINK && tree == t->home)
        add_placeholders(t, tree, place, place);
    if (!place_is_mount(place))
        return 0;

    const char *source = place_source(t->arena, tree, place->path);
    const struct host_file *point = t->host->examine(t->host, source);
    bool fits = can_mount_on(place, point);
    bool changes = tree->is.writable || (tree->is.image && point->problem == ENOENT);
    if (fits && !(tree->is.writable && place->is.immovable))
        return 0;
    if (!changes && S_ISDIR(tree->is.type))
        return layout_unfold(t, tree, place->parent->path);
    if (!fits && point->problem != ENOENT)
        return translation_refuse(
            t, place->is.origin, "cannot mount a %s on %s: %s; choose another place",
            S_ISDIR(place->is.type) ? "folder" : "file", place->path,
            point->type ? "another kind of file is there" : strerror(point->problem));
    add_placeholders(t, tree, place, place);
    return 0;
}

/* Not every runtime can make a tree read-only in one step, so each mount in it is named. */
int translate_submounts(struct translation *t)
{
    struct source_index index = source_index_of(t->view, t->mounts);
    VECTOR_FOREACH (mount, index.mounts) {
        string_list paths = source_index_paths(&index, mount->point);
        VECTOR_FOREACH (path, &paths) {
            const struct place *tree = view_mount_of(t->view, *path);
            if (tree->is.writable || !tree->parent || text_equal(tree->path, *path))
                continue;
            struct resolution at = view_resolve(t->host_view, mount->point);
            /* A closed folder needs no mount, and runc 1.1.15 cannot mount on it. */
            if (at.file.type && text_equal(at.path, mount->point) && !translation_is_closed(t, &at))
                view_put(t->view, *path, tree_part(t->arena, tree, *path, at.file.type));
        }
    }
    return 0;
}

int translate_layout(struct translation *t)
{
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (place, &places)
        if (prepare_mount_point(t, *place) < 0)
            return -1;
    return 0;
}
