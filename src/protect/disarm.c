#include "protect/disarm.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "git/settings.h"
#include "protect/git_files.h"

enum {
    TEXT_LIMIT = 256 * 1024 /* of a file that is compared by its content */
};

struct disarmer {
    struct arena *arena;
    struct git_tree tree;
    int64_t since;
    struct map before;  /* the version of each file, by its path, where the job may commit */
    struct map added;   /* the folders that the job added to an index as submodules */
    struct map checked; /* the git folders in which all is the job's, and so gets checked */
    string_list *done;
    struct error failure; /* the first */
};

static int read_text(const void *context, struct arena *arena, const char *path, size_t limit,
                     struct buffer *text, struct error *err)
{
    const struct disarmer *disarmer = context;
    *text = (struct buffer){0};
    AUTO_CLOSE int folder = git_tree_folder(&disarmer->tree, path_parent(arena, path));
    if (folder < 0)
        return error_errno(err, "open the folder of %s", path);
    return file_read_regular(arena, folder, path_name(path), limit, text, err);
}

/* Text that changes when the file does: its execute bit and content, or inode, size and ctime. */
static const char *version_of(const struct disarmer *disarmer, const struct git_file *file)
{
    struct buffer text;
    struct error unread;
    if (file->role != ROLE_INDEX &&
        read_text(disarmer, disarmer->arena, file->path, TEXT_LIMIT, &text, &unread) == 0 &&
        strlen(text.data) == text.length)
        return text_format(disarmer->arena, "#%s\n%s", file->status.st_mode & 0111 ? "x" : "",
                           text.data);
    return text_format(disarmer->arena, "#%jx %jd %" PRId64, (uintmax_t)file->status.st_ino,
                       (intmax_t)file->status.st_size, nanoseconds_of(file->status.st_ctim));
}

struct disarmer *disarmer_begin(struct arena *arena, const struct git_access *access, int root,
                                int64_t since)
{
    struct disarmer *disarmer = ARENA_NEW(arena, struct disarmer);
    *disarmer = (struct disarmer){arena, git_tree_open(arena, access, root), .since = since};
    git_file_list files = {0};
    struct error told_afterwards;
    if (access->may_commit)
        git_tree_search(&disarmer->tree, &files, &told_afterwards);
    VECTOR_FOREACH (file, &files)
        map_put(arena, &disarmer->before, file->path, (void *)version_of(disarmer, file));
    return disarmer;
}

/* Renames `path` to NAME.disarmed, and writes `replacement`, if any, there with the old mode. */
static void set_aside(struct disarmer *disarmer, const char *path, const char *what,
                      const char *replacement)
{
    struct arena *arena = disarmer->arena;
    AUTO_CLOSE int folder = git_tree_folder(&disarmer->tree, path_parent(arena, path));
    const char *name = path_name(path);
    const char *new_name = text_format(arena, "%.200s" DISARMED_SUFFIX, name);
    for (unsigned n = 2; faccessat(folder, new_name, F_OK, AT_SYMLINK_NOFOLLOW) == 0; n++)
        new_name = text_format(arena, "%.200s" DISARMED_SUFFIX "-%u", name, n);

    struct error err = {0};
    struct stat old;
    if (folder < 0 || fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) < 0 ||
        renameat(folder, name, folder, new_name) < 0) {
        if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
            error_errno(&err, "rename %s", path);
    } else if (!replacement || file_replace(folder, name, old.st_mode & 0666, replacement,
                                            strlen(replacement), &err) == 0) {
        VECTOR_PUSH(arena, disarmer->done,
                    text_format(arena, "disarmed %s, %s; it is kept as %s", path, what, new_name));
    }
    if (!*disarmer->failure.message)
        disarmer->failure = err;
}

/* Where `target` leads from `folder`, if no link is on the way; or NULL. */
static const char *follow(const struct disarmer *disarmer, const char *folder, const char *target)
{
    struct arena *arena = disarmer->arena;
    const char *path = *target == '/' ? "/" : folder;
    string_list names = text_split(arena, target, '/');
    VECTOR_FOREACH (name, &names) {
        path = text_equal(*name, "..") ? path_parent(arena, path) : path_join(arena, path, *name);
        AUTO_CLOSE int passed = git_tree_folder(&disarmer->tree, path);
        if (passed < 0)
            return NULL;
    }
    return path;
}

/* The folder that a .git or commondir file names, or NULL. Sets `*names_one` if it names any. */
static const char *follow_file(const struct disarmer *disarmer, const char *path,
                               const char *prefix, bool *names_one)
{
    struct buffer text;
    struct error unread;
    bool is_read = read_text(disarmer, disarmer->arena, path, TEXT_LIMIT, &text, &unread) == 0;
    const char *target = is_read ? git_pointer_target(&text, prefix) : NULL;
    *names_one = !is_read || target;
    return target ? follow(disarmer, path_parent(disarmer->arena, path), target) : NULL;
}

static int read_config(const struct disarmer *disarmer, const char *path, git_settings *settings)
{
    struct buffer text;
    struct error err;
    if (read_text(disarmer, disarmer->arena, path, GIT_CONFIG_LIMIT, &text, &err) < 0)
        return -1;
    return git_config_parse(disarmer->arena, &text, settings, &err);
}

/* A submodule's config leads back to its checkout. */
static bool is_own_worktree(const struct disarmer *disarmer, const struct git_file *config,
                            const struct git_setting *setting)
{
    if (!git_setting_is(setting, "core", "worktree") || !setting->value)
        return false;
    const char *top = follow(disarmer, config->git_folder, setting->value);
    return top && map_nearest(&disarmer->tree.tops, top);
}

/* The user's earlier settings stay, unless they run a command in a submodule that the job added. */
static void check_config(struct disarmer *disarmer, const struct git_file *file, bool is_jobs)
{
    struct arena *arena = disarmer->arena;
    struct buffer earlier = {.data = map_get(&disarmer->before, file->path)};
    git_settings settings = {0}, old = {0}, kept = {0};
    struct map users = {0};
    struct error err;
    earlier.length = earlier.data ? strlen(earlier.data) : 0;
    if (git_config_parse(arena, &earlier, &old, &err) == 0)
        VECTOR_FOREACH (setting, &old)
            map_put(arena, &users, git_setting_line(arena, setting), setting);

    bool invalid = read_config(disarmer, file->path, &settings) < 0;
    const char *what = invalid && is_jobs ? "which is no valid config" : NULL;
    VECTOR_FOREACH (setting, &settings) {
        bool is_users =
            (!is_jobs || map_get(&users, git_setting_line(arena, setting))) &&
            !(map_nearest(&disarmer->added, file->path) && git_setting_is_dangerous(setting) &&
              !text_equal(setting->section, "alias"));
        if (is_users || git_setting_effect(setting) == GIT_HARMLESS ||
            is_own_worktree(disarmer, file, setting))
            VECTOR_PUSH(arena, &kept, *setting);
        else if (!what)
            what = text_format(arena, "which set %.100s", git_setting_key(arena, setting));
    }
    if (what)
        set_aside(disarmer, file->path, what, git_config_format(arena, &kept));
}

/* Notes the submodules that are new since `checkout` was read, and disarms an invalid index. */
static void check_index(struct disarmer *disarmer, const struct git_checkout *checkout)
{
    AUTO_ARENA struct arena arena = {0};
    struct git_index index = {0};
    struct error err = {0};
    if (git_index_read(&arena, checkout->folder, checkout->id_size, read_text, disarmer, &index,
                       &err) < 0) {
        if (err.code != EACCES)
            set_aside(disarmer, path_join(&arena, checkout->folder, "index"),
                      "which is no valid index", NULL);
        return;
    }
    struct map known = {0};
    VECTOR_FOREACH (path, &checkout->index.gitlinks)
        map_put(&arena, &known, *path, path);
    VECTOR_FOREACH (path, &index.gitlinks)
        if (checkout->top && !map_get(&known, *path))
            map_add(disarmer->arena, &disarmer->added, path_join(&arena, checkout->top, *path));
}

static void check_other_index(struct disarmer *disarmer, const char *folder)
{
    git_settings settings = {0};
    bool is_worktree = text_equal(path_name(path_parent(disarmer->arena, folder)), "worktrees");
    const char *common =
        is_worktree ? path_parent(disarmer->arena, path_parent(disarmer->arena, folder)) : folder;
    read_config(disarmer, path_join(disarmer->arena, common, "config"), &settings);
    if (!map_get(&disarmer->tree.checkouts, folder))
        check_index(disarmer,
                    &(struct git_checkout){.folder = folder, .id_size = git_id_size(&settings)});
}

/* A step can be a command, and a strategy with a slash in its name is a program in the checkout. */
static void check_unfinished(struct disarmer *disarmer, const struct git_file *file)
{
    struct buffer text;
    struct error err;
    bool runs = read_text(disarmer, disarmer->arena, file->path, TEXT_LIMIT, &text, &err) < 0 ||
                strlen(text.data) != text.length ||
                (file->role == ROLE_STRATEGY && strchr(text.data, '/'));
    for (char *line;
         !runs && file->role == ROLE_REBASE_STEPS && (line = strsep(&text.data, "\n"));) {
        line += strspn(line, " \t\r");
        runs = *line == 'x' || text_after(line, "exec");
    }
    if (runs)
        set_aside(disarmer, file->path, "by which an unfinished rebase would run a command", NULL);
}

/* Disarms a commondir file, unless it is in COMMON/worktrees/NAME and points to COMMON. */
static void check_commondir(struct disarmer *disarmer, const struct git_file *file)
{
    bool names_one = false;
    const char *common = follow_file(disarmer, file->path, "", &names_one);
    const char *list = path_parent(disarmer->arena, file->git_folder);
    if (!common || !text_equal(list, path_join(disarmer->arena, common, "worktrees")))
        set_aside(disarmer, file->path, "which leads git to another repository", NULL);
}

/*
 * It may lead to a repository that the job made, which is checked here, or to one that is kept in
 * the checkout's own: a worktree or a submodule.
 */
static void check_pointer(struct disarmer *disarmer, const struct git_file *file)
{
    const struct git_tree *tree = &disarmer->tree;
    bool names_one = false;
    const char *target = follow_file(disarmer, file->path, "gitdir: ", &names_one);
    const struct git_checkout *around = target ? map_nearest(&tree->checkouts, target) : NULL;
    bool is_safe = around ? !text_equal(around->folder, target) &&
                                (!tree->access->has_relative_commands || !tree->access->may_commit)
                          : target && map_get(&disarmer->checked, target);
    if (names_one && !is_safe)
        set_aside(disarmer, file->path, "which leads git to another repository", NULL);
}

/* git's settings name `path`, which was absent at the start. Disarms it, or a link on the way. */
static void check_missing(struct disarmer *disarmer, const char *path)
{
    const char *what = "which git's settings name";
    for (const char *step = path; map_nearest(&disarmer->tree.tops, step);
         step = path_parent(disarmer->arena, step)) {
        AUTO_CLOSE int folder =
            git_tree_folder(&disarmer->tree, path_parent(disarmer->arena, step));
        struct stat status;
        if (fstatat(folder, path_name(step), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (step == path || S_ISLNK(status.st_mode)))
            set_aside(disarmer, step, what, NULL);
        if (map_get(&disarmer->tree.tops, step))
            break;
    }
}

static void check_file(struct disarmer *disarmer, const struct git_file *file)
{
    /* `git status` runs this hook, and reads the config, in each submodule. */
    bool is_added =
        map_nearest(&disarmer->added, file->path) &&
        (file->role == ROLE_CONFIG || text_equal(path_name(file->path), "post-index-change"));
    switch (file->is_jobs || is_added ? file->role : NO_ROLE) {
    case ROLE_HOOK:
        set_aside(disarmer, file->path, "a hook", NULL);
        break;
    case ROLE_LINK:
        set_aside(disarmer, file->path, "a link that git would follow", NULL);
        break;
    case ROLE_COMMONDIR:
        check_commondir(disarmer, file);
        break;
    case ROLE_CONFIG:
        check_config(disarmer, file, file->is_jobs);
        break;
    case ROLE_INDEX:
        check_other_index(disarmer, file->git_folder);
        break;
    case ROLE_REBASE_STEPS:
    case ROLE_STRATEGY:
        check_unfinished(disarmer, file);
        break;
    case ROLE_POINTER:
        check_pointer(disarmer, file);
        break;
    case NO_ROLE:
        break;
    }
}

static int find_files(struct disarmer *disarmer, git_file_list *files, struct error *err)
{
    const struct git_access *access = disarmer->tree.access;
    if (!access->may_commit)
        return git_tree_search_changed(&disarmer->tree, disarmer->since, files, err);

    VECTOR_FOREACH (checkout, &access->checkouts)
        check_index(disarmer, checkout);
    int result = git_tree_search(&disarmer->tree, files, err);
    VECTOR_FOREACH (file, files) {
        const char *version = map_get(&disarmer->before, file->path);
        file->is_jobs = !version || !text_equal(version, version_of(disarmer, file));
    }
    return result;
}

int disarmer_finish(struct disarmer *disarmer, string_list *done, struct error *err)
{
    disarmer->done = done;
    VECTOR_FOREACH (path, &disarmer->tree.access->missing)
        check_missing(disarmer, *path);
    git_file_list files = {0};
    struct error unlisted;
    if (find_files(disarmer, &files, &unlisted) < 0)
        disarmer->failure = unlisted;

    for (int users = 0; users <= 1; users++)
        VECTOR_FOREACH (file, &files)
            if (file->git_folder && file->is_jobs != users)
                map_put(disarmer->arena, &disarmer->checked, file->git_folder, users ? NULL : file);
    VECTOR_FOREACH (file, &files)
        check_file(disarmer, file);

    if (!*disarmer->failure.message)
        return 0;
    *err = disarmer->failure;
    error_context(err, "disarm what the job left for git");
    return error_advise(err, "look there before you run git in this checkout");
}
