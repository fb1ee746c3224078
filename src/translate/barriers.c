#include "translate/barriers.h"

#include <sys/stat.h>

#include "base/path.h"
#include "translate/view/sightings.h"

void barriers_add_links(struct translation *t, barrier_list *barriers, const struct resolution *at,
                        struct barrier barrier)
{
    VECTOR_FOREACH (link, &at->waypoints) {
        struct barrier on_link = barrier;
        on_link.source = link->source;
        if (!link->last || barrier.kind != BARRIER_DENY)
            on_link.kind = BARRIER_PIN;
        if (link->target && link->source)
            VECTOR_PUSH(t->arena, barriers, on_link);
    }
}

void barriers_add(struct translation *t, barrier_list *barriers, const struct resolution *at,
                  struct barrier barrier)
{
    barriers_add_links(t, barriers, at, barrier);
    barrier.source = at->source;
    if (at->source)
        VECTOR_PUSH(t->arena, barriers, barrier);
}

void barrier_mask(struct translation *t, const char *path, mode_t type, const struct origin *origin)
{
    struct place *place = view_reach(t->view, path);
    place->is =
        (struct content){.kind = PLACE_MASK, .type = type, .origin = origin, .pinned = true};
}

/* Mounts a part of a tree on itself: a mount point can be neither renamed nor removed. */
static void pin(struct translation *t, const struct place *tree, const char *path, mode_t type,
                bool writable)
{
    struct place *place = view_reach(t->view, path);
    if (place != tree) {
        bool sockets = place->is.sockets;
        place->is = tree_part(t->arena, tree, path, type);
        place->is.sockets = sockets;
    }
    place->is.writable &= writable;
    place->is.pinned = true;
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

/* Landlock's rights reach all that is below a rule, other mounts included. */
static bool landlock_can_except(const struct translation *t, const struct place *tree)
{
    for (const struct place *above = tree; above; above = above->parent)
        if (above->is.granted && (above->is.writable || above->is.kind == PLACE_OWN))
            return false;
    return t->uses_landlock && t->request->target != TARGET_HOOK;
}

/* A barrier at one of the paths that show its file. */
struct site {
    const struct barrier *barrier;
    struct place *tree;
    const char *path;
    const char *reached; /* as much of `path` as can be seen */
    mode_t type;         /* of `reached` */
    int problem;         /* with what follows it, or 0 */
};

static struct site survey(struct translation *t, const struct barrier *barrier, const char *path)
{
    struct site site = {barrier, view_mount_of(t->view, path), path, path, 0, 0};

    /* A grant of the very path that is closed leaves it to the tree around it. */
    struct place *outer = place_enclosing(site.tree);
    if (barrier->kind >= BARRIER_HIDE && outer && outer->is.kind == PLACE_TREE &&
        text_equal(site.tree->path, path) &&
        text_equal(place_source(t->arena, outer, path), barrier->source))
        site.tree = outer;

    for (;; site.reached = path_parent(t->arena, site.reached)) {
        const struct host_file *file =
            t->host->examine(t->host, place_source(t->arena, site.tree, site.reached));
        site.type = file->type;
        if (site.type || text_equal(site.reached, site.tree->path))
            return site;
        site.problem = file->problem;
    }
}

/* The job cannot change this tree, but the host can: a mask goes with the file that it replaces. */
static int raise_in_read_only(struct translation *t, const struct site *site)
{
    const struct barrier *barrier = site->barrier;
    if (barrier->kind < BARRIER_HIDE || text_equal(site->path, site->tree->path))
        return 0;

    /* It may have come or gone by the time a bundle is run, which only this list puts up with. */
    if (barrier->kind == BARRIER_HIDE && t->request->target != TARGET_OWN) {
        if (!site->problem || site->problem == ENOENT)
            translation_include(t, t->platform, "maskedPaths", site->path);
        return 0;
    }

    bool lasting = barrier->kind == BARRIER_DENY && !site->tree->is.image;
    bool by_landlock = lasting && landlock_can_except(t, site->tree);
    if (by_landlock)
        VECTOR_PUSH(t->arena, &t->file_rules.except, site->path);
    else if (lasting && layout_unfold(t, site->tree, path_parent(t->arena, site->path)) < 0)
        return -1;

    /* A stock runtime would follow a link, whose target has a mask of its own. */
    bool on_link = S_ISLNK(site->type) && view_mount_of(t->view, site->path)->is.kind == PLACE_TREE;
    if (site->problem || (on_link && t->request->target != TARGET_OWN))
        return 0;
    barrier_mask(t, site->path, site->type, barrier->origin);
    view_find(t->view, site->path)->is.closed_by_landlock = by_landlock;
    return 0;
}

static int refuse_for_stock(struct translation *t, const struct site *site, const char *cause,
                            const char *fix)
{
    return translation_refuse(t, site->barrier->origin ?: site->tree->is.origin,
                              "%s %s inside a write grant, which only sandlock-oci's own runtime "
                              "can protect; %s, narrow the grant, or use `run -p`",
                              site->path, cause, fix);
}

static int raise_in_writable(struct translation *t, const struct site *site)
{
    const struct barrier *barrier = site->barrier;
    bool stock = t->request->target != TARGET_OWN;
    const char *path = site->path;
    mode_t type = site->type;

    if (site->problem) {
        const char *reached = place_source(t->arena, site->tree, site->reached);
        if (!S_ISDIR(site->type) || !t->host->may_change(t->host, reached)) {
            pin(t, site->tree, site->reached, site->type, true); /* nothing can be made in it */
            return 0;
        }
        if (site->problem == EACCES)
            path = site->reached; /* closed now, but its owner can open it */
        else if (site->problem != ENOENT)
            return translation_refuse(t, barrier->origin, "%s: %s", path, strerror(site->problem));
        else if (barrier->kind == BARRIER_DENY && stock && !site->tree->is.image)
            return refuse_for_stock(t, site, "does not exist", "make it first");
        else if (barrier->kind == BARRIER_DENY)
            type = S_IFSOCK;
    }

    if (S_ISLNK(type) && stock && site->tree->is.image && barrier->kind == BARRIER_PIN)
        return 0; /* replacing it uncovers nothing, and changes nothing of the host's */
    if (S_ISLNK(type) && stock && barrier->reason)
        return refuse_for_stock(t, site,
                                text_format(t->arena, "%s, and is a link", barrier->reason),
                                "put what it leads to in its place");
    if (S_ISLNK(type) && stock && !barrier->origin)
        return refuse_for_stock(
            t, site, "leads to profiles, a bundle or sandlock-oci's own files, and is a link",
            "put what it leads to in its place");
    if (S_ISLNK(type) && stock)
        return refuse_for_stock(t, site, "is a link", "name its target instead");

    if (barrier->kind >= BARRIER_HIDE)
        barrier_mask(t, path, type, barrier->origin);
    else if (site->problem == ENOENT && barrier->is_file)
        view_generate(t->view, path, "");
    else
        pin(t, site->tree, path, type, barrier->kind == BARRIER_PIN);
    if (barrier->kind == BARRIER_FREEZE && barrier->spares_inner_grants)
        mount_inner_grants(view_find(t->view, path));
    return 0;
}

static int refuse_for_landlock(struct translation *t, const struct site *site)
{
    static const char *const needs[] = {
        [BARRIER_PIN] = "is a link that leads to a protected path",
        [BARRIER_FREEZE] = "decides what the next job may do",
        [BARRIER_HIDE] = "holds sandlock-oci's state",
        [BARRIER_DENY] = "is denied",
    };
    const struct barrier *barrier = site->barrier;
    translation_refuse(t, barrier->origin ?: site->tree->is.origin,
                       "%s %s, and --isolation=landlock cannot protect it inside the write grant "
                       "%s; " NARROW_THE_GRANT,
                       site->path, barrier->reason ?: needs[barrier->kind], site->tree->path);
    return barrier->advice ? error_advise(t->err, "or, %s", barrier->advice) : -1;
}

/* The mask is never mounted. It takes the grants below it out of the view. */
static int raise_by_landlock(struct translation *t, const struct site *site)
{
    if (site->tree->is.writable)
        return refuse_for_landlock(t, site);
    if (site->barrier->kind < BARRIER_HIDE)
        return 0;
    VECTOR_PUSH(t->arena, &t->file_rules.except, site->path);
    if (!site->problem)
        barrier_mask(t, site->path, site->type, site->barrier->origin);
    return 0;
}

static int raise_at(struct translation *t, const struct site *site)
{
    if (t->request->landlock_only)
        return raise_by_landlock(t, site);
    return site->tree->is.writable ? raise_in_writable(t, site) : raise_in_read_only(t, site);
}

static bool applies_to(const struct translation *t, const struct barrier *barrier,
                       const struct place *tree)
{
    if (tree->is.kind != PLACE_TREE || !barrier->spares_image)
        return tree->is.kind == PLACE_TREE;
    /* Denying /home in a chroot says nothing of the chroot itself, which may lie in the host's. */
    const char *root = view_find(t->world, "/")->is.source;
    bool holds_root = barrier->kind == BARRIER_DENY && root && path_below(root, barrier->source);
    return !tree->is.image && !(holds_root && path_below(tree->is.source, root));
}

static int raise_inside_trees(struct translation *t, const struct sightings *sightings,
                              const struct barrier *barrier)
{
    string_list paths = sightings_find(sightings, barrier->source);
    VECTOR_FOREACH (path, &paths) {
        if (!applies_to(t, barrier, view_mount_of(t->view, *path)))
            continue;
        struct site site = survey(t, barrier, *path);
        if (raise_at(t, &site) < 0)
            return -1;
    }
    return 0;
}

/* As a grant by name or an engine's volume is, and a pin is not. */
static bool is_asked_for(const struct place *tree)
{
    return !tree->is.by_link && !tree->is.by_annotation && (tree->is.origin || !tree->is.pinned);
}

/* Trees that show nothing but what is behind a barrier. */
static void raise_over_trees(struct translation *t, const struct map *by_source)
{
    VECTOR_FOREACH (each, &t->view->places) {
        struct place *tree = *each;
        const struct barrier *barrier =
            tree->is.kind == PLACE_TREE ? map_nearest(by_source, tree->is.source) : NULL;
        if (!barrier || !applies_to(t, barrier, tree) ||
            (barrier->spares_inner_grants && is_asked_for(tree)))
            continue;
        if (barrier->kind == BARRIER_FREEZE)
            tree->is.writable = false;
        else if (tree->parent)
            barrier_mask(t, tree->path, tree->is.type, barrier->origin);
    }
}

static int raise_kind(struct translation *t, struct sightings *sightings,
                      const barrier_list *barriers, enum barrier_kind kind)
{
    struct map by_source[4] = {0}; /* by what they spare, so that none hides another */
    VECTOR_FOREACH (barrier, barriers) {
        if (barrier->kind != kind)
            continue;
        string_list sources = sightings_aliases(sightings, barrier->source);
        VECTOR_FOREACH (source, &sources) {
            struct barrier alias = *barrier;
            alias.source = *source;
            if (raise_inside_trees(t, sightings, &alias) < 0)
                return -1;
            if (kind != BARRIER_PIN)
                map_put(t->arena,
                        &by_source[2 * barrier->spares_image + barrier->spares_inner_grants],
                        *source, barrier);
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(by_source); i++)
        if (by_source[i].count)
            raise_over_trees(t, &by_source[i]);
    return 0;
}

int barriers_raise(struct translation *t, const barrier_list *barriers)
{
    struct sightings sightings;
    if (sightings_begin(&sightings, t->view, t->err) < 0)
        return -1;
    for (enum barrier_kind kind = BARRIER_FREEZE; kind <= BARRIER_DENY; kind++)
        if (raise_kind(t, &sightings, barriers, kind) < 0)
            return -1;
    return 0;
}
