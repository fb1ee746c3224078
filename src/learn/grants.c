#include "learn/grants.h"

#include "base/path.h"
#include "learn/secrets.h"
#include "profile/pattern.h"

#define DENIED "filesystem.deny denies it"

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
                grant_set_add(set, (struct needed_grant){at.path, .writable = writable,
                                                         .is_folder = !S_ISREG(at.file.type),
                                                         .given = true}));
}

static void deny_if_covered(struct grant_set *set, const struct pattern *pattern, const char *base,
                            const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    if (path_below(path, base) && pattern_covers(&arena, pattern, path_below(path, base)))
        map_put(set->arena, &set->denied, path, DENIED);
}

static void take_denial(struct grant_set *set, const struct profile_text *written,
                        const string_list *secrets)
{
    const char *home = written->uses_home ? set->tree->home : NULL;
    struct resolution at = resolve_given(set, written->value);
    struct pattern pattern;
    struct error refused_by_run;
    bool is_pattern =
        pattern_is_one(set->arena, written->value, home) &&
        pattern_parse(set->arena, written->value, home, &pattern, &refused_by_run) == 0;
    if (at.file.type || !is_pattern)
        map_put(set->arena, &set->denied, at.path, DENIED);
    if (!is_pattern)
        return;
    const char *base = resolve_given(set, pattern.base).path;
    VECTOR_FOREACH (use, &set->record->uses)
        if (!(*use)->made)
            deny_if_covered(set, &pattern, base, (*use)->path);
    VECTOR_FOREACH (path, secrets)
        deny_if_covered(set, &pattern, base, *path);
}

static void take_given(struct grant_set *set, const struct profile *given,
                       const string_list *secrets)
{
    const profile_texts *const read[] = {&given->filesystem.read,
                                         &given->filesystem.read_if_present};
    const profile_texts *const written[] = {&given->filesystem.write, &given->filesystem.cache,
                                            &given->filesystem.overlay,
                                            &given->filesystem.write_through};
    for (size_t i = 0; i < ARRAY_LENGTH(read); i++)
        VECTOR_FOREACH (path, read[i])
            take_grant(set, path, false);
    for (size_t i = 0; i < ARRAY_LENGTH(written); i++)
        VECTOR_FOREACH (path, written[i])
            take_grant(set, path, true);
    if (text_equal(given->filesystem.repository.value ?: "", "write"))
        take_grant(set, &(struct profile_text){.value = ".git"}, true);
    VECTOR_FOREACH (mount, &given->filesystem.mount)
        take_grant(set, &mount->inside, mount->writable);
    if (given->config.workdir.value)
        take_grant(set, &given->config.workdir, true);
    VECTOR_FOREACH (path, &given->filesystem.deny)
        take_denial(set, path, secrets);
}

/* Denies files such as .env, unless the given profile decides on them or the command wrote them. */
static void deny_project_secrets(struct grant_set *set, const string_list *secrets)
{
    VECTOR_FOREACH (path, secrets) {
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

/* What lies in the home and outside the checkout is not there on every machine. */
static const char *key_for(const struct grant_set *set, const struct needed_grant *grant)
{
    const struct host_tree *tree = set->tree;
    const char *in_home = path_below(grant->path, tree->real_home) ?: "";
    bool is_project = host_tree_has_checkout(tree) && path_below(grant->path, tree->directory);
    const struct file_use *use = map_get(&set->record->by_path, grant->path);
    if (!*in_home || is_project || grant->spelling)
        return grant->writable ? "filesystem.write" : "filesystem.read";
    if (!grant->writable)
        return *in_home == '.' && !grant->is_folder ? "filesystem.read_if_present"
                                                    : "filesystem.read";
    const char *inside = path_join(set->arena, grant->path, "entry");
    bool is_cache = grant->is_folder && host_tree_cache_around(set->arena, tree, inside) != inside;
    /* --explain may be of a job that is not trusted, which must not poison a cache. */
    if (is_cache && set->learned->from_failures)
        return "filesystem.overlay";
    return is_cache || (grant->is_folder && use && use->made) ? "filesystem.cache"
                                                              : "filesystem.write";
}

static void add_to_profile(struct grant_set *set)
{
    string_list paths = {0};
    struct map by_path = {0};
    VECTOR_FOREACH (each, &set->grants) {
        struct needed_grant *grant = *each;
        const char *path = grants_spell(set->learned, set->tree, grant->spelling ?: grant->path);
        if (grant->given)
            continue;
        if (!can_be_written(set, path)) {
            learned_report(set->learned, grant->writable ? "write" : "read", path,
                           "a profile holds only UTF-8; rename it, or grant a folder above it");
            continue;
        }
        VECTOR_PUSH(set->arena, &paths, path);
        if (grant->writable || !map_get(&by_path, path))
            map_put(set->arena, &by_path, path, grant);
    }
    string_list_sort(&paths);
    VECTOR_FOREACH (path, &paths)
        learned_add(set->learned, key_for(set, map_get(&by_path, *path)), *path);
}

static size_t count_named(const string_list *paths, const char *name)
{
    size_t count = 0;
    VECTOR_FOREACH (path, paths)
        count += text_equal(path_name(*path), name);
    return count;
}

/* Several of one name become a pattern, if each of that name is to be denied. */
static void add_denials(struct grant_set *set, const string_list *secrets)
{
    struct learned *learned = set->learned;
    struct map entries = {0}; /* by name: a pattern, or "" */
    VECTOR_FOREACH (secret, &set->secrets) {
        const char *path = grants_spell(learned, set->tree, *secret), *name = path_name(path);
        const char *pattern = map_get(&entries, name);
        if (!grant_set_covers(set, *secret, false) || (pattern && *pattern))
            continue;
        if (!pattern) {
            size_t count = count_named(&set->secrets, name);
            bool is_pattern = count > 1 && count == count_named(secrets, name) && *path != '/' &&
                              !strpbrk(name, "*?[");
            pattern = is_pattern ? text_format(set->arena, "**/%s", name) : "";
            map_put(set->arena, &entries, name, (void *)pattern);
        }
        if (can_be_written(set, *pattern ? pattern : path))
            learned_add(learned, "filesystem.deny", *pattern ? pattern : path);
        else
            learned_report(learned, "deny", path, "a profile holds only UTF-8; rename its folder");
    }
}

enum start grants_learn(struct learned *learned, const struct host_tree *tree,
                        const struct file_record *record, const struct folding *folding)
{
    struct grant_set set = {
        .arena = learned->arena, .learned = learned, .tree = tree, .record = record};
    string_list secrets = host_tree_has_checkout(tree)
                              ? secrets_of_project(set.arena, tree->directory)
                              : (string_list){0};
    take_given(&set, learned->given, &secrets);
    deny_project_secrets(&set, &secrets);
    grant_set_add_uses(&set);
    grant_set_prune(&set);
    VECTOR_FOREACH (move, &record->moves)
        join_for_move(&set, move);
    grant_set_fold(&set, folding);
    grant_set_keep_links(&set);
    add_to_profile(&set);
    add_denials(&set, &secrets);

    const char *directory = tree->directory;
    if (!directory || !can_be_written(&set, grants_spell(learned, tree, directory)))
        return START_ABSENT;
    if (grant_set_covers(&set, directory, false))
        return START_GRANTED;
    bool is_there = path_is_scratch(directory) || map_get(&set.on_the_way, directory);
    return is_there ? START_ON_THE_WAY : START_ABSENT;
}
