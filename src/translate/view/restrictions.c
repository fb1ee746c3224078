#include "translate/view/restrictions.h"

#include <sys/stat.h>

#include "base/path.h"
#include "translate/view/source_index.h"

void restrictions_add_links(struct translation *t, restriction_list *restrictions,
                            const struct resolution *at, struct restriction restriction)
{
    VECTOR_FOREACH (link, &at->waypoints) {
        struct restriction on_link = restriction;
        on_link.source = link->source;
        if (!link->last || restriction.kind != RESTRICT_DENY)
            on_link.kind = RESTRICT_KEEP_LINK;
        if (link->target && link->source)
            VECTOR_PUSH(t->arena, restrictions, on_link);
    }
}

void restrictions_add(struct translation *t, restriction_list *restrictions,
                      const struct resolution *at, struct restriction restriction)
{
    restrictions_add_links(t, restrictions, at, restriction);
    restriction.source = at->source;
    if (at->source)
        VECTOR_PUSH(t->arena, restrictions, restriction);
}

/* Mounts a part of a tree on itself: a mount point can be neither renamed nor removed. */
static void bind_on_itself(struct translation *t, const struct place *tree, const char *path,
                           mode_t type, bool writable)
{
    struct place *place = view_reach(t->view, path);
    if (place != tree) {
        bool sockets = place->is.sockets;
        place->is = tree_part(t->arena, tree, path, type);
        place->is.sockets = sockets;
    }
    place->is.writable &= writable;
    place->is.immovable = true;
}

/* A write grant inside another has no mount, and needs one once a folder between is read-only. */
static void mount_inner_grants(const struct place *folder)
{
    for (struct place *place = folder->first_child; place; place = place->next_sibling) {
        if (place->is.kind != PLACE_PLAIN)
            continue;
        if (place_is_written_by_name(place))
            place->is.kind = PLACE_TREE;
        else
            mount_inner_grants(place);
    }
}

/* A Landlock rule covers all below it, mounts too, and only a read rule can be split up. */
static bool landlock_can_except(const struct translation *t, const struct place *tree)
{
    for (const struct place *above = tree; above; above = above->parent)
        if (above->is.granted &&
            (above->is.writable || above->is.overlay || above->is.kind == PLACE_OWN))
            return false;
    return t->uses_landlock && !t->mode.exec_skips_init;
}

/* One of the paths at which the view shows a restriction's file. */
struct match {
    const struct restriction *restriction;
    struct place *tree;
    const char *path;
    const char *reached; /* as much of `path` as exists */
    mode_t type;         /* of `reached` */
    int problem;         /* the errno for the rest of `path`, or 0 */
};

static struct match examine_match(struct translation *t, const struct restriction *restriction,
                                  const char *path)
{
    struct match match = {restriction, view_mount_of(t->view, path), path, path, 0, 0};

    /* If the path to close is a mount itself, the mask replaces it in the tree around it. */
    struct place *outer = place_enclosing(match.tree);
    if (restriction->kind >= RESTRICT_HIDE && outer && outer->is.kind == PLACE_TREE &&
        text_equal(match.tree->path, path) &&
        text_equal(place_source(t->arena, outer, path), restriction->source))
        match.tree = outer;

    for (;; match.reached = path_parent(t->arena, match.reached)) {
        const struct host_file *file =
            t->host->examine(t->host, place_source(t->arena, match.tree, match.reached));
        match.type = file->type;
        if (match.type || text_equal(match.reached, match.tree->path))
            return match;
        match.problem = file->problem;
    }
}

/* The job cannot change this tree, but if the host replaces a file, the kernel drops its mask. */
static int apply_in_read_only(struct translation *t, const struct match *match)
{
    const struct restriction *restriction = match->restriction;
    if (restriction->kind < RESTRICT_HIDE || text_equal(match->path, match->tree->path))
        return 0;

    /* The path may be gone when the bundle runs. A mount would then fail; maskedPaths skips it. */
    if (restriction->kind == RESTRICT_HIDE && t->mode.runs_later) {
        if (!match->problem || match->problem == ENOENT)
            translation_include(t, t->platform, "maskedPaths", match->path);
        return 0;
    }

    bool host_may_replace = restriction->kind == RESTRICT_DENY && !match->tree->is.image;
    bool by_landlock = host_may_replace && landlock_can_except(t, match->tree);
    if (by_landlock)
        VECTOR_PUSH(t->arena, &t->file_rules.except, match->path);
    else if (host_may_replace &&
             layout_unfold(t, match->tree, path_parent(t->arena, match->path)) < 0)
        return -1;

    /* A stock runtime would follow a link, whose target has a mask of its own. */
    bool on_link =
        S_ISLNK(match->type) && view_mount_of(t->view, match->path)->is.kind == PLACE_TREE;
    if (match->problem || (on_link && t->mode.follows_links))
        return 0;
    view_mask(t->view, match->path, match->type, restriction->origin);
    view_find(t->view, match->path)->is.closed_by_landlock = by_landlock;
    return 0;
}

/* The mask sits on the overlay's own file, which the host cannot replace. */
static int apply_in_overlay(struct translation *t, const struct match *match)
{
    const struct restriction *restriction = match->restriction;
    if (restriction->kind == RESTRICT_DENY ||
        (restriction->kind == RESTRICT_HIDE && !match->problem))
        view_mask(t->view,
                  match->problem && match->problem != ENOENT ? match->reached : match->path,
                  match->problem == ENOENT ? S_IFSOCK : match->type, restriction->origin);
    return 0;
}

static int refuse_for_stock(struct translation *t, const struct match *match, const char *cause,
                            const char *fix)
{
    return translation_refuse(t, match->restriction->origin ?: match->tree->is.origin,
                              "%s %s inside a write grant, which only sandlock-oci's own runtime "
                              "can protect; %s, narrow the grant, or use `run -p`",
                              match->path, cause, fix);
}

static int refuse_link(struct translation *t, const struct match *match)
{
    const struct restriction *restriction = match->restriction;
    if (match->tree->is.image && restriction->kind == RESTRICT_KEEP_LINK)
        return 0; /* replacing it uncovers nothing, and changes nothing of the host's */
    if (restriction->origin && !restriction->reason)
        return refuse_for_stock(t, match, "is a link", "name its target instead");
    const char *reason =
        restriction->reason ?: "leads to profiles, a bundle or sandlock-oci's own files";
    return refuse_for_stock(t, match, text_format(t->arena, "%s, and is a link", reason),
                            "put what it leads to in its place");
}

static int apply_in_writable(struct translation *t, const struct match *match)
{
    const struct restriction *restriction = match->restriction;
    const char *path = match->path;
    mode_t type = match->type;

    if (match->problem) {
        const char *reached = place_source(t->arena, match->tree, match->reached);
        if (!S_ISDIR(match->type) || !t->host->may_change(t->host, reached)) {
            bind_on_itself(t, match->tree, match->reached, match->type,
                           true); /* nothing can be made in it */
            return 0;
        }
        if (match->problem == EACCES)
            path = match->reached; /* closed now, but its owner can open it */
        else if (match->problem != ENOENT)
            return translation_refuse(t, restriction->origin, "%s: %s", path,
                                      strerror(match->problem));
        else if (restriction->kind == RESTRICT_DENY && !t->mode.clears_placeholders &&
                 !match->tree->is.image)
            return refuse_for_stock(t, match, "does not exist", "make it first");
        else if (restriction->kind == RESTRICT_DENY)
            type = S_IFSOCK; /* a placeholder that nobody can open */
    }

    if (S_ISLNK(type) && t->mode.follows_links)
        return refuse_link(t, match);

    if (restriction->kind >= RESTRICT_HIDE)
        view_mask(t->view, path, type, restriction->origin);
    else if (match->problem == ENOENT && restriction->is_file)
        view_generate(t->view, path, "");
    else
        bind_on_itself(t, match->tree, path, type, restriction->kind == RESTRICT_KEEP_LINK);
    if (restriction->kind == RESTRICT_READ_ONLY && restriction->spares_inner_grants)
        mount_inner_grants(view_find(t->view, path));
    return 0;
}

static int refuse_for_landlock(struct translation *t, const struct match *match)
{
    static const char *const reasons[] = {
        [RESTRICT_KEEP_LINK] = "is a link that leads to a protected path",
        [RESTRICT_READ_ONLY] = ("is a place for profiles or sandlock-oci's own files (a job that "
                                "could edit it could give itself more access)"),
        [RESTRICT_HIDE] = "holds sandlock-oci's state",
        [RESTRICT_DENY] = "is denied",
    };
    const struct restriction *restriction = match->restriction;
    translation_refuse(t, restriction->origin ?: match->tree->is.origin,
                       "%s %s, and --isolation=landlock cannot protect it inside the write grant "
                       "%s; " NARROW_THE_GRANT,
                       match->path, restriction->reason ?: reasons[restriction->kind],
                       match->tree->path);
    return restriction->advice ? error_advise(t->err, "or, %s", restriction->advice) : -1;
}

/* Without namespaces the mask is never mounted; it only drops the grants below it. */
static int apply_by_landlock(struct translation *t, const struct match *match)
{
    if (match->tree->is.writable)
        return refuse_for_landlock(t, match);
    if (match->restriction->kind < RESTRICT_HIDE)
        return 0;
    VECTOR_PUSH(t->arena, &t->file_rules.except, match->path);
    if (!match->problem)
        view_mask(t->view, match->path, match->type, match->restriction->origin);
    return 0;
}

static bool applies_to(const struct translation *t, const struct restriction *restriction,
                       const struct place *tree)
{
    if (tree->is.kind != PLACE_TREE || !restriction->spares_image)
        return tree->is.kind == PLACE_TREE;
    /* Denying /home in a chroot says nothing of the chroot itself, which may lie in the host's. */
    const char *root = view_find(t->full_view, "/")->is.source;
    bool holds_root =
        restriction->kind == RESTRICT_DENY && root && path_below(root, restriction->source);
    return !tree->is.image && !(holds_root && path_below(tree->is.source, root));
}

static int apply_inside_trees(struct translation *t, const struct source_index *index,
                              const struct restriction *restriction)
{
    string_list paths = source_index_paths(index, restriction->source);
    VECTOR_FOREACH (path, &paths) {
        if (!applies_to(t, restriction, view_mount_of(t->view, *path)))
            continue;
        struct match match = examine_match(t, restriction, *path);
        int applied = !t->mode.has_namespaces   ? apply_by_landlock(t, &match)
                      : match.tree->is.overlay  ? apply_in_overlay(t, &match)
                      : match.tree->is.writable ? apply_in_writable(t, &match)
                                                : apply_in_read_only(t, &match);
        if (applied < 0)
            return -1;
    }
    return 0;
}

/* True of a grant by name and of an engine's volume; false of what bind_on_itself makes. */
static bool is_asked_for(const struct place *tree)
{
    return !tree->is.by_link && !tree->is.by_annotation && (tree->is.origin || !tree->is.immovable);
}

/* Trees whose source is a restricted path, or lies below one. */
static void apply_to_whole_trees(struct translation *t, const struct map *by_source)
{
    VECTOR_FOREACH (each, &t->view->places) {
        struct place *tree = *each;
        const struct restriction *restriction =
            tree->is.kind == PLACE_TREE ? map_nearest(by_source, tree->is.source) : NULL;
        if (!restriction || !applies_to(t, restriction, tree) ||
            (restriction->spares_inner_grants && is_asked_for(tree)))
            continue;
        if (restriction->kind == RESTRICT_READ_ONLY)
            tree->is.writable = false;
        else if (tree->parent)
            view_mask(t->view, tree->path, tree->is.type, restriction->origin);
    }
}

static int apply_kind(struct translation *t, struct source_index *index,
                      const restriction_list *restrictions, enum restriction_kind kind)
{
    struct map by_source[4] = {0}; /* by the two `spares_` flags, so that none shadows another */
    VECTOR_FOREACH (restriction, restrictions) {
        if (restriction->kind != kind)
            continue;
        string_list sources = source_index_aliases(index, restriction->source);
        VECTOR_FOREACH (source, &sources) {
            struct restriction alias = *restriction;
            alias.source = *source;
            if (apply_inside_trees(t, index, &alias) < 0)
                return -1;
            if (kind != RESTRICT_KEEP_LINK)
                map_put(
                    t->arena,
                    &by_source[2 * restriction->spares_image + restriction->spares_inner_grants],
                    *source, restriction);
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(by_source); i++)
        if (by_source[i].count)
            apply_to_whole_trees(t, &by_source[i]);
    return 0;
}

int restrictions_apply(struct translation *t, const restriction_list *restrictions)
{
    struct source_index index = source_index_of(t->view, t->mounts);
    for (enum restriction_kind kind = RESTRICT_READ_ONLY; kind <= RESTRICT_DENY; kind++)
        if (apply_kind(t, &index, restrictions, kind) < 0)
            return -1;
    return 0;
}
