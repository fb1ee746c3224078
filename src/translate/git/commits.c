/* What git needs in a job to commit as it would outside, and what stops it. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/git/search.h"

#define SETTINGS "/dev/.gitconfig"
#define IGNORED "/dev/.gitignore"

/* The files that a profile denies in a checkout, from its top. */
static string_list denied_in(struct translation *t, const char *top)
{
    string_list paths = {0};
    VECTOR_FOREACH (each, &t->view->places) {
        const struct place *mask = *each;
        if (mask->is.kind != PLACE_MASK || !mask->is.origin || !mask->parent)
            continue;
        const char *folder = view_resolve(t->full_view, mask->parent->path).source;
        if (folder && path_below(folder, top))
            VECTOR_PUSH(t->arena, &paths,
                        path_below(path_join(t->arena, folder, path_name(mask->path)), top));
    }
    string_list_sort(&paths);
    return paths;
}

/* Only a flag in the index makes git pass over a tracked file, and the index is the user's. */
static void note_tracked(struct translation *t, const struct git_checkout *checkout,
                         const string_list *denied)
{
    struct git_index index = {.in_detail = true};
    struct error unread;
    if (git_index_read(t->arena, checkout->folder, checkout->id_size, search_read_index_file, t,
                       &index, &unread) < 0)
        return;
    struct map by_path = {0};
    VECTOR_FOREACH (path, denied)
        map_put(t->arena, &by_path, *path, path);
    string_list tracked = {0};
    VECTOR_FOREACH (file, &index.files)
        if (map_get(&by_path, *file))
            VECTOR_PUSH(t->arena, &tracked, *file);
    if (!tracked.count)
        return;
    const char *more =
        tracked.count > 1 ? text_format(t->arena, " and %zu more", tracked.count - 1) : "";
    VECTOR_PUSH(
        t->arena, t->result->git.may_commit ? &t->result->notes : &t->result->notes_on_failure,
        text_format(
            t->arena,
            "git tracks the denied %s/%s%s, so in the job `git diff`, `stash`, `add -A` and "
            "`commit -a` stop there; to have git pass over such a file, run `git update-index "
            "--skip-worktree` on it",
            checkout->top, tracked.items[0], more));
}

/* `git add -A` would stop at an untracked one too. A newline can only be matched by a wildcard. */
static void ignore(struct arena *arena, struct buffer *rules, const char *path)
{
    buffer_add_text(arena, rules, "/");
    for (const char *at = path; *at; at++) {
        if (strchr("*?[\\ ", *at))
            buffer_add_text(arena, rules, "\\");
        buffer_add(arena, rules, *at == '\n' || *at == '\r' ? "?" : at, 1);
    }
    buffer_add_text(arena, rules, "\n");
}

/* The user's own config may hold tokens, so only the name and the address are taken from it. */
static void generate_settings(struct translation *t, const struct buffer *ignored)
{
    git_settings settings = {0};
    VECTOR_PUSH(t->arena, &settings,
                (struct git_setting){"include", "path", .value = "/etc/gitconfig"});
    if (t->git_user.name)
        VECTOR_PUSH(t->arena, &settings,
                    (struct git_setting){"user", "name", .value = t->git_user.name});
    if (t->git_user.email)
        VECTOR_PUSH(t->arena, &settings,
                    (struct git_setting){"user", "email", .value = t->git_user.email});
    if (ignored->length) {
        VECTOR_PUSH(t->arena, &settings,
                    (struct git_setting){"core", "excludesfile", .value = IGNORED});
        view_generate(t->view, IGNORED, ignored->data);
    }
    view_generate(t->view, SETTINGS, git_config_format(t->arena, &settings));
    VECTOR_PUSH(t->arena, &t->variables, "GIT_CONFIG_SYSTEM=" SETTINGS);
}

int translate_git_commits(struct translation *t)
{
    struct buffer ignored = {0};
    VECTOR_FOREACH (checkout, &t->result->git.checkouts) {
        string_list denied = checkout->top ? denied_in(t, checkout->top) : (string_list){0};
        if (denied.count)
            note_tracked(t, checkout, &denied);
        VECTOR_FOREACH (path, &denied)
            ignore(t->arena, &ignored, *path);
    }
    if (t->home && t->result->git.may_commit)
        generate_settings(t, &ignored);
    return 0;
}
