/* Always restricted: secrets, and files by which a job could give itself more access. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "translate/view/restrictions.h"

/* A job run by root owns these, and needs no capability to read them. */
static const char *const root_secrets[] = {
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd",
};

bool controls_the_kernel(const char *type)
{
    return text_matches_any(type, "binfmt_misc bpf cgroup cgroup2 configfs debugfs efivarfs "
                                  "fusectl nfsd proc pstore resctrl securityfs selinuxfs sysfs "
                                  "tracefs");
}

static string_list list_root_secrets(struct translation *t, const struct view *view)
{
    string_list paths = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(root_secrets); i++)
        VECTOR_PUSH(t->arena, &paths, root_secrets[i]);

    struct resolution ssh = view_resolve(view, "/etc/ssh");
    folder_entries entries = {0};
    struct error unlisted; /* what root cannot list, its job cannot read */
    if (ssh.source && S_ISDIR(ssh.file.type) &&
        t->host->list(t->host, t->arena, ssh.source, &entries, &unlisted) == 0)
        VECTOR_FOREACH (entry, &entries)
            if (fnmatch("ssh_host_*key", entry->name, 0) == 0)
                VECTOR_PUSH(t->arena, &paths, path_join(t->arena, "/etc/ssh", entry->name));
    string_list_sort(&paths);
    return paths;
}

static void add_root_secrets(struct translation *t, const struct view *view,
                             restriction_list *restrictions)
{
    struct map named = {0};
    VECTOR_FOREACH (place, &t->view->places)
        if ((*place)->is.origin && (*place)->is.source && !(*place)->is.by_link)
            map_put(t->arena, &named, (*place)->is.source, *place);

    string_list paths = list_root_secrets(t, view);
    VECTOR_FOREACH (path, &paths) {
        struct resolution at = view_resolve(view, *path);
        if (S_ISREG(at.file.type) && at.source && !map_get(&named, at.source))
            VECTOR_PUSH(t->arena, restrictions,
                        (struct restriction){.kind = RESTRICT_DENY, .source = at.source});
    }
}

/* Whether an outer job masks this folder. Its aliases would then be that job's other masks. */
static bool is_masked_already(struct translation *t, const struct resolution *at)
{
    return !t->mode.has_namespaces && translation_is_closed(t, at);
}

static void add_host_paths(struct translation *t, const string_list *paths,
                           enum restriction_kind kind, restriction_list *restrictions)
{
    VECTOR_FOREACH (path, paths) {
        struct resolution at = view_resolve(t->host_view, *path);
        if (kind != RESTRICT_HIDE || !is_masked_already(t, &at))
            restrictions_add(t, restrictions, &at,
                             (struct restriction){.kind = kind, .spares_image = true});
    }
}

static bool meets_write_grant(const struct translation *t, const char *path)
{
    VECTOR_FOREACH (place, &t->view->places) {
        const struct content *is = &(*place)->is;
        if (is->kind == PLACE_TREE && is->writable &&
            (path_below(path, is->source) || path_below(is->source, path)))
            return true;
    }
    return false;
}

static void add_kernel_files(struct translation *t, restriction_list *restrictions)
{
    VECTOR_FOREACH (mount, t->mounts) {
        if (!controls_the_kernel(mount->type) || !meets_write_grant(t, mount->point))
            continue;
        struct resolution at = view_resolve(t->host_view, mount->point);
        if (!at.file.problem) /* or a later mount covers it */
            restrictions_add(t, restrictions, &at,
                             (struct restriction){
                                 .kind = RESTRICT_READ_ONLY,
                                 .spares_image = true,
                                 /* A job could leave its limits through any cgroup. */
                                 .spares_inner_grants = !text_after(mount->type, "cgroup"),
                                 .reason = "controls the kernel",
                             });
    }
}

static void add_named_files(struct translation *t, const grant_list *files,
                            enum restriction_kind kind, restriction_list *restrictions)
{
    VECTOR_FOREACH (file, files)
        restrictions_add(t, restrictions, &file->at,
                         (struct restriction){
                             .kind = kind, .origin = &file->written->origin, .spares_image = true});
}

void restrictions_add_builtin(struct translation *t, restriction_list *restrictions)
{
    if (t->mode.runs_as_caller && t->host->uid == 0) {
        add_root_secrets(t, t->host_view, restrictions);
        if (t->request->policy->filesystem.chroot.value)
            add_root_secrets(t, t->full_view, restrictions);
    }
    add_host_paths(t, &t->request->unwritable, RESTRICT_READ_ONLY, restrictions);
    add_host_paths(t, &t->request->hidden, RESTRICT_HIDE, restrictions);
    add_named_files(t, &t->fixed_files, RESTRICT_READ_ONLY, restrictions);
    add_named_files(t, &t->secret_files, RESTRICT_DENY, restrictions);
    add_kernel_files(t, restrictions);
}
