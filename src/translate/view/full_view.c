/* The full view: all that a profile could grant, from the root, the base's mounts and `mount`. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/path.h"
#include "profile/values.h"
#include "translate/translation.h"

static struct content host_tree(const struct resolution *at, bool writable)
{
    return (struct content){
        .kind = PLACE_TREE, .type = at->file.type, .source = at->path, .writable = writable};
}

/* A later mount hides all that was mounted below it. */
static void clear_below(const struct place *folder)
{
    for (struct place *place = folder->first_child; place; place = place->next_sibling) {
        place->is = (struct content){.type = S_IFDIR};
        clear_below(place);
    }
}

int translation_find_on_host(struct translation *t, const struct profile_text *written,
                             bool writable, struct resolution *at)
{
    const char *path = translation_absolute(t, t->host->directory, written);
    if (!path)
        return -1;
    *at = view_resolve(t->host_view, path);
    if (translation_refuse_unexpanded(t, written, at) < 0)
        return -1;
    if (written == &t->request->policy->filesystem.home)
        translation_plan_folder(t, at);
    if (at->file.problem)
        return translation_refuse_missing(t, written, at);
    bool is_root = written == &t->request->policy->filesystem.chroot ||
                   written == &t->request->policy->config.fs_storage;
    VECTOR_PUSH(
        t->arena, &t->host_sources,
        (struct grant){.written = written, .writable = writable, .at = *at, .is_root = is_root});
    return 0;
}

int translate_job_root(struct translation *t)
{
    const struct profile_text *chroot = &t->request->policy->filesystem.chroot;
    struct resolution root = view_resolve(t->host_view, "/");
    if (chroot->value && translation_find_on_host(t, chroot, false, &root) < 0)
        return -1;
    if (!S_ISDIR(root.file.type))
        return translation_refuse(t, &chroot->origin, "%s is not a folder; name one", root.path);

    t->full_view = view_new(t->arena, t->host, host_tree(&root, true));
    const char *inside = t->host->directory ? path_below(t->host->directory, root.path) : NULL;
    t->start = inside ? path_join(t->arena, "/", inside) : t->host->directory;
    return 0;
}

static int find_base_source(struct translation *t, const struct json *written,
                            struct resolution *at)
{
    const char *path = path_absolute(t->arena, t->request->base_folder, written->text);
    *at = view_resolve(t->host_view, path);
    if (at->file.problem)
        return error_set(t->err, "%s: %s: %s", json_path(t->arena, written), path,
                         strerror(at->file.problem));
    return 0;
}

int translate_container_root(struct translation *t)
{
    struct resolution at;
    if (find_base_source(t, t->base.root_path, &at) < 0)
        return -1;
    struct content content = host_tree(&at, !t->base.readonly);
    content.image = true;
    t->full_view = view_new(t->arena, t->host, content);
    t->start = path_join(t->arena, "/", t->base.cwd);
    return 0;
}

/* podman mounts the root there only after its hooks have run, so they see an empty folder. */
int refuse_unmounted_root(struct translation *t)
{
    if (text_after(path_name(view_find(t->full_view, "/")->is.source), "intermediate-mountpoint-"))
        return error_set(t->err, "podman 5 keeps the container's root from a hook if its user "
                                 "namespace leaves the caller out (--uidmap, --userns=auto); use "
                                 "sandlock-oci as the runtime");
    return 0;
}

static bool is_writable(const struct oci_mount *mount)
{
    /* /proc may stay writable: maskedPaths and readonlyPaths cover its dangerous parts. */
    return !(mount->attributes.set & MOUNT_ATTR_RDONLY) &&
           !string_list_has(&mount->options, "rro") &&
           (text_equal(mount->type, "proc") || !controls_the_kernel(mount->type));
}

/* The file in which the kubelet looks for a container's last words, wherever the pod puts it. */
static bool is_termination_log(const struct translation *t, struct content content)
{
    return t->request->is_in_pod && S_ISREG(content.type) &&
           text_matches_any(content.source, "*/pods/*/containers/*/????????") &&
           !strstr(content.source, "/volume");
}

/* What no program runs without: /proc, /dev, and the init that an engine puts in front of it. */
static bool needs_no_grant(const struct translation *t, const char *path, struct content content)
{
    if (content.kind == PLACE_OWN)
        return path_below(path, "/proc") || path_below(path, "/dev");
    return path_below(path, "/proc") || path_below(path, "/dev/shm") ||
           path_below(path, "/dev/mqueue") || path_below(path, INIT_FOLDER) ||
           is_termination_log(t, content) ||
           (t->base.args.count && !content.writable && text_equal(t->base.args.items[0], path));
}

static int add_base_mount(struct translation *t, const struct oci_mount *mount)
{
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    if (mount->bind)
        json_need_string(&reader, mount->entry, "source");
    struct error problem;
    if (profile_check_path(mount->destination, &problem) < 0)
        json_reject(&reader, mount->entry, "destination", "%s", problem.message);
    if (reader.failed)
        return -1;

    struct resolution at = view_resolve(t->full_view, mount->destination);
    struct content content = {.kind = PLACE_OWN, .type = S_IFDIR, .writable = is_writable(mount)};
    if (mount->bind) {
        struct resolution source;
        if (find_base_source(t, json_get(mount->entry, "source"), &source) < 0)
            return -1;
        content = host_tree(&source, content.writable);
    } else if (mount->copy_up) {
        content.source = at.source;
    } else if (t->mode.paths_are_hosts && path_below(at.path, "/dev") &&
               text_equal(mount->type, "tmpfs")) {
        content.source = at.path; /* so that a grant of /dev/NAME finds the host's device */
    }
    content.mount = mount;
    content.needs_no_grant = needs_no_grant(t, at.path, content);
    clear_below(view_put(t->full_view, at.path, content));
    return 0;
}

static int add_profile_mount(struct translation *t, const struct profile_mount *mount)
{
    struct resolution source;
    if (translation_find_on_host(t, &mount->host, mount->writable, &source) < 0)
        return -1;

    struct resolution at = view_resolve(t->full_view, mount->inside.value);
    if (path_below(at.path, "/proc") || text_equal(at.path, "/dev") || device_is_standard(at.path))
        return translation_refuse(t, &mount->inside.origin,
                                  "%s is the job's own; mount it somewhere else", at.path);
    if (text_equal(at.path, "/"))
        return translation_refuse(t, &mount->inside.origin,
                                  "a mount cannot replace the root; use filesystem.chroot");

    struct content content = host_tree(&source, mount->writable);
    content.origin = &mount->inside.origin;
    content.needs_no_grant = content.immovable = true;
    content.sockets = mount->writable;
    struct grant *grant = &t->host_sources.items[t->host_sources.count - 1];
    grant->mounted = view_put(t->full_view, at.path, content);
    grant->way_in = at;
    return 0;
}

int translate_full_view(struct translation *t)
{
    VECTOR_FOREACH (mount, &t->base.mounts)
        if (add_base_mount(t, mount) < 0)
            return -1;
    if (t->request->policy)
        VECTOR_FOREACH (mount, &t->request->policy->filesystem.mount)
            if (add_profile_mount(t, mount) < 0)
                return -1;
    t->view = t->full_view;
    return 0;
}
