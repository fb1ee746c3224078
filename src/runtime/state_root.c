/* Where the state store is. Engines leave little environment, and not the same in every call. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/id_map.h"
#include "base/path.h"
#include "runtime/runtime.h"

static bool is_our_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static const char *last_resort(struct arena *arena, uid_t account)
{
    return text_format(arena, "/tmp/" PACKAGE_NAME "-%u", account);
}

static const char *default_root(struct arena *arena, struct error *err)
{
    /* A rootless engine makes us uid 0 too, but does not give us /run. */
    if (geteuid() == 0 && is_our_folder("/run"))
        return "/run/" PACKAGE_NAME;
    const char *session = getenv("XDG_RUNTIME_DIR");
    if (session && session[0] == '/' && is_our_folder(session))
        return path_join(arena, session, PACKAGE_NAME);

    id_extents map;
    if (id_map_read(arena, "/proc/self/uid_map", &map, err) < 0)
        return NULL;
    return last_resort(arena, geteuid() == 0 ? id_map_outside(&map, 0) : geteuid());
}

/* Whoever can write the store chooses the hooks that we run and the filters that we load. */
static int ensure_private(const struct runtime *runtime, const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0 &&
        (folder_make(runtime->arena, path) < 0 || lstat(path, &status) < 0))
        return error_errno(err, "make the state folder %s", path);
    if (S_ISLNK(status.st_mode) && status.st_uid == geteuid() && stat(path, &status) < 0)
        return error_errno(err, "follow the state folder %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        return error_for_reason(
            REASON_STATE_FOLDER_OPEN, err,
            "the state folder %s must be a folder of yours that nobody else can write", path);
    return 0;
}

static const char *given_root(struct arena *arena, const char *path, struct error *err)
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    const char *root =
        path[0] == '/' || here ? path_absolute(arena, here ? here : "/", path) : NULL;
    if (!root)
        error_errno(err, "find the state folder %s", path);
    free(here);
    return root;
}

const char *runtime_state_root(struct runtime *runtime, struct error *err)
{
    if (runtime->checked_root)
        return runtime->checked_root;
    const char *given = runtime->state_root;
    const char *root = given && *given ? given_root(runtime->arena, given, err)
                                       : default_root(runtime->arena, err);
    if (root && ensure_private(runtime, root, err) == 0)
        runtime->checked_root = root;
    return runtime->checked_root;
}

string_list runtime_state_roots(const struct runtime *runtime, uid_t uid)
{
    struct arena *arena = runtime->arena;
    struct error unknown;
    const char *given = runtime->state_root;
    const char *const candidates[] = {
        given && *given ? given_root(arena, given, &unknown) : NULL,
        default_root(arena, &unknown),
        uid ? text_format(arena, "/run/user/%u/" PACKAGE_NAME, uid) : NULL,
        uid ? last_resort(arena, uid) : NULL,
    };
    string_list roots = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(candidates); i++)
        if (candidates[i])
            VECTOR_PUSH(arena, &roots, candidates[i]);
    string_list_sort(&roots);
    return roots;
}
