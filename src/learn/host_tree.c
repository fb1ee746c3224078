#include "learn/host_tree.h"

#include <fnmatch.h>

#include "base/path.h"
#include "learn/secrets.h"
#include "oci/process.h"

static const char *const unfoldable[] = {"/etc", "/proc", "/sys", "/dev", "/boot", "/run/secrets"};

/*
 * Patterns for paths below the home, and how many of their components name the cache.
 * The first match that holds no secret is used.
 */
static const struct {
    const char *pattern;
    size_t depth;
} caches[] = {
    {".cache/*/*", 2},        {".cache/*/*/*", 3}, {".cargo/git/*", 2},
    {".cargo/registry/*", 2}, {".ccache/*", 1},    {".gradle/caches/*", 2},
    {".m2/repository/*", 2},  {".npm/*", 1},       {"go/pkg/mod/*", 3},
};

bool host_tree_has_checkout(const struct host_tree *tree)
{
    return tree->directory && !path_below(tree->real_home, tree->directory);
}

struct host_tree host_tree_new(struct arena *arena, const struct host *host)
{
    struct host_tree tree = {
        .home = host->home,
        .real_home = path_resolve_live(arena, getpid(), host->home).path,
        .directory = host->directory,
    };
    const char *former = environment_get(&host->environment, "OLDPWD");
    if (former)
        tree.former_directory = path_resolve_live(arena, getpid(), former).path;
    string_list secrets = secrets_of_account(arena, tree.real_home, &host->environment);
    VECTOR_FOREACH (path, &secrets) {
        /* Each may be a link, as into a repository of dotfiles, or to /dev/null. */
        const char *real = path_resolve_live(arena, getpid(), *path).path;
        if (path_below(tree.real_home, real) || path_is_jobs_own(real))
            continue;
        VECTOR_PUSH(arena, &tree.secrets, *path);
        if (!text_equal(real, *path))
            VECTOR_PUSH(arena, &tree.secrets, real);
    }
    return tree;
}

const char *host_tree_spell(struct arena *arena, const struct host_tree *tree, const char *path)
{
    const char *rest = path_below(path, tree->real_home);
    return rest ? path_join(arena, tree->home, rest) : path;
}

const char *host_tree_secret_around(const struct host_tree *tree, const char *path)
{
    VECTOR_FOREACH (secret, &tree->secrets)
        if (path_below(path, *secret))
            return *secret;
    return NULL;
}

const char *host_tree_cache_around(struct arena *arena, const struct host_tree *tree,
                                   const char *path)
{
    const char *rest = path_below(path, tree->real_home);
    for (size_t i = 0; rest && i < ARRAY_LENGTH(caches); i++) {
        if (fnmatch(caches[i].pattern, rest, 0) != 0)
            continue;
        string_list components = text_split(arena, rest, '/');
        components.count = caches[i].depth;
        const char *cache = path_join(arena, tree->real_home, text_join(arena, &components, "/"));
        if (!host_tree_objection(arena, tree, cache))
            return cache;
    }
    return path;
}

const char *host_tree_objection(struct arena *arena, const struct host_tree *tree, const char *path)
{
    if (text_equal(path, "/"))
        return "that would grant every file";
    if (path_below(tree->real_home, path))
        return "that would grant the whole home";
    if (host_tree_secret_around(tree, path))
        return "it holds keys";
    VECTOR_FOREACH (secret, &tree->secrets)
        if (path_below(*secret, path))
            return text_format(arena, "that would grant the keys in %s", *secret);
    return NULL;
}

bool host_tree_may_fold(struct arena *arena, const struct host_tree *tree, const char *folder)
{
    for (size_t i = 0; i < ARRAY_LENGTH(unfoldable); i++)
        if (path_below(folder, unfoldable[i]) || path_below(unfoldable[i], folder))
            return false;
    return !path_is_scratch(folder) && !host_tree_objection(arena, tree, folder);
}

bool host_tree_is_in_checkout(const struct host_tree *tree, const char *path)
{
    const char *rest = host_tree_has_checkout(tree) ? path_below(path, tree->directory) : NULL;
    return rest && *rest;
}

const char *host_tree_relative(const struct host_tree *tree, const char *path)
{
    const char *rest = host_tree_has_checkout(tree) && !path_is_jobs_own(tree->directory)
                           ? path_below(path, tree->directory)
                           : NULL;
    return rest && !*rest ? "." : rest;
}
