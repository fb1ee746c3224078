#include "learn/terrain.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "learn/secrets.h"
#include "oci/process.h"
#include "policy/machine.h"
#include "translate/translate.h"

static const char *const scratch_folders[] = {"/tmp", "/dev/shm"};
static const char *const unfoldable[] = {"/etc", "/proc", "/sys", "/dev", "/boot", "/run/secrets"};

/*
 * Patterns for paths below the home, and how many of their components name the cache.
 * The first holds that has no secret in it.
 */
static const struct {
    const char *pattern;
    size_t depth;
} caches[] = {
    {".cache/*/*", 2},        {".cache/*/*/*", 3}, {".cargo/git/*", 2},
    {".cargo/registry/*", 2}, {".ccache/*", 1},    {".gradle/caches/*", 2},
    {".m2/repository/*", 2},  {".npm/*", 1},       {"go/pkg/mod/*", 3},
};

/* Unlike the translator's host, it keeps no answer: the command is changing the files. */
struct live_host {
    struct host host;
    struct arena *arena;
    pid_t task;
};

static const struct host_file *examine(struct host *host, const char *path)
{
    const struct live_host *live = (const struct live_host *)host;
    struct host_file *file = ARENA_NEW(live->arena, struct host_file);
    if (text_equal(path, "/proc/self") || text_equal(path, "/proc/thread-self"))
        *file = (struct host_file){S_IFLNK, .target = text_format(live->arena, "%d", live->task)};
    else
        *file = machine_examine(live->arena, path);
    return file;
}

struct resolution terrain_resolve(struct arena *arena, pid_t task, const char *path)
{
    struct live_host live = {.host.examine = examine, .arena = arena, .task = task};
    return view_resolve(view_of_host(arena, &live.host), path);
}

struct terrain terrain_new(struct arena *arena, const struct host *host)
{
    struct terrain terrain = {
        .home = host->home,
        .real_home = terrain_resolve(arena, getpid(), host->home).path,
        .directory = host->directory,
    };
    const char *former = environment_get(&host->environment, "OLDPWD");
    if (former)
        terrain.former_directory = terrain_resolve(arena, getpid(), former).path;
    string_list secrets = secrets_of_account(arena, terrain.real_home, &host->environment);
    VECTOR_FOREACH (path, &secrets) {
        /* Each may be a link, as into a repository of dotfiles, or to /dev/null. */
        const char *real = terrain_resolve(arena, getpid(), *path).path;
        if (path_below(terrain.real_home, real) || terrain_is_jobs_own(real))
            continue;
        VECTOR_PUSH(arena, &terrain.secrets, *path);
        if (!text_equal(real, *path))
            VECTOR_PUSH(arena, &terrain.secrets, real);
    }
    if (terrain_has_checkout(&terrain))
        terrain.project_secrets = secrets_of_project(arena, terrain.directory);
    return terrain;
}

const char *terrain_spell(struct arena *arena, const struct terrain *terrain, const char *path)
{
    const char *rest = path_below(path, terrain->real_home);
    return rest ? path_join(arena, terrain->home, rest) : path;
}

bool terrain_is_scratch(const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scratch_folders); i++)
        if (text_equal(path, scratch_folders[i]))
            return true;
    return false;
}

bool terrain_is_jobs_own(const char *path)
{
    /* The name of the caller's cgroup differs from login to login, and is not the job's. */
    return path_below(path, "/proc") || path_below(path, "/sys/fs/cgroup") ||
           text_equal(path, "/dev") || device_is_standard(path) || terrain_is_scratch(path) ||
           text_equal(path, "/etc/passwd") || text_equal(path, "/etc/group");
}

const char *terrain_scratch_entry(struct arena *arena, const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scratch_folders); i++) {
        const char *rest = path_below(path, scratch_folders[i]);
        if (rest && *rest)
            return text_copy(arena, path, (size_t)(strchrnul(rest, '/') - path));
    }
    return NULL;
}

const char *terrain_secret_around(const struct terrain *terrain, const char *path)
{
    VECTOR_FOREACH (secret, &terrain->secrets)
        if (path_below(path, *secret))
            return *secret;
    return NULL;
}

const char *terrain_cache_around(struct arena *arena, const struct terrain *terrain,
                                 const char *path)
{
    const char *rest = path_below(path, terrain->real_home);
    for (size_t i = 0; rest && i < ARRAY_LENGTH(caches); i++) {
        if (fnmatch(caches[i].pattern, rest, 0) != 0)
            continue;
        string_list components = text_split(arena, rest, '/');
        components.count = caches[i].depth;
        const char *cache =
            path_join(arena, terrain->real_home, text_join(arena, &components, "/"));
        if (!terrain_objection(arena, terrain, cache))
            return cache;
    }
    return path;
}

const char *terrain_objection(struct arena *arena, const struct terrain *terrain, const char *path)
{
    if (text_equal(path, "/"))
        return "that would grant every file";
    if (path_below(terrain->real_home, path))
        return "that would grant the whole home";
    if (terrain_secret_around(terrain, path))
        return "it holds keys";
    VECTOR_FOREACH (secret, &terrain->secrets)
        if (path_below(*secret, path))
            return text_format(arena, "that would grant the keys in %s", *secret);
    return NULL;
}

bool terrain_may_fold(struct arena *arena, const struct terrain *terrain, const char *folder)
{
    for (size_t i = 0; i < ARRAY_LENGTH(unfoldable); i++)
        if (path_below(folder, unfoldable[i]) || path_below(unfoldable[i], folder))
            return false;
    return !terrain_is_scratch(folder) && !terrain_objection(arena, terrain, folder);
}

bool terrain_has_checkout(const struct terrain *terrain)
{
    return terrain->directory && !path_below(terrain->real_home, terrain->directory);
}

bool terrain_is_in_checkout(const struct terrain *terrain, const char *path)
{
    const char *rest = terrain_has_checkout(terrain) ? path_below(path, terrain->directory) : NULL;
    return rest && *rest;
}

const char *terrain_relative(const struct terrain *terrain, const char *path)
{
    const char *rest = terrain_has_checkout(terrain) && !terrain_is_jobs_own(terrain->directory)
                           ? path_below(path, terrain->directory)
                           : NULL;
    return rest && !*rest ? "." : rest;
}
