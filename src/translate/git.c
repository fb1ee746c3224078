#include "translate/git.h"

#include <sys/stat.h>

#include "base/path.h"
#include "git/index.h"
#include "git/settings.h"
#include "oci/process.h"
#include "translate/sightings.h"

#define DECIDES "decides what git runs later"
#define NAME_THE_CONFIG "to let the job run commands through git, add -w %s -w %s"

enum {
    POINTER_LIMIT = 64 * 1024, /* of a file that holds one path */
    INCLUDE_DEPTH_LIMIT = 10,  /* git's own */
    SUBMODULE_DEPTH_LIMIT = 64,
};

struct search {
    struct translation *t;
    barrier_list *barriers;
    struct map written;      /* the sources of the job's writable trees */
    struct map named;        /* the sources that a write grant names */
    struct map above_grants; /* the folders that hold one of `written` or `named` */
    struct map opened;       /* the git folders that the job may write, by name */
    struct map visited;
    unsigned depth;
    struct sightings sightings; /* only where there is nothing but Landlock */
};

/* All paths are the host's, without links. */
struct repository {
    const char *top;    /* of its checkout; NULL if it is bare */
    const char *folder; /* $GIT_DIR */
    const char *common; /* the same, unless this is a linked worktree */
    const char *config;
    git_settings settings;
};

static struct resolution find(const struct search *search, const char *base, const char *path)
{
    return view_resolve(search->t->host_view, path_absolute(search->t->arena, base, path));
}

static mode_t type_in(const struct search *search, const char *folder, const char *name)
{
    struct host *host = search->t->host;
    return host->examine(host, path_join(search->t->arena, folder, name))->type;
}

/* Inside another job, that one's mounts hold what Landlock could not. */
static bool is_read_only_already(const struct search *search, const char *path)
{
    const struct mount_info *mount =
        search->sightings.mounts ? sightings_host_mount(&search->sightings, path) : NULL;
    return mount && text_after(mount->options, "ro");
}

static void protect(struct search *search, const struct repository *repository,
                    const struct resolution *at, struct barrier barrier)
{
    if (map_get(&search->named, at->path) || is_read_only_already(search, at->path))
        return;
    barrier.spares_image = barrier.spares_inner_grants = true;
    barrier.reason = DECIDES;
    if (search->t->request->landlock_only && repository->config)
        barrier.advice =
            text_format(search->t->arena, NAME_THE_CONFIG, repository->common, repository->config);
    barriers_add(search->t, search->barriers, at, barrier);
}

static void freeze_folder(struct search *search, const struct repository *repository,
                          const struct resolution *at)
{
    protect(search, repository, at, (struct barrier){.kind = BARRIER_FREEZE});
}

static void freeze_file(struct search *search, const struct repository *repository,
                        const struct resolution *at)
{
    protect(search, repository, at, (struct barrier){.kind = BARRIER_FREEZE, .is_file = true});
}

/* What the account cannot read, its git cannot either, so that counts as empty. */
static int read_file(struct search *search, const struct resolution *at, size_t limit,
                     struct buffer *content)
{
    struct translation *t = search->t;
    *content = (struct buffer){0};
    if (!S_ISREG(at->file.type) || t->host->read(t->host, at->path, limit, content, t->err) == 0)
        return 0;
    return t->err->code == EACCES || t->err->code == ENOENT ? 0 : -1;
}

/* Sets `*target` to the path that follows `prefix` in the file, or to NULL. */
static int read_pointer(struct search *search, const struct resolution *at, const char *prefix,
                        const char **target)
{
    struct buffer text;
    if (read_file(search, at, POINTER_LIMIT, &text) < 0)
        return -1;
    *target = git_pointer_target(&text, prefix);
    return 0;
}

static int find_named_path(struct search *search, const char *base, const char *value,
                           struct resolution *at)
{
    struct translation *t = search->t;
    value = text_after(value, ":(optional)") ?: value;
    const char *in_prefix = text_after(value, "%(prefix)/");
    if (*value != '~') {
        *at = in_prefix ? find(search, "/usr", in_prefix) : find(search, base, value);
        return 0;
    }
    const char *rest = text_after(value + 1, t->host->user) ?: value + 1;
    if (*rest && *rest != '/')
        return error_set(t->err,
                         "git's settings name %s, in another account's home, so it cannot be "
                         "protected; write that path in full",
                         value);
    *at = view_resolve(t->host_view, path_join(t->arena, t->host->home, rest));
    return 0;
}

static bool is_include(const struct git_setting *setting)
{
    return setting->value && (git_setting_is(setting, "include", "path") ||
                              git_setting_is(setting, "includeif", "path"));
}

/* Each include counts, whatever its condition: the branch or the remote may change. */
static int add_config(struct search *search, struct repository *repository, const char *written,
                      unsigned depth, struct map *seen)
{
    struct translation *t = search->t;
    struct resolution at = view_resolve(t->host_view, written);
    if (depth > INCLUDE_DEPTH_LIMIT || map_get(seen, written) || S_ISCHR(at.file.type))
        return 0;
    map_put(t->arena, seen, written, search);
    map_put(t->arena, &t->git_configs, at.path, search);
    freeze_file(search, repository, &at);

    struct buffer text;
    git_settings settings = {0};
    if (read_file(search, &at, GIT_CONFIG_LIMIT, &text) < 0)
        return -1;
    if (git_config_parse(t->arena, &text, &settings, t->err) < 0) {
        error_context(t->err, "find git's hooks: %s", at.path);
        return error_advise(t->err, "mend it, as git stops there too");
    }
    const char *folder = view_resolve(t->host_view, path_parent(t->arena, written)).path;
    VECTOR_FOREACH (setting, &settings) {
        VECTOR_PUSH(t->arena, &repository->settings, *setting);
        if (!is_include(setting))
            continue;
        struct resolution included;
        if (find_named_path(search, folder, setting->value, &included) < 0)
            return -1;
        freeze_file(search, repository, &included); /* with the links on the way */
        if (add_config(search, repository, included.path, depth + 1, seen) < 0)
            return -1;
    }
    return 0;
}

/* The next git may have another environment, so the usual places count as well. */
static string_list config_files(const struct search *search, const struct repository *repository)
{
    struct arena *arena = search->t->arena;
    const struct host *host = search->t->host;
    string_list files = {0};
    VECTOR_PUSH(arena, &files, "/etc/gitconfig");
    VECTOR_PUSH(arena, &files, path_join(arena, host->home, ".gitconfig"));
    VECTOR_PUSH(arena, &files, path_join(arena, host->home, ".config/git/config"));
    static const struct {
        const char *variable, *rest;
    } moved[] = {
        {"XDG_CONFIG_HOME", "git/config"}, {"GIT_CONFIG_SYSTEM", ""}, {"GIT_CONFIG_GLOBAL", ""}};
    for (size_t i = 0; i < ARRAY_LENGTH(moved); i++) {
        const char *path = environment_get(&host->environment, moved[i].variable);
        if (path && *path == '/')
            VECTOR_PUSH(arena, &files, path_join(arena, path, moved[i].rest));
    }
    VECTOR_PUSH(arena, &files, path_join(arena, repository->common, "config"));
    if (type_in(search, repository->folder, "config.worktree"))
        VECTOR_PUSH(arena, &files, path_join(arena, repository->folder, "config.worktree"));
    return files;
}

/* A hook is often a link to a script in the checkout. */
static void add_hooks(struct search *search, const struct repository *repository,
                      const struct resolution *at)
{
    struct translation *t = search->t;
    if (map_get(&search->named, at->path) && !map_get(&search->visited, at->path))
        VECTOR_PUSH(t->arena, &t->result->git.protected, at->path);
    if (S_ISCHR(at->file.type) || map_get(&search->named, at->path))
        return;
    /* The hooks that husky installs run the scripts in the folder above them. */
    const char *above = path_parent(t->arena, at->path);
    if (text_equal(path_name(at->path), "_") && text_equal(path_name(above), ".husky")) {
        struct resolution scripts = view_resolve(t->host_view, above);
        add_hooks(search, repository, &scripts);
    }
    freeze_folder(search, repository, at);

    folder_entries entries = {0};
    struct error unlisted;
    if (!S_ISDIR(at->file.type) || t->host->list(t->host, at->path, &entries, &unlisted) < 0)
        return;
    VECTOR_FOREACH (entry, &entries) {
        if (!S_ISLNK(entry->type))
            continue;
        struct resolution script = find(search, at->path, entry->name);
        if (!S_ISCHR(script.file.type))
            freeze_file(search, repository, &script);
    }
}

/* The folder of hooks, or the program, that a setting names. An alias runs only when asked for. */
static int add_named_by(struct search *search, const struct repository *repository,
                        const struct git_setting *setting)
{
    if (!setting->value || !git_setting_is_dangerous(setting) || is_include(setting) ||
        text_equal(setting->section, "alias"))
        return 0;
    const char *base = repository->top ?: repository->folder;
    const char *command = setting->value + strspn(setting->value, "!\"'");
    const char *program = text_copy(search->t->arena, command, strcspn(command, " \t\"'"));
    bool names_hooks = git_setting_is(setting, "core", "hookspath");
    struct resolution at;
    if (!names_hooks && !strchr(program, '/'))
        return 0;
    if (find_named_path(search, base, names_hooks ? setting->value : program, &at) < 0)
        return -1;
    if (names_hooks)
        add_hooks(search, repository, &at);
    else if (S_ISREG(at.file.type) || git_setting_is(setting, "core", "fsmonitor"))
        freeze_file(search, repository, &at);
    return 0;
}

static int add_settings(struct search *search, struct repository *repository)
{
    struct map seen = {0};
    string_list files = config_files(search, repository);
    VECTOR_FOREACH (file, &files)
        if (add_config(search, repository, *file, 0, &seen) < 0)
            return -1;
    struct resolution hooks = find(search, repository->common, "hooks");
    add_hooks(search, repository, &hooks);
    VECTOR_FOREACH (setting, &repository->settings)
        if (add_named_by(search, repository, setting) < 0)
            return -1;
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
    struct resolution at = find(search, repository->top, path);
    if (!meets_write_grant(search, at.path) && !at.waypoints.count)
        return 0;
    if (S_ISDIR(at.file.type) && !at.waypoints.count && type_in(search, at.path, ".git"))
        return visit_checkout(search, at.path);

    folder_entries entries = {0};
    struct error unlisted;
    bool in_use = S_ISDIR(at.file.type) &&
                  (map_get(&search->named, at.path) ||
                   (t->host->list(t->host, at.path, &entries, &unlisted) == 0 && entries.count));
    if (!in_use) {
        freeze_folder(search, repository, &at);
        return 0;
    }
    struct resolution pointer = find(search, repository->top, path_join(t->arena, path, ".git"));
    protect(search, repository, &pointer, (struct barrier){.kind = BARRIER_DENY});
    return 0;
}

struct index_source {
    struct search *search;
    const char *folder;
};

static int read_beside_index(void *context, const char *name, size_t limit, struct buffer *content,
                             struct error *err)
{
    const struct index_source *source = context;
    struct host *host = source->search->t->host;
    int result =
        host->read(host, find(source->search, source->folder, name).path, limit, content, err);
    if (result < 0 && err->code == EACCES)
        err->code = ENOENT;
    return result;
}

static int add_submodules(struct search *search, const struct repository *repository)
{
    struct translation *t = search->t;
    struct git_checkout checkout = {.top = repository->top,
                                    .folder = repository->folder,
                                    .id_size = git_id_size(&repository->settings)};
    if (checkout.top && git_index_gitlinks(t->arena, checkout.id_size, read_beside_index,
                                           &(struct index_source){search, checkout.folder},
                                           &checkout.gitlinks, t->err) < 0) {
        error_context(t->err, "find the submodules of %s", checkout.top);
        return error_advise(t->err, "remove %s/index, and have `git reset` write it again",
                            checkout.folder);
    }
    VECTOR_PUSH(t->arena, &t->result->git.checkouts, checkout);
    VECTOR_FOREACH (path, &checkout.gitlinks)
        if (add_gitlink(search, repository, *path) < 0)
            return -1;
    return 0;
}

/* Each linked worktree has a .git file, and many are kept inside the main one. */
static int add_worktrees(struct search *search, const struct repository *repository)
{
    struct translation *t = search->t;
    struct resolution list = find(search, repository->common, "worktrees");
    folder_entries entries = {0};
    struct error unlisted;
    if (!S_ISDIR(list.file.type) || map_get(&search->visited, list.path) ||
        t->host->list(t->host, list.path, &entries, &unlisted) < 0)
        return 0;
    map_put(t->arena, &search->visited, list.path, search);
    VECTOR_FOREACH (entry, &entries) {
        const char *folder = path_join(t->arena, list.path, entry->name);
        struct resolution file = find(search, folder, "gitdir");
        const char *pointer = NULL;
        if (read_pointer(search, &file, "", &pointer) < 0)
            return -1;
        const char *top =
            pointer ? find(search, folder, path_join(t->arena, pointer, "..")).path : NULL;
        if (top && map_nearest(&search->written, top) && visit_checkout(search, top) < 0)
            return -1;
    }
    return 0;
}

/* Whatever else a job leaves in a git folder that it may write is disarmed when it ends. */
static int allow_commits(struct search *search, const struct repository *repository)
{
    struct translation *t = search->t;
    if (!t->is_job || t->request->target != TARGET_OWN)
        return error_set(t->err,
                         "%s is granted for writing, and only `run` is there at the end to disarm "
                         "what git would run from it; use that, remove the grant, or grant %s for "
                         "writing too, to let the job run commands through git",
                         repository->common, repository->config);
    VECTOR_PUSH(t->arena, &t->result->git.folders, repository->common);
    VECTOR_PUSH(t->arena, &t->result->git.folders, repository->folder);
    if (repository->top)
        VECTOR_PUSH(t->arena, &t->result->git.folders, repository->top);
    return 0;
}

static bool holds_named_grant(const struct search *search, const char *folder)
{
    return map_get(&search->above_grants, folder) && !map_get(&search->written, folder);
}

/* `at` is where the git folder is. `by_name` says that a write grant names its .git file. */
static int visit_repository(struct search *search, struct repository *repository,
                            const struct resolution *at, bool by_name)
{
    struct translation *t = search->t;
    struct resolution pointer = find(search, at->path, "commondir");
    const char *elsewhere = NULL;
    if (read_pointer(search, &pointer, "", &elsewhere) < 0)
        return -1;
    struct resolution common = elsewhere ? find(search, at->path, elsewhere) : *at;
    repository->folder = at->path;
    repository->common = common.path;
    repository->config = find(search, common.path, "config").path;

    const struct resolution *folders[] = {&common, at};
    bool opened = false;
    for (size_t i = 0; i < (elsewhere ? 2U : 1U); i++) {
        const char *folder = folders[i]->path;
        if (by_name || map_get(&search->named, folder))
            map_put(t->arena, &search->opened, folder, search);
        if (map_nearest(&search->opened, folder))
            barriers_add_links(
                t, search->barriers, folders[i],
                (struct barrier){.kind = BARRIER_PIN, .spares_image = true, .reason = DECIDES});
        else
            freeze_folder(search, repository, folders[i]);
        opened |= map_nearest(&search->opened, folder) || holds_named_grant(search, folder);
    }
    if (elsewhere)
        freeze_file(search, repository, &pointer);

    /* Whoever may write the config can have git run anything, so nothing is left to look for. */
    if (map_get(&search->named, repository->config)) {
        struct resolution hooks = find(search, common.path, "hooks");
        if (hooks.file.type && !t->request->landlock_only)
            freeze_folder(search, repository, &hooks);
        return 0;
    }
    if ((opened && !t->request->landlock_only && allow_commits(search, repository) < 0) ||
        add_settings(search, repository) < 0 || add_submodules(search, repository) < 0)
        return -1;
    return add_worktrees(search, repository);
}

static int visit_checkout(struct search *search, const char *top)
{
    struct translation *t = search->t;
    if (map_get(&search->visited, top) || !type_in(search, top, ".git"))
        return 0;
    map_put(t->arena, &search->visited, top, search);
    if (search->depth == SUBMODULE_DEPTH_LIMIT)
        return error_set(t->err, "%s lies in more than the limit of %d submodules", top,
                         SUBMODULE_DEPTH_LIMIT);

    struct repository repository = {.top = top};
    struct resolution dot_git = find(search, top, ".git");
    const char *pointer = NULL;
    if (read_pointer(search, &dot_git, "gitdir: ", &pointer) < 0)
        return -1;
    if (!pointer && !S_ISDIR(dot_git.file.type)) {
        freeze_folder(search, &repository, &dot_git);
        return 0;
    }
    struct resolution folder = pointer ? find(search, top, pointer) : dot_git;
    bool by_name = pointer && map_get(&search->named, dot_git.path);
    search->depth++;
    int result = visit_repository(search, &repository, &folder, by_name);
    search->depth--;
    if (pointer && !(by_name && map_get(&search->named, repository.config ?: ""))) {
        map_put(t->arena, &search->named, dot_git.path, NULL);
        freeze_file(search, &repository, &dot_git);
    }
    return result;
}

/* Outermost first, so that a submodule's git folder is known to lie in its superproject's. */
static int visit_upwards(struct search *search, struct map *passed, const char *folder)
{
    struct translation *t = search->t;
    if (map_get(passed, folder))
        return 0;
    map_put(t->arena, passed, folder, search);
    if (!text_equal(folder, "/") &&
        visit_upwards(search, passed, path_parent(t->arena, folder)) < 0)
        return -1;
    return visit_checkout(search, folder);
}

static int visit_bare(struct search *search, const char *folder)
{
    if (!type_in(search, folder, "HEAD") || !type_in(search, folder, "objects") ||
        !type_in(search, folder, "refs") || map_nearest(&search->opened, folder) ||
        text_equal(path_name(folder), ".git"))
        return 0;
    struct resolution at = view_resolve(search->t->host_view, folder);
    return visit_repository(search, &(struct repository){0}, &at, true);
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

/* Of the folders of the repositories that the job may commit to, the parts that it can write. */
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

int barriers_add_git(struct translation *t, barrier_list *barriers)
{
    if (t->view == t->world)
        return 0;
    struct search search = {.t = t, .barriers = barriers};
    if (t->request->landlock_only && sightings_begin(&search.sightings, t->view, t->err) < 0)
        return -1;
    string_list granted = index_grants(&search), starts = {0};
    const char *start = t->start ? view_resolve(t->world, t->start).source : NULL;
    VECTOR_FOREACH (folder, &granted)
        VECTOR_PUSH(t->arena, &starts, *folder);
    /* The checkout that the job starts in counts too, though a grant be wider. */
    if (start && map_nearest(&search.written, start))
        VECTOR_PUSH(t->arena, &starts, start);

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
