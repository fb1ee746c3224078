/* Finds the checkouts that a job can write, with their submodules and worktrees. */
#include <sys/stat.h>

#include "base/path.h"
#include "git/settings.h"
#include "translate/git/search.h"

enum {
    POINTER_LIMIT = 64 * 1024, /* of a file that holds one path */
    SUBMODULE_DEPTH_LIMIT = 64,
};

/* Sets `*target` to the path that follows `prefix` in the file, or to NULL. */
static int read_pointer(struct search *search, const struct resolution *at, const char *prefix,
                        const char **target)
{
    struct buffer text;
    if (search_read(search, at, POINTER_LIMIT, &text) < 0)
        return -1;
    *target = git_pointer_target(&text, prefix);
    return 0;
}

static int visit_checkout(struct search *search, const char *top);

static bool meets_write_grant(const struct search *search, const char *path)
{
    return map_nearest(&search->written, path) || map_get(&search->above_grants, path);
}

/* git would run in a repository that the job made in place of a submodule that is not there. */
static int add_gitlink(struct search *search, const struct repository *repository, const char *path)
{
    struct translation *t = search->t;
    struct resolution at = search_find(search, repository->top, path);
    if (!meets_write_grant(search, at.path) && !at.waypoints.count)
        return 0;
    if (S_ISDIR(at.file.type) && !at.waypoints.count && search_type_in(search, at.path, ".git"))
        return visit_checkout(search, at.path);

    folder_entries entries = {0};
    struct error unlisted;
    bool in_use =
        S_ISDIR(at.file.type) &&
        (map_get(&search->named, at.path) ||
         (t->host->list(t->host, t->arena, at.path, &entries, &unlisted) == 0 && entries.count));
    if (!in_use) {
        search_protect_folder(search, repository, &at);
        return 0;
    }
    struct resolution pointer =
        search_find(search, repository->top, path_join(t->arena, path, ".git"));
    search_protect(search, repository, &pointer, (struct restriction){.kind = RESTRICT_DENY});
    return 0;
}

static int add_submodules(struct search *search, const struct repository *repository)
{
    struct translation *t = search->t;
    struct git_checkout checkout = {.top = repository->top,
                                    .folder = repository->folder,
                                    .id_size = git_id_size(&repository->settings)};
    if (checkout.top && git_index_read(t->arena, checkout.folder, checkout.id_size,
                                       search_read_index_file, t, &checkout.index, t->err) < 0) {
        error_context(t->err, "find the submodules of %s", checkout.top);
        return error_advise(t->err, "remove %s/index, and have `git reset` write it again",
                            checkout.folder);
    }
    VECTOR_PUSH(t->arena, &t->result->git.checkouts, checkout);
    VECTOR_FOREACH (path, &checkout.index.gitlinks)
        if (add_gitlink(search, repository, *path) < 0)
            return -1;
    return 0;
}

/* Each linked worktree has a .git file, and many are kept inside the main one. */
static int add_worktrees(struct search *search, const struct repository *repository)
{
    struct translation *t = search->t;
    struct resolution list = search_find(search, repository->common, "worktrees");
    folder_entries entries = {0};
    struct error unlisted;
    if (!S_ISDIR(list.file.type) || map_get(&search->visited, list.path) ||
        t->host->list(t->host, t->arena, list.path, &entries, &unlisted) < 0)
        return 0;
    map_put(t->arena, &search->visited, list.path, search);
    const char *main_top = path_parent(t->arena, repository->common);
    if (map_nearest(&search->written, main_top) && visit_checkout(search, main_top) < 0)
        return -1;
    VECTOR_FOREACH (entry, &entries) {
        const char *folder = path_join(t->arena, list.path, entry->name);
        struct resolution file = search_find(search, folder, "gitdir");
        const char *pointer = NULL;
        if (read_pointer(search, &file, "", &pointer) < 0)
            return -1;
        const char *top =
            pointer ? search_find(search, folder, path_join(t->arena, pointer, "..")).path : NULL;
        bool is_written = top && map_nearest(&search->written, top);
        if (is_written && visit_checkout(search, top) < 0)
            return -1;
        /* `git worktree prune` would take a worktree that the job cannot see for gone. */
        if (!is_written && repository->takes_commits && !text_equal(folder, repository->folder)) {
            struct resolution record = search_find(search, folder, ".");
            search_protect_folder(search, repository, &record);
        }
    }
    return 0;
}

/* Lists the folders in which what a job leaves for git is disarmed when it ends. */
static int plan_disarming(struct search *search, const struct repository *repository)
{
    struct translation *t = search->t;
    struct git_access *git = &t->result->git;
    if (!t->mode.disarms_git && repository->takes_commits)
        return error_set(t->err,
                         "%s is granted for writing, and only `run` is there at the end to disarm "
                         "what git would run from it; use that, remove the grant, or grant %s for "
                         "writing too, to let the job run commands through git",
                         repository->common, repository->config);
    if (t->mode.disarms_git && repository->top)
        VECTOR_PUSH(t->arena, &git->folders, repository->top);
    if (repository->takes_commits) {
        git->may_commit = true;
        VECTOR_PUSH(t->arena, &git->folders, repository->common);
        VECTOR_PUSH(t->arena, &git->folders, repository->folder);
    }
    return 0;
}

static bool holds_named_grant(const struct search *search, const char *folder)
{
    return map_get(&search->above_grants, folder) && !map_get(&search->written, folder);
}

/* `at` is where the git folder is. */
static int visit_repository(struct search *search, struct repository *repository,
                            const struct resolution *at)
{
    struct translation *t = search->t;
    struct resolution pointer = search_find(search, at->path, "commondir");
    const char *elsewhere = NULL;
    if (read_pointer(search, &pointer, "", &elsewhere) < 0)
        return -1;
    struct resolution common = elsewhere ? search_find(search, at->path, elsewhere) : *at;
    repository->folder = at->path;
    repository->common = common.path;
    repository->config = search_find(search, common.path, "config").path;

    const struct resolution *folders[] = {&common, at};
    bool opened = false;
    for (size_t i = 0; i < (elsewhere ? 2U : 1U); i++) {
        const char *folder = folders[i]->path;
        if (map_get(&search->named, folder))
            map_put(t->arena, &search->opened, folder, search);
        if (map_nearest(&search->opened, folder))
            search_keep_links(search, folders[i]);
        else
            search_protect_folder(search, repository, folders[i]);
        opened |= map_nearest(&search->opened, folder) || holds_named_grant(search, folder);
    }
    if (elsewhere)
        search_protect_file(search, repository, &pointer);
    struct workdir *workdir = &t->result->workdir;
    if (opened && workdir->path && path_below(at->path, workdir->path))
        VECTOR_PUSH(t->arena, &workdir->git_indexes, path_join(t->arena, at->path, "index"));

    /* Whoever may write the config can have git run anything, so nothing is left to look for. */
    if (map_get(&search->named, repository->config)) {
        struct resolution hooks = search_find(search, common.path, "hooks");
        if (hooks.file.type && t->mode.has_namespaces)
            search_protect_folder(search, repository, &hooks);
        return 0;
    }
    repository->takes_commits = opened && t->mode.has_namespaces;
    if (plan_disarming(search, repository) < 0 || search_add_settings(search, repository) < 0 ||
        add_submodules(search, repository) < 0)
        return -1;
    return add_worktrees(search, repository);
}

static int visit_checkout(struct search *search, const char *top)
{
    struct translation *t = search->t;
    if (!search_type_in(search, top, ".git") || !map_add(t->arena, &search->visited, top))
        return 0;
    if (search->depth == SUBMODULE_DEPTH_LIMIT)
        return error_set(t->err, "%s lies in more than the limit of %d submodules", top,
                         SUBMODULE_DEPTH_LIMIT);

    struct repository repository = {.top = top};
    struct resolution dot_git = search_find(search, top, ".git");
    const char *pointer = NULL;
    if (read_pointer(search, &dot_git, "gitdir: ", &pointer) < 0)
        return -1;
    if (!pointer && !S_ISDIR(dot_git.file.type)) {
        search_protect_folder(search, &repository, &dot_git);
        return 0;
    }
    struct resolution folder = pointer ? search_find(search, top, pointer) : dot_git;
    search->depth++;
    int result = visit_repository(search, &repository, &folder);
    search->depth--;
    if (result < 0 || !pointer ||
        (map_get(&search->named, dot_git.path) && map_get(&search->named, repository.config)))
        return result;

    /* Whoever wrote the .git file chose its target, so a grant of it does not grant the target. */
    if (map_get(&search->named, dot_git.path) && !map_nearest(&search->opened, repository.common))
        return error_set(t->err,
                         "%s is only a file that leads to the repository; to let the job commit, "
                         "grant %s for writing",
                         dot_git.path, repository.common);
    map_put(t->arena, &search->named, dot_git.path, NULL);
    search_protect_file(search, &repository, &dot_git);
    return 0;
}

/* Outermost first, so that a submodule's git folder is known to lie in its superproject's. */
static int visit_upwards(struct search *search, struct map *passed, const char *folder)
{
    struct translation *t = search->t;
    if (!map_add(t->arena, passed, folder))
        return 0;
    if (!text_equal(folder, "/") &&
        visit_upwards(search, passed, path_parent(t->arena, folder)) < 0)
        return -1;
    return visit_checkout(search, folder);
}

static int visit_bare(struct search *search, const char *folder)
{
    if (!search_type_in(search, folder, "HEAD") || !search_type_in(search, folder, "objects") ||
        !search_type_in(search, folder, "refs") || map_nearest(&search->opened, folder) ||
        text_equal(path_name(folder), ".git"))
        return 0;
    struct resolution at = view_resolve(search->t->host_view, folder);
    return visit_repository(search, &(struct repository){0}, &at);
}

/* Returns the folders of the host that are granted for writing. */
static string_list index_grants(struct search *search)
{
    struct translation *t = search->t;
    string_list folders = {0};
    VECTOR_FOREACH (place, &t->view->places) {
        const struct content *is = &(*place)->is;
        bool named = place_is_written_by_name(*place);
        if (!is->source || !is->writable || is->image || (is->kind != PLACE_TREE && !named) ||
            is->kind == PLACE_OWN)
            continue;
        map_put(t->arena, named ? &search->named : &search->written, is->source, search);
        map_put(t->arena, &search->written, is->source, search);
        for (const char *above = is->source; !text_equal(above, "/");) {
            above = path_parent(t->arena, above);
            map_put(t->arena, &search->above_grants, above, search);
        }
        VECTOR_PUSH(t->arena, &folders,
                    S_ISDIR(is->type) ? is->source : path_parent(t->arena, is->source));
    }
    string_list_sort(&folders);
    return folders;
}

/* Leaves, of the folders to search, the outermost parts that the job can write. */
static void narrow_to_grants(struct search *search, const string_list *granted)
{
    struct translation *t = search->t;
    string_list folders = {0};
    VECTOR_FOREACH (folder, &t->result->git.folders) {
        if (map_nearest(&search->written, *folder)) {
            VECTOR_PUSH(t->arena, &folders, *folder);
            continue;
        }
        VECTOR_FOREACH (grant, granted)
            if (path_below(*grant, *folder) && map_get(&search->written, *grant))
                VECTOR_PUSH(t->arena, &folders, *grant);
    }
    struct map all = {0};
    string_list_sort(&folders);
    t->result->git.folders.count = 0;
    VECTOR_FOREACH (folder, &folders) {
        if (!map_nearest(&all, *folder))
            VECTOR_PUSH(t->arena, &t->result->git.folders, *folder);
        map_put(t->arena, &all, *folder, search);
    }
}

int restrictions_add_git(struct translation *t, restriction_list *restrictions)
{
    if (t->view == t->full_view)
        return 0;
    struct search search = {.t = t, .restrictions = restrictions};
    if (!t->mode.has_namespaces)
        search.index = source_index_of(t->view, t->mounts);
    string_list granted = index_grants(&search), starts = {0};
    search.start = t->start ? view_resolve(t->full_view, t->start).source : NULL;
    VECTOR_EXTEND(t->arena, &starts, &granted);
    /* The checkout that the job starts in counts too, even if it lies deep inside a grant. */
    if (search.start && map_nearest(&search.written, search.start))
        VECTOR_PUSH(t->arena, &starts, search.start);

    struct map passed = {0};
    VECTOR_FOREACH (folder, &starts)
        if (visit_upwards(&search, &passed, *folder) < 0)
            return -1;
    VECTOR_FOREACH (folder, &granted)
        if (map_get(&search.named, *folder) && visit_bare(&search, *folder) < 0)
            return -1;
    narrow_to_grants(&search, &granted);
    return 0;
}

void git_list_protected(struct translation *t)
{
    struct git_access *git = &t->result->git;
    if (!git->folders.count)
        return;
    VECTOR_FOREACH (place, &t->view->places) {
        const struct place *tree = place_enclosing(*place);
        if (!place_is_mount(*place) || (*place)->is.writable || !tree ||
            tree->is.kind != PLACE_TREE || !tree->is.writable)
            continue;
        VECTOR_PUSH(t->arena, &git->protected, place_source(t->arena, tree, (*place)->path));
    }
}
