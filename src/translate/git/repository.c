/* `repository`: grants the git repository of the checkout in which the job starts. */
#include <sys/stat.h>

#include "base/path.h"
#include "git/settings.h"
#include "translate/git/search.h"

static struct resolution find(struct translation *t, const char *folder, const char *path)
{
    return view_resolve(t->view, path_absolute(t->arena, folder, path));
}

static struct buffer read_or_empty(struct translation *t, const char *folder, const char *name)
{
    struct resolution at = find(t, folder, name);
    struct buffer text = {0};
    struct error unread;
    if (!S_ISREG(at.file.type) || !at.source ||
        t->host->read(t->host, at.source, GIT_CONFIG_LIMIT, &text, &unread) < 0)
        return (struct buffer){0};
    return text;
}

/* Never the home or above it, where a repository of dotfiles would hold the user's keys. */
static const char *find_top(struct translation *t)
{
    for (const char *folder = view_resolve(t->view, t->start).path;
         !translation_holds_home(t, folder); folder = path_parent(t->arena, folder)) {
        struct resolution at = find(t, folder, ".git");
        if (at.file.type && at.source)
            return at.waypoints.count ? NULL : folder;
    }
    return NULL;
}

static bool is_worktree_of(struct translation *t, const char *git_folder, const char *top)
{
    struct buffer text = read_or_empty(t, git_folder, "gitdir");
    const char *back = git_pointer_target(&text, "");
    return back && text_equal(path_name(path_parent(t->arena, git_folder)), "worktrees") &&
           text_equal(find(t, git_folder, back).path, path_join(t->arena, top, ".git"));
}

static bool is_submodule_at(struct translation *t, const char *git_folder, const char *top)
{
    struct buffer text = read_or_empty(t, git_folder, "config");
    git_settings settings = {0};
    struct error invalid;
    if (git_config_parse(t->arena, &text, &settings, &invalid) < 0)
        return false;
    VECTOR_FOREACH (setting, &settings)
        if (git_setting_is(setting, "core", "worktree") && setting->value &&
            text_equal(find(t, git_folder, setting->value).path, top))
            return true;
    return false;
}

/* A read grant inside another grant is left out, since it could only take writing away. */
static void add_grant(struct translation *t, grant_list *grants, const struct profile_text *written,
                      struct resolution at, bool writable)
{
    VECTOR_FOREACH (grant, grants)
        if (!writable && path_below(at.path, grant->at.path) && !at.waypoints.count)
            return;
    VECTOR_PUSH(t->arena, grants,
                (struct grant){.written = written, .writable = writable, .at = at});
}

/* A commit to a repository outside the workdir would be neither reviewed nor discarded. */
static bool passes_workdir(struct translation *t, const grant_list *grants,
                           const struct resolution *repository)
{
    const char *workdir = t->result->workdir.path;
    const char *start = view_resolve(t->view, t->start).source;
    if (!workdir || !start || !repository->source || !path_below(start, workdir) ||
        path_below(repository->source, workdir))
        return false;
    VECTOR_FOREACH (grant, grants)
        if (grant->writable && text_equal(grant->at.path, repository->path))
            return false;
    VECTOR_PUSH(t->arena, &t->result->notes,
                text_format(t->arena,
                            "the job cannot commit, as %s lies outside the workdir; to let its "
                            "commits go straight to the host, grant that (-w)",
                            repository->path));
    return true;
}

void repository_grant(struct translation *t, const struct profile *policy, grant_list *grants)
{
    const struct profile_text *written = &policy->filesystem.repository;
    const char *top =
        written->value && !text_equal(written->value, "none") && t->start ? find_top(t) : NULL;
    if (!top)
        return;
    /* Without the rest of the checkout, git would take its files for deleted. */
    add_grant(t, grants, written, find(t, top, "."), false);
    t->checkout = top;
    /* On its way up, git would stop at a folder that a denial or a workdir has put on a mount. */
    if (!text_equal(top, view_resolve(t->view, t->start).path))
        VECTOR_PUSH(t->arena, &t->variables, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");

    struct resolution folder = find(t, top, ".git"), common = folder;
    if (!S_ISDIR(folder.file.type)) {
        struct buffer text = read_or_empty(t, top, ".git");
        common = folder = find(t, top, git_pointer_target(&text, "gitdir: ") ?: ".git");
        /* A job may have written that file, so the repository must name this checkout in turn. */
        if (is_worktree_of(t, folder.path, top))
            common = find(t, path_parent(t->arena, path_parent(t->arena, folder.path)), ".");
        else if (!is_submodule_at(t, folder.path, top))
            return;
    }
    bool writable = text_equal(written->value, "write") && !passes_workdir(t, grants, &common);
    if (!text_equal(common.path, folder.path))
        add_grant(t, grants, written, common, writable);
    add_grant(t, grants, written, folder, writable);
}
