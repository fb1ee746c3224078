/* `deny`, which wins over every grant. */
#include <sys/stat.h>

#include "base/path.h"
#include "profile/pattern.h"
#include "translate/view/restrictions.h"
#include "translate/view/source_index.h"

/* The components at the end of `path` that lead nowhere; "" if it exists. */
static const char *missing_part(struct translation *t, const struct view *view, const char *path)
{
    const char *found = path;
    /* A ".." leads back out of a missing folder, so what stands before it must exist too. */
    bool goes_up = strstr(path, "/..");
    for (const char *at = path; !text_equal(at, "/") && (at == found || goes_up);) {
        const char *parent = path_parent(t->arena, at);
        if (!view_resolve(view, at).file.type)
            found = parent;
        at = parent;
    }
    return path_below(path, found);
}

/* What only a shell would expand. As the name of a missing file, it would protect nothing. */
static int refuse_unexpanded(struct translation *t, const struct profile_text *written,
                             const char *path)
{
    const char *value = written->value;
    if ((*value == '~' || *value == '$') && *missing_part(t, t->full_view, path))
        return translation_refuse(t, &written->origin,
                                  "%s was not expanded, so it would protect nothing; write the "
                                  "whole path, or ./%s for a file of that name",
                                  value, value);
    if (strchr(path, '{') && text_matches_any(missing_part(t, t->full_view, path), "*{*,*}*") &&
        *missing_part(t, t->host_view, path))
        return translation_refuse(t, &written->origin,
                                  "%s does not exist, and {a,b} is not expanded, so it would "
                                  "protect nothing; list each path",
                                  path);
    return 0;
}

/* Whether its wildcards are all in names that exist, such as that of a folder called [id]. */
static bool is_spelled_out(struct translation *t, const char *path)
{
    size_t plain = strcspn(path, "*?[");
    const char *first = text_copy(t->arena, path, plain + strcspn(path + plain, "/"));
    if (pattern_is_one(t->arena, path_name(first), NULL) &&
        !view_resolve(t->full_view, first).file.type &&
        !view_resolve(t->host_view, first).file.type)
        return false;
    return !pattern_is_one(t->arena, missing_part(t, t->full_view, path), NULL) ||
           !pattern_is_one(t->arena, missing_part(t, t->host_view, path), NULL);
}

/*
 * Adds it to `patterns` if it is one, and returns whether it is a plain path. It may be both: else
 * a job could turn a pattern off for the next job, by making a file of that very name.
 */
static bool sort_entry(struct translation *t, const struct profile_text *written, const char *path,
                       profile_texts *patterns)
{
    const char *home = written->uses_home ? t->host->home : NULL;
    if (!pattern_is_one(t->arena, written->value, home))
        return true;
    bool is_path = is_spelled_out(t, path);
    struct pattern pattern;
    struct error malformed;
    if (!is_path || pattern_parse(t->arena, written->value, home, &pattern, &malformed) == 0)
        VECTOR_PUSH(t->arena, patterns, *written);
    return is_path;
}

/* As a link to /dev/null in place of a history file does. Its denial says nothing of the target. */
static bool is_link_to_own(const struct translation *t, const struct resolution *at)
{
    const struct place *place = view_find(t->view, at->path);
    bool is_own = device_is_standard(at->path) || (place && place->is.kind == PLACE_OWN &&
                                                   place->is.needs_no_grant && place != t->home);
    VECTOR_FOREACH (link, &at->waypoints)
        if (link->last && link->source && !device_is_standard(link->path))
            return is_own;
    return false;
}

/* Returns whether the target of the path is denied, and not only the link that it is. */
static int add_denial(struct translation *t, const struct denial *denial, denial_list *denials,
                      restriction_list *restrictions)
{
    const struct restriction restriction = {.kind = RESTRICT_DENY, .origin = denial->origin};
    const char *denied = denial->at.path;
    if (is_link_to_own(t, &denial->at)) {
        restrictions_add_links(t, restrictions, &denial->at, restriction);
        return false;
    }
    if (text_matches_any(denied, "/ /proc /dev") || device_is_standard(denied))
        return translation_refuse(t, denial->origin, "no program runs without %s; deny less",
                                  denied);
    if (denial->at.file.problem == ENAMETOOLONG)
        return translation_refuse(t, denial->origin,
                                  "it leads to a name that is too long to follow; shorten it, "
                                  "or deny a folder above it");
    VECTOR_PUSH(t->arena, denials, *denial);
    restrictions_add(t, restrictions, &denial->at, restriction);
    return true;
}

static int resolve_denials(struct translation *t, const struct profile *policy,
                           denial_list *denials, restriction_list *restrictions)
{
    profile_texts patterns = {0};
    VECTOR_FOREACH (written, &policy->filesystem.deny) {
        const char *path = translation_absolute(t, t->start, written);
        if (!path || refuse_unexpanded(t, written, path) < 0)
            return -1;
        if (!sort_entry(t, written, path, &patterns))
            continue;
        const struct denial denial = {&written->origin, view_resolve(t->full_view, path)};
        int added = add_denial(t, &denial, denials, restrictions);
        if (added < 0)
            return -1;

        /* A volume or a `mount` may show the host's file of that name somewhere else. */
        if (!added || (*written->value != '/' && !(t->mode.paths_are_hosts && t->host->directory)))
            continue;
        struct resolution on_host =
            view_resolve(t->host_view, path_absolute(t->arena, t->host->directory, written->value));
        if (!denial.at.source || !text_equal(on_host.source, denial.at.source))
            restrictions_add(t, restrictions, &on_host,
                             (struct restriction){.kind = RESTRICT_DENY,
                                                  .origin = denial.origin,
                                                  .spares_image = true});
    }

    denial_list matches = {0};
    if (patterns_match(t, &patterns, &matches) < 0)
        return -1;
    VECTOR_FOREACH (match, &matches)
        if (add_denial(t, match, denials, restrictions) < 0)
            return -1;
    return 0;
}

static bool holds_a_grant(const struct translation *t, const string_list *folders)
{
    VECTOR_FOREACH (place, &t->view->places)
        VECTOR_FOREACH (folder, folders)
            if ((*place)->is.origin && (*place)->is.source &&
                path_below((*place)->is.source, *folder))
                return true;
    return false;
}

/*
 * What the host mounts into a denied folder is denied at its other paths too, unless one of those
 * holds a grant: denying a chroot, into which /usr is bound, must not deny /usr.
 */
static void add_mounts_inside(struct translation *t, restriction_list *restrictions)
{
    struct map denied = {0};
    VECTOR_FOREACH (restriction, restrictions)
        if (restriction->kind == RESTRICT_DENY)
            map_put(t->arena, &denied, restriction->source, restriction);
    if (!denied.count)
        return;
    struct source_index index = source_index_of(t->view, t->mounts);
    VECTOR_FOREACH (mount, t->mounts) {
        const char *point = mount->point;
        const struct restriction *around = map_nearest(&denied, path_parent(t->arena, point));
        string_list names = around ? source_index_aliases(&index, point) : (string_list){0};
        if (names.count < 2 || holds_a_grant(t, &names))
            continue;
        struct restriction inside = *around;
        inside.source = point;
        inside.spares_image = true;
        VECTOR_PUSH(t->arena, restrictions, inside);
    }
}

/*
 * A read grant inside a write grant takes something away, as a denial does. So it holds wherever
 * else its files show, and the links by which it is named must go on leading to them.
 */
static void add_read_grants(struct translation *t, restriction_list *restrictions)
{
    struct map written = {0};
    VECTOR_FOREACH (place, &t->view->places)
        if ((*place)->is.source && place_is_written_by_name(*place))
            map_put(t->arena, &written, (*place)->is.source, *place);

    VECTOR_FOREACH (grant, &t->read_grants) {
        const struct place *mount = view_mount_of(t->view, grant->at.path);
        const struct place *outer = place_enclosing(mount);
        const struct restriction restriction = {.kind = RESTRICT_READ_ONLY,
                                                .origin = &grant->written->origin,
                                                .spares_image = true,
                                                .spares_inner_grants = true};
        if (mount->is.writable)
            continue;
        bool narrows = outer && outer->is.kind == PLACE_TREE && outer->is.writable &&
                       text_equal(mount->path, grant->at.path) && grant->at.source &&
                       !map_get(&written, grant->at.source) && t->mode.has_namespaces;
        (narrows ? restrictions_add : restrictions_add_links)(t, restrictions, &grant->at,
                                                              restriction);
    }
}

static void mask_path(struct translation *t, struct map *masked, const char *path)
{
    struct json *paths = json_get(t->platform, "maskedPaths");
    if (!masked->count)
        JSON_FOREACH (item, paths)
            map_put(t->arena, masked, item->text, item);
    if (map_add(t->arena, masked, path))
        json_append(paths, json_string(t->arena, path));
}

/* Closes the path itself where the view does not show the host's file there. */
static int deny_path(struct translation *t, const struct denial *denial, struct map *masked)
{
    const char *path = denial->at.path;
    const struct place *mount = view_mount_of(t->view, path);
    const struct place *place = view_find(t->view, path);
    const char *filesystem = place_filesystem(mount);
    if (mount->is.kind == PLACE_MASK)
        return 0;

    if (place) {
        view_mask(t->view, path, place->is.type, denial->origin);
    } else if (text_equal(filesystem, "tmpfs")) {
        bool is_folder = mount->is.source && S_ISDIR(denial->at.file.type);
        view_mask(t->view, path, is_folder ? S_IFDIR : S_IFSOCK, denial->origin);
    } else if (text_equal(filesystem, "proc")) {
        if (!t->mode.has_namespaces)
            return translation_refuse(
                t, denial->origin, "--isolation=landlock cannot close a part of /proc; remove %s",
                path);
        const char *name = path_below(path, mount->path);
        if (text_matches_any(name, "[0-9]* self* thread-self* net net/* mounts"))
            return translation_refuse(t, denial->origin,
                                      "%s differs for each process, so it cannot be denied", path);
        mask_path(t, masked, path);
    } else if (text_equal(filesystem, "overlay")) {
        return translation_refuse(t, denial->origin, IN_OVERLAY, path, mount->path);
    } else if (mount->is.kind == PLACE_OWN) {
        mask_path(t, masked, path);
    }
    return 0;
}

typedef VECTOR(struct place) place_copies;

static void note_dead_grants(struct translation *t, const place_copies *grants)
{
    VECTOR_FOREACH (grant, grants) {
        const struct content *now = &view_mount_of(t->view, grant->path)->is;
        bool made_read_only = now->kind == PLACE_TREE && grant->is.writable && !now->writable;
        made_read_only &=
            !text_equal(path_name(grant->path), ".git"); /* a file that leads to the folder */
        if (now->kind != PLACE_MASK && !made_read_only)
            continue;
        const char *text = text_format(
            t->arena, "%s: %s %s", origin_text(t->arena, grant->is.origin), grant->path,
            made_read_only ? "stays read-only, as it lies in a bundle, a profile, git's hooks or "
                             "sandlock-oci's own files; keep those elsewhere"
                           : "is denied, so this grant is dead");
        VECTOR_PUSH(t->arena, &t->result->remarks, text);
        if (made_read_only) /* the profile gives no hint of it, so `run` says so too */
            VECTOR_PUSH(t->arena, &t->result->notes, text);
    }
}

int translate_denials(struct translation *t)
{
    denial_list denials = {0};
    restriction_list restrictions = {0};
    VECTOR_FOREACH (policy, &t->policies)
        if (resolve_denials(t, *policy, &denials, &restrictions) < 0)
            return -1;
    add_read_grants(t, &restrictions);
    if (volumes_refuse_overlaid_denials(t, &restrictions) < 0)
        return -1;
    add_mounts_inside(t, &restrictions);
    restrictions_add_builtin(t, &restrictions);
    if (restrictions_add_git(t, &restrictions) < 0)
        return -1;

    place_copies grants = {0};
    VECTOR_FOREACH (place, &t->view->places)
        if ((*place)->is.origin)
            VECTOR_PUSH(t->arena, &grants, **place);

    if (restrictions_apply(t, &restrictions) < 0)
        return -1;
    struct map masked = {0};
    VECTOR_FOREACH (denial, &denials)
        if (deny_path(t, denial, &masked) < 0)
            return -1;
    note_dead_grants(t, &grants);
    git_list_protected(t);

    /* In a shared pid namespace, /proc/PID/root leads into a neighbour's view, past the masks. */
    if (denials.count && !(t->base.new_namespaces & CLONE_NEWPID)) {
        if (!translation_rely_on_landlock(t, LANDLOCK_ABI_FILES))
            return translation_refuse(t, denials.items[0].origin, NEEDS_OWN_PIDS);
        if (t->view == t->full_view) {
            VECTOR_PUSH(t->arena, &t->file_rules.write, "/");
            t->uses_landlock = true;
        }
    }
    return 0;
}
