/* A repository's config files, and the hooks and programs that they name. */
#include "git/settings.h"

#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "oci/process.h"
#include "translate/git/search.h"

enum {
    INCLUDE_DEPTH_LIMIT = 10 /* git's own */
};

static int find_named_path(struct search *search, const char *base, const char *value,
                           struct resolution *at)
{
    struct translation *t = search->t;
    value = text_after(value, ":(optional)") ?: value;
    const char *in_prefix = text_after(value, "%(prefix)/");
    if (*value != '~') {
        *at = in_prefix ? search_find(search, "/usr", in_prefix) : search_find(search, base, value);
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

enum condition {
    HOLDS,
    UNKNOWN,
    FAILS,
};

/* Of the conditions in git-config(1), only those on the repository's place are worked out. */
static enum condition condition_of(const struct search *search, const struct repository *repository,
                                   const struct git_setting *include, const char *folder)
{
    struct translation *t = search->t;
    const char *text = include->subsection ?: "";
    const char *pattern = text_after(text, "gitdir:") ?: text_after(text, "gitdir/i:");
    if (!pattern || !*pattern)
        return include->subsection ? UNKNOWN : HOLDS;
    const char *start = text_after(pattern, "~/")   ? view_resolve(t->host_view, t->host->home).path
                        : text_after(pattern, "./") ? folder
                                                    : NULL;
    pattern = text_format(t->arena, "%s%s%s",
                          start
                              ?: *pattern == '/' ? ""
                                                 : "*/",
                          pattern + !!start, pattern[strlen(pattern) - 1] == '/' ? "*" : "");
    return fnmatch(pattern, repository->folder, text_after(text, "gitdir/i:") ? FNM_CASEFOLD : 0) ==
                   0
               ? HOLDS
               : FAILS;
}

/* In doubt, git in the job asks who the user is, and does not commit as someone else. */
static void note_user(struct translation *t, const struct git_setting *setting,
                      enum condition condition)
{
    const char *value = condition == HOLDS ? setting->value : NULL;
    if (condition != FAILS && git_setting_is(setting, "user", "name"))
        t->git_user.name = value;
    if (condition != FAILS && git_setting_is(setting, "user", "email"))
        t->git_user.email = value;
}

/* Each include counts, whatever its condition: the branch or the remote may change. */
static int add_config(struct search *search, struct repository *repository, const char *written,
                      unsigned depth, enum condition condition, struct map *seen)
{
    struct translation *t = search->t;
    struct resolution at = view_resolve(t->host_view, written);
    if (depth > INCLUDE_DEPTH_LIMIT || S_ISCHR(at.file.type) || !map_add(t->arena, seen, written))
        return 0;
    map_put(t->arena, &t->git_configs, at.path, search);
    search_protect_file(search, repository, &at);

    struct buffer text;
    git_settings settings = {0};
    if (search_read(search, &at, GIT_CONFIG_LIMIT, &text) < 0)
        return -1;
    if (git_config_parse(t->arena, &text, &settings, t->err) < 0) {
        error_context(t->err, "find git's hooks: %s", at.path);
        return error_advise(t->err, "mend it, as git stops there too");
    }
    const char *folder = view_resolve(t->host_view, path_parent(t->arena, written)).path;
    VECTOR_FOREACH (setting, &settings) {
        VECTOR_PUSH(t->arena, &repository->settings, *setting);
        if (repository->takes_commits && search->depth <= 1)
            note_user(t, setting, condition);
        if (!is_include(setting))
            continue;
        struct resolution included;
        if (find_named_path(search, folder, setting->value, &included) < 0)
            return -1;
        search_protect_file(search, repository, &included); /* with the links on the way */
        if (add_config(search, repository, included.path, depth + 1,
                       MAX(condition, condition_of(search, repository, setting, folder)), seen) < 0)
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
    if (search_type_in(search, repository->folder, "config.worktree"))
        VECTOR_PUSH(arena, &files, path_join(arena, repository->folder, "config.worktree"));
    return files;
}

/* A hook is often a link to a script in the checkout. */
static int add_hook(struct search *search, const struct repository *repository, const char *folder,
                    const struct folder_entry *entry)
{
    if (fnmatch("*.sample", entry->name, 0) == 0)
        return 0;
    struct resolution hook = search_find(search, folder, entry->name);
    if (S_ISLNK(entry->type) && !S_ISCHR(hook.file.type))
        search_protect_file(search, repository, &hook);
    if (hook.file.has_other_names && !S_ISLNK(entry->type) && map_nearest(&search->written, folder))
        return error_set(
            search->t->err,
            "the hook %s is a hard link, and the job could change it by its other name; "
            "make it a symbolic link or a copy",
            hook.path);
    return 0;
}

static int add_hooks(struct search *search, const struct repository *repository,
                     const struct resolution *at)
{
    struct translation *t = search->t;
    /* A grant of "." is not meant to open the hooks, even if the job starts in their folder. */
    if (search->start && text_equal(at->path, search->start))
        map_put(t->arena, &search->named, at->path, NULL);
    if (map_get(&search->named, at->path))
        VECTOR_PUSH(t->arena, &t->result->git.protected, at->path);
    if (S_ISCHR(at->file.type) || map_get(&search->named, at->path))
        return 0;

    /* The hooks that husky installs run the scripts in the folder above them. */
    const char *above = path_parent(t->arena, at->path);
    if (text_equal(path_name(at->path), "_") && text_equal(path_name(above), ".husky")) {
        struct resolution scripts = view_resolve(t->host_view, above);
        if (add_hooks(search, repository, &scripts) < 0)
            return -1;
    }
    search_protect_folder(search, repository, at);

    folder_entries entries = {0};
    struct error unlisted;
    if (!S_ISDIR(at->file.type) ||
        t->host->list(t->host, t->arena, at->path, &entries, &unlisted) < 0)
        return 0;
    VECTOR_FOREACH (entry, &entries)
        if (add_hook(search, repository, at->path, entry) < 0)
            return -1;
    return 0;
}

/* Splits a command as a shell would, but expands nothing. */
static string_list words_of(struct arena *arena, const char *command)
{
    string_list words = {0};
    struct buffer word = {0};
    char quote = '\0';
    for (const char *next = command + (*command == '!');; next++) {
        if (!*next || (!quote && strchr(" \t\n;|&<>()", *next))) {
            if (word.length)
                VECTOR_PUSH(arena, &words, word.data);
            word = (struct buffer){0};
        } else if (quote ? *next == quote : *next == '"' || *next == '\'') {
            quote = (char)(quote ? '\0' : *next);
        } else {
            next += *next == '\\' && next[1] && quote != '\'';
            buffer_add(arena, &word, next, 1);
        }
        if (!*next)
            return words;
    }
}

static bool is_relative(const char *path)
{
    return !strchr("/~%", *path);
}

/* The program, where it is named by a path, and each file that it is given, such as a script. */
static int add_command(struct search *search, const struct repository *repository, const char *base,
                       const char *command)
{
    string_list words = words_of(search->t->arena, command);
    VECTOR_FOREACH (word, &words) {
        bool is_program = word == words.items;
        bool is_path = strchr(*word, '/') && !strpbrk(*word, "$=");
        struct resolution at;
        if (!is_path && (is_program || **word == '~'))
            continue;
        if (find_named_path(search, base, *word, &at) < 0)
            return -1;
        if (!S_ISREG(at.file.type) && !(is_program && at.file.problem == ENOENT))
            continue;
        search->t->result->git.has_relative_commands |= is_relative(*word);
        search_protect_file(search, repository, &at);
    }
    return 0;
}

static int add_named_by(struct search *search, const struct repository *repository,
                        const struct git_setting *setting)
{
    const char *base = repository->top ?: repository->folder;
    if (!setting->value || !*setting->value)
        return 0;
    if (git_setting_effect(setting) == GIT_COMMAND)
        return add_command(search, repository, base, setting->value);
    if (!git_setting_is(setting, "core", "hookspath"))
        return 0;
    struct resolution at;
    search->t->result->git.has_relative_commands |= is_relative(setting->value);
    return find_named_path(search, base, setting->value, &at) < 0
               ? -1
               : add_hooks(search, repository, &at);
}

int search_add_settings(struct search *search, struct repository *repository)
{
    struct map seen = {0};
    string_list files = config_files(search, repository);
    VECTOR_FOREACH (file, &files)
        if (add_config(search, repository, *file, 0, HOLDS, &seen) < 0)
            return -1;
    struct resolution hooks = search_find(search, repository->common, "hooks");
    if (add_hooks(search, repository, &hooks) < 0)
        return -1;
    VECTOR_FOREACH (setting, &repository->settings)
        if (add_named_by(search, repository, setting) < 0)
            return -1;
    return 0;
}
