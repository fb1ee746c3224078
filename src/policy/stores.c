#include "policy/stores.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"

/* XDG_STATE_HOME is ignored: a job started with another environment must hide the same folder. */
static const char *state_path(struct arena *arena, const char *home, const char *name)
{
    return path_join(arena, path_join(arena, home, ".local/state/" PACKAGE_NAME), name);
}

const char *store_of_records(struct arena *arena, const char *home)
{
    return state_path(arena, home, "workspaces");
}

const char *store_of_data(struct arena *arena, const struct workdir *workdir)
{
    return path_join(arena, workdir->storage,
                     text_format(arena, "sandlock-workspaces-%u", geteuid()));
}

int stores_list(struct arena *arena, const char *home, string_list *hidden, struct error *err)
{
    VECTOR_PUSH(arena, hidden, state_path(arena, home, ""));

    const char *index = state_path(arena, home, "storage");
    if (access(index, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return 0;
    folder_entries links;
    if (folder_list(arena, AT_FDCWD, index, &links, err) < 0)
        return -1;
    VECTOR_FOREACH (link, &links) {
        const char *store = link_read(arena, AT_FDCWD, path_join(arena, index, link->name));
        if (!store)
            return error_errno(err, "read the link %s/%s", index, link->name);
        if (access(store, F_OK) == 0 || errno != ENOENT)
            VECTOR_PUSH(arena, hidden, store);
    }
    return 0;
}

int store_open(const char *path, enum link_rule links, struct error *err)
{
    AUTO_CLOSE int found = in_host_open(path, links);
    AUTO_CLOSE int store = found < 0 ? -1 : openat(found, ".", O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (store < 0 || fstat(store, &status) < 0)
        return error_errno(err, "open %s", path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(err, "%s must be a folder of yours that nobody else can write; mend it",
                         path);
    return take_fd(&store);
}

static bool would_see(struct runtime *runtime, const char *id, const char *path)
{
    struct error gone;
    struct container *container = container_open(runtime, id, &gone);
    if (!container)
        return false;
    bool ended = container_status(container) == STATUS_STOPPED;
    const struct json *config = ended ? NULL : container_config(container, &gone);
    container_close(container);
    JSON_FOREACH (mount, config ? json_get(config, "mounts") : NULL) {
        const struct json *source = json_get(mount, "source");
        if (source && source->type == JSON_STRING && *source->text == '/' &&
            path_below(path, source->text))
            return true;
    }
    return false;
}

static int check_new_store(struct runtime *runtime, const char *path, struct error *err)
{
    string_list ids;
    if (access(path, F_OK) == 0)
        return 0;
    if (runtime_list(runtime, &ids, err) < 0)
        return -1;
    /* A job that has just made the store itself does not see it. */
    VECTOR_FOREACH (id, &ids)
        if (would_see(runtime, *id, path) && access(path, F_OK) < 0)
            return error_set(err,
                             "%s is needed for the workdir's changes, and cannot be hidden from "
                             "%s, which is running; wait for that to end, or stop it",
                             path, *id);
    return 0;
}

int stores_check_new(struct runtime *runtime, const char *home, const struct workdir *workdir,
                     struct error *err)
{
    struct arena *arena = runtime->arena;
    char real[PATH_MAX];
    if (check_new_store(runtime, state_path(arena, realpath(home, real) ?: home, ""), err) < 0)
        return -1;
    return workdir->storage ? check_new_store(runtime, store_of_data(arena, workdir), err) : 0;
}

/* Returns whether it is new. */
static int make_store(struct arena *arena, const char *path, struct error *err)
{
    if (access(path, F_OK) == 0)
        return 0;
    return folder_make(arena, path) < 0 ? error_errno(err, "make %s", path) : 1;
}

/* Every job must have this store hidden, even if its profile names another `fs_storage`. */
static int add_to_index(struct arena *arena, const char *home, const char *store, struct error *err)
{
    const char *index = state_path(arena, home, "storage");
    const char *link = text_format(arena, "%s/%016" PRIx64, index, text_hash(store, strlen(store)));
    if (make_store(arena, index, err) < 0)
        return -1;
    if (symlink(store, link) == 0)
        return 1;
    return errno == EEXIST ? 0 : error_errno(err, "make %s", link);
}

int stores_make(struct arena *arena, const char *home, const struct workdir *workdir,
                struct error *err)
{
    int made_records = make_store(arena, store_of_records(arena, home), err);
    if (made_records < 0 || !workdir->storage)
        return made_records;

    const char *store = store_of_data(arena, workdir);
    int indexed = add_to_index(arena, home, store, err);
    int made_data = indexed < 0 ? -1 : make_store(arena, store, err);
    return made_data < 0 ? -1 : made_records || indexed || made_data;
}
