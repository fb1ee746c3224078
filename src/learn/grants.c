#include "learn/grants.h"

#include "base/path.h"
#include "learn/secrets.h"

static struct resolution resolve_given(const struct grant_set *set, const char *path)
{
    const char *start = set->tree->directory ?: "/";
    return path_resolve_live(set->arena, getpid(), path_absolute(set->arena, start, path));
}

static void take_grant(struct grant_set *set, const struct profile_text *path, bool writable)
{
    struct resolution at = resolve_given(set, path->value);
    grant_set_mark_links(set, &at);
    if (writable || !map_get(&set->granted, at.path))
        map_put(set->arena, &set->granted, at.path,
                grant_set_add(set,
                              (struct needed_grant){at.path, .writable = writable, .given = true}));
}

static void take_given(struct grant_set *set, const struct profile *given)
{
    VECTOR_FOREACH (path, &given->filesystem.read)
        take_grant(set, path, false);
    VECTOR_FOREACH (path, &given->filesystem.write)
        take_grant(set, path, true);
    VECTOR_FOREACH (mount, &given->filesystem.mount)
        take_grant(set, &mount->inside, mount->writable);
    if (given->config.workdir.value)
        take_grant(set, &given->config.workdir, true);
    VECTOR_FOREACH (path, &given->filesystem.deny)
        map_put(set->arena, &set->denied, resolve_given(set, path->value).path,
                "filesystem.deny denies it");
}

/* Denies files such as .env, unless the given profile decides on them or the command wrote them. */
static void deny_project_secrets(struct grant_set *set)
{
    if (!host_tree_has_checkout(set->tree))
        return;
    string_list secrets = secrets_of_project(set->arena, set->tree->directory);
    VECTOR_FOREACH (path, &secrets) {
        const struct file_use *use = map_get(&set->record->by_path, *path);
        if (grant_set_covers(set, *path, false) || map_nearest(&set->denied, *path) ||
            (use && !use->is_input && (use->made || use->changed)))
            continue;
        map_put(set->arena, &set->denied, *path, "it holds keys");
        VECTOR_PUSH(set->arena, &set->secrets, *path);
    }
}

static const char *common_folder(struct arena *arena, const char *one, const char *other)
{
    while (!path_below(other, one))
        one = path_parent(arena, one);
    return one;
}

/* Each grant is a mount, and neither a rename nor a hard link crosses from one to another. */
static void join_for_move(struct grant_set *set, const struct file_move *move)
{
    const char *common = common_folder(set->arena, move->from, move->to);
    const struct needed_grant *from = map_nearest(&set->granted, move->from);
    const struct needed_grant *to = map_nearest(&set->granted, move->to);
    if (from == to || strstr(text_format(set->arena, "%s/", common), "/.git/") ||
        grant_set_covers(set, common, true))
        return;
    if (from && to && from->writable && to->writable && path_name(common) != common + 1 &&
        host_tree_may_fold(set->arena, set->tree, common)) {
        grant_set_add_path(set, common, true);
        grant_set_prune(set);
    } else if (to) {
        learned_note(set->learned,
                     "the command moved or linked files into %s from outside it; in a job that "
                     "answers EXDEV, on which most programs copy",
                     to->path);
    }
}

/* Paths are relative to the checkout, unless the profile always starts in one absolute folder. */
const char *grants_spell(const struct learned *learned, const struct host_tree *tree,
                         const char *path)
{
    const char *start = learned->given->program.cwd.value;
    const char *relative = start && *start == '/' ? NULL : host_tree_relative(tree, path);
    return relative ?: host_tree_spell(learned->arena, tree, path);
}

static bool can_be_written(const struct grant_set *set, const char *path)
{
    const char *rest = (*path == '/' ? path_below(path, set->tree->home) : NULL) ?: path;
    return utf8_is_valid(rest, strlen(rest));
}

static void add_to_profile(struct grant_set *set, bool writable)
{
    const struct host_tree *tree = set->tree;
    string_list paths = {0};
    VECTOR_FOREACH (each, &set->grants) {
        const struct needed_grant *grant = *each;
        if (grant->given || grant->writable != writable)
            continue;
        const char *path = grants_spell(set->learned, tree, grant->spelling ?: grant->path);
        if (!can_be_written(set, path)) {
            learned_report(set->learned, writable ? "write" : "read", path,
                           "a profile holds only UTF-8; rename it, or grant a folder above it");
            continue;
        }
        VECTOR_PUSH(set->arena, &paths, path);
    }
    string_list_sort(&paths);
    VECTOR_FOREACH (path, &paths)
        learned_add(set->learned, writable ? "filesystem.write" : "filesystem.read", *path);
}

enum start grants_learn(struct learned *learned, const struct host_tree *tree,
                        const struct file_record *record, const struct folding *folding)
{
    struct grant_set set = {
        .arena = learned->arena, .learned = learned, .tree = tree, .record = record};
    take_given(&set, learned->given);
    deny_project_secrets(&set);
    grant_set_add_uses(&set);
    grant_set_prune(&set);
    VECTOR_FOREACH (move, &record->moves)
        join_for_move(&set, move);
    grant_set_fold(&set, folding);
    grant_set_keep_links(&set);
    add_to_profile(&set, false);
    add_to_profile(&set, true);
    VECTOR_FOREACH (secret, &set.secrets) {
        const char *path = grants_spell(learned, tree, *secret);
        if (!grant_set_covers(&set, *secret, false))
            continue;
        if (can_be_written(&set, path))
            learned_add(learned, "filesystem.deny", path);
        else
            learned_report(learned, "deny", path, "a profile holds only UTF-8; rename its folder");
    }

    const char *directory = tree->directory;
    if (!directory || !can_be_written(&set, grants_spell(learned, tree, directory)))
        return START_ABSENT;
    if (grant_set_covers(&set, directory, false))
        return START_GRANTED;
    bool is_there = path_is_scratch(directory) || map_get(&set.on_the_way, directory);
    return is_there ? START_ON_THE_WAY : START_ABSENT;
}
