/* The keys that grant: makes a new view that holds only what is granted of the present one. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

enum grant_kind {
    GRANT_READ,
    GRANT_IF_PRESENT,
    GRANT_OVERLAY,
    GRANT_WRITE,
    GRANT_CACHE,
};

/* One profile serves several machines and images, and not each of them has every path. */
static bool may_be_missing(const struct translation *t, const struct profile *policy,
                           enum grant_kind kind, const struct profile_text *written,
                           const char *path)
{
    bool has_own_root = !t->mode.paths_are_hosts || t->request->policy->filesystem.chroot.value;
    if (t->request->lacks_image)
        return true;
    if (kind == GRANT_OVERLAY) /* the job can make it there */
        return policy->filesystem.home.value && path_below(path, t->host->home);
    return kind != GRANT_CACHE && (text_equal(path, "/lib32") || text_equal(path, "/lib64") ||
                                   (has_own_root && !written->uses_home));
}

static int resolve_grants(struct translation *t, const struct profile *policy,
                          const profile_texts *paths, enum grant_kind kind, grant_list *grants)
{
    VECTOR_FOREACH (written, paths) {
        const char *path = translation_absolute(t, t->start, written);
        if (!path)
            return -1;
        struct grant grant = {.written = written,
                              .writable = kind >= GRANT_WRITE,
                              .overlay = kind == GRANT_OVERLAY,
                              .at = view_resolve(t->view, path)};
        if (translation_refuse_unexpanded(t, written, &grant.at) < 0)
            return -1;
        if (kind == GRANT_CACHE)
            translation_plan_folder(t, &grant.at);
        int problem = grant.at.file.problem;
        if (grant.at.mount->is.kind == PLACE_OWN && !t->mode.own_mounts_known &&
            kind != GRANT_OVERLAY)
            problem = 0; /* it may come to be once the container runs */

        bool is_missing = problem == ENOENT || problem == ENOTDIR;
        if (problem && (kind == GRANT_IF_PRESENT
                            ? !is_missing && problem != EACCES
                            : !is_missing || !may_be_missing(t, policy, kind, written, path)))
            return translation_refuse_missing(t, written, &grant.at);
        if (!problem || grant.overlay) /* overlays_choose drops a missing one */
            VECTOR_PUSH(t->arena, grants, grant);
    }
    return 0;
}

/* Of two grants of one path, the later in this list wins. Returns whether the profile has any. */
static int resolve_all(struct translation *t, const struct profile *policy, grant_list *grants)
{
    const profile_texts workdir = {(struct profile_text *)&policy->config.workdir,
                                   policy->config.workdir.value ? 1 : 0, 1};
    const struct {
        const profile_texts *paths;
        enum grant_kind kind;
    } keys[] = {
        {&policy->filesystem.read, GRANT_READ},
        {&policy->filesystem.read_if_present, GRANT_IF_PRESENT},
        {&policy->filesystem.overlay, GRANT_OVERLAY},
        {&workdir, GRANT_WRITE},
        {&policy->filesystem.write, GRANT_WRITE},
        {&policy->filesystem.cache, GRANT_CACHE},
        {&policy->filesystem.write_through, GRANT_CACHE},
    };
    bool has_any = false;
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        has_any |= keys[i].paths->count > 0;
        if (resolve_grants(t, policy, keys[i].paths, keys[i].kind, grants) < 0)
            return -1;
    }
    if (overlays_choose(t, policy, grants) < 0)
        return -1;
    repository_grant(t, policy, grants);
    return has_any;
}

void grant_index(struct translation *t, struct map *index, const char *key, struct grant *grant)
{
    const struct grant *known = map_get(index, key);
    if (!known || !known->writable)
        map_put(t->arena, index, key, grant);
}

/* The grant by which the profile before this one opened `path` in an own file system, or NULL. */
static const struct place *opened_before(const struct translation *t, const struct place *own,
                                         const char *path)
{
    const struct place *place = map_nearest(&t->view->by_path, path);
    while (place != own && !place->is.granted)
        place = place->parent;
    return place->is.granted && !text_equal(place->path, "/dev") ? place : NULL;
}

/* What a grant makes of a path in one of the container's own file systems. */
static struct content own_part(struct translation *t, const struct grant *grant)
{
    const struct place *own = grant->at.mount;
    const char *path = grant->at.path;
    struct content part = {.type = S_IFDIR};
    bool is_hosts = !t->mode.has_namespaces && path_below(path, "/dev/pts");
    if (text_equal(path, own->path) || (device_is_standard(path) && !is_hosts))
        return part;

    if (t->mode.paths_are_hosts && own->is.source) {
        part = tree_part(t->arena, own, path, grant->at.file.type);
        part.mount = NULL;
        part.writable = true;
    } else if (text_equal(place_filesystem(own), "tmpfs") && !own->is.needs_no_grant) {
        part = own->is;
        part.source = NULL;
    } else if (!text_equal(place_filesystem(own), "proc")) {
        /* This file system can only be mounted whole, so Landlock keeps the rest of it closed. */
        bool is_first = t->view == t->full_view;
        const struct place *before = is_first ? NULL : opened_before(t, own, path);
        part.granted = is_first || before;
        part.writable = before ? before->is.writable : own->is.writable || own->is.needs_no_grant;
    }
    return part;
}

/* An image may lack the folders on the way to an engine's mounts, such as /etc. */
static bool only_leads_to_mounts(const struct translation *t, const struct resolution *at)
{
    return at->mount->is.image && at->source && !t->host->examine(t->host, at->source)->type;
}

static void place_grant(struct translation *t, struct view *view, const struct grant *grant)
{
    const struct resolution *at = &grant->at;
    struct content content = at->mount->is;
    if (content.kind == PLACE_OWN)
        content = own_part(t, grant);
    else if (content.kind == PLACE_FOLDER || only_leads_to_mounts(t, at))
        content = (struct content){.type = S_IFDIR};
    else if (content.kind == PLACE_TREE && !text_equal(at->path, at->mount->path))
        content = tree_part(t->arena, at->mount, at->path, at->file.type);

    if (content.kind == PLACE_PLAIN && !content.granted)
        return;
    if (content.kind == PLACE_PLAIN && !place_is_mount(view_reach(view, at->mount->path)))
        view_put(view, at->mount->path, at->mount->is)->is.granted = false;

    /* A writable `mount` entry stays so, though `read` names the same path. */
    bool by_mount_entry = content.needs_no_grant && content.origin;
    content.writable &= grant->writable || by_mount_entry;
    content.overlay = grant->overlay;
    content.by_link |= grant->by_link;
    content.sockets =
        content.writable && !content.by_link && (t->view == t->full_view || content.sockets);
    const struct place *before = view_find(t->view, at->path);
    content.by_annotation =
        t->view != t->full_view && !(before && place_is_written_by_name(before));
    content.origin = &grant->written->origin;
    content.granted = true;
    content.immovable = true;
    view_put(view, at->path, content);
}

void grants_place_waypoints(struct view *view, const struct resolution *at)
{
    VECTOR_FOREACH (point, &at->waypoints) {
        if (device_is_standard(point->path))
            continue;
        struct place *place = view_reach(view, point->path);
        if (point->target && place->is.kind == PLACE_PLAIN)
            place->is =
                (struct content){.kind = PLACE_LINK, .type = S_IFLNK, .text = point->target};
    }
}

/* Copies from the old view what is mounted below a grant, and what needs no grant. */
static void carry_over(struct translation *t, struct view *view, const struct map *by_path)
{
    VECTOR_FOREACH (each, &t->view->places) {
        const struct place *old = *each;
        const struct place *placed = view_find(view, old->path);
        if (!old->parent || old->is.kind == PLACE_PLAIN || (placed && placed->is.granted))
            continue;

        const struct grant *grant = map_nearest(by_path, old->path);
        if (grant && text_equal(grant->at.path, "/") &&
            text_matches_any(old->path, IN_SCRATCH_FOLDERS) && !place_is_volume(old))
            grant = NULL; /* the private /tmp lies on top */
        if (!grant && !old->is.needs_no_grant)
            continue;

        struct content content = old->is;
        content.writable &= content.needs_no_grant || grant->writable;
        content.granted = content.granted || t->view == t->full_view;
        view_put(view, old->path, content);
    }
}

static void add_scratch_folders(struct translation *t, struct view *view)
{
    string_list paths =
        text_split(t->arena, t->mode.has_namespaces ? SCRATCH_FOLDERS : "/tmp", ' ');
    VECTOR_FOREACH (path, &paths) {
        const struct place *shown = view_mount_of(view, *path);
        bool is_link = path != paths.items && view_resolve(t->view, *path).waypoints.count;
        if (!is_link && !(shown->parent && shown->is.writable) &&
            view_reach(view, *path)->is.kind == PLACE_PLAIN)
            view_put(view, *path, base_tmpfs(t, "'mode=1777'"));
    }
}

static int apply_policy(struct translation *t, const struct profile *policy)
{
    grant_list own = {0}, all = t->host_sources;
    size_t sources = all.count;
    t->host_sources = (grant_list){0};
    int has_any = resolve_all(t, policy, &own);
    VECTOR_EXTEND(t->arena, &all, &own);
    if (has_any < 0 || grants_refuse_planted_links(t, &all) < 0)
        return -1;
    const grant_list grants = {all.count ? all.items + sources : NULL, all.count - sources, 0};
    if (!t->mode.closed_by_default && !has_any)
        return 0;

    struct view *view =
        view_new(t->arena, t->host, (struct content){.kind = PLACE_FOLDER, .type = S_IFDIR});
    struct map by_path = {0};
    VECTOR_FOREACH (grant, &grants)
        grant_index(t, &by_path, grant->at.path, grant);
    VECTOR_FOREACH (grant, &grants)
        if (map_get(&by_path, grant->at.path) == grant)
            place_grant(t, view, grant);
    VECTOR_FOREACH (grant, &grants) {
        grants_place_waypoints(view, &grant->at);
        if (!grant->writable && !grant->overlay)
            VECTOR_PUSH(t->arena, &t->read_grants, *grant);
    }
    VECTOR_FOREACH (grant, &all)
        if (grant->mounted)
            grants_place_waypoints(view, &grant->way_in);
    carry_over(t, view, &by_path);
    add_scratch_folders(t, view);
    t->view = view;
    return 0;
}

/* A needless mount would make renames across it fail, and give a stock runtime a path to follow. */
static void drop_redundant_mounts(struct translation *t)
{
    VECTOR_FOREACH (each, &t->view->places) {
        struct content *content = &(*each)->is;
        const struct place *outer = place_enclosing(*each);
        if (content->kind == PLACE_TREE && outer && outer->is.kind == PLACE_TREE &&
            outer->is.writable == content->writable && outer->is.mount == content->mount &&
            !outer->is.overlay && !content->overlay && !S_ISCHR(content->type) &&
            !S_ISBLK(content->type) &&
            text_equal(place_source(t->arena, outer, (*each)->path), content->source)) {
            content->kind = PLACE_PLAIN;
            content->granted = false;
        }
    }
}

static int refuse_parts_without_landlock(struct translation *t)
{
    VECTOR_FOREACH (each, &t->view->places) {
        const struct place *part = *each;
        if (part->is.kind != PLACE_PLAIN || !part->is.granted)
            continue;
        const struct place *whole = place_enclosing(part);
        if (!whole->is.granted && !translation_rely_on_landlock(t, LANDLOCK_ABI_FILES))
            return translation_refuse(
                t, part->is.origin, "only Landlock can open a part of %s, and %s; grant all of it",
                whole->path, translation_landlock_lack(t));
    }
    return 0;
}

int translate_grants(struct translation *t)
{
    VECTOR_FOREACH (policy, &t->policies) {
        if (apply_policy(t, *policy) < 0 || home_place(t, *policy) < 0)
            return -1;
        if (t->view != t->full_view)
            volumes_close_hidden(t);
        /* An annotation's profile reaches the mounts of the one before only through grants. */
        VECTOR_FOREACH (place, &t->view->places)
            (*place)->is.needs_no_grant &= !(*place)->is.origin;
    }
    if (t->view == t->full_view)
        return 0;

    t->uses_landlock = t->host->landlock_abi > 0 && !t->result->nests;
    if (refuse_parts_without_landlock(t) < 0)
        return -1;
    drop_redundant_mounts(t);
    /* No runtime mounts onto the root, so a grant of it is a grant of each thing in it. */
    struct place *root = view_find(t->view, "/");
    return root->is.kind == PLACE_TREE ? layout_unfold(t, root, "/") : 0;
}
