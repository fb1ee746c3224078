#include "profile/lookup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/id_map.h"
#include "base/install.h"
#include "base/path.h"
#include "base/spelling.h"
#include "base/trusted_path.h"
#include "format/toml.h"
#include "profile/read.h"

static const char suffix[] = ".toml";

static bool is_path(const char *argument)
{
    const char *dot = strrchr(argument, '.');
    return strchr(argument, '/') || (dot && text_equal(dot, suffix));
}

static int read_profile(struct arena *arena, int fd, const char *name, struct profile *profile,
                        struct error *err)
{
    struct buffer text;
    if (fd_read_all(arena, fd, name, TOML_SIZE_LIMIT, &text, err) < 0)
        return -1;
    return profile_parse(arena, name, text.data, text.length, profile, err);
}

static int load_by_path(struct arena *arena, const char *path, struct profile *profile,
                        struct error *err)
{
    char current[PATH_MAX] = "/";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open the profile %s", path);
    if (*path != '/' && !getcwd(current, sizeof(current)))
        return error_errno(err, "find the current folder");
    if (read_profile(arena, fd, path, profile, err) < 0)
        return -1;
    profile->file = path_absolute(arena, current, path);
    return 0;
}

static bool is_private_group(struct arena *arena, gid_t group, const void *owner)
{
    return profile_owner_has_group_alone(arena, group, owner);
}

static int load_trusted(struct arena *arena, const char *path, const struct profile_owner *owner,
                        struct profile *profile, struct error *err)
{
    struct trust trust = {
        .user = owner->rootless_engine ? 0 : owner->uid,
        .sticky_folders = true,
        .is_private_group = is_private_group,
        .context = owner,
    };
    if (owner->rootless_engine && id_map_overflow_uid(arena, &trust.root, err) < 0)
        return -1;

    AUTO_CLOSE int fd = trusted_path_open(arena, path, O_RDONLY, &trust, err);
    if (fd < 0) {
        if (err->code == 0)
            error_advise(err, "only you and root may be able to change a profile that is found by "
                              "name, so fix that with chown or chmod go-w");
        return error_context(err, "use the profile %s", path);
    }
    if (read_profile(arena, fd, path, profile, err) < 0)
        return -1;
    profile->file = path;
    return 0;
}

/* False if `path` cannot be examined: it may be there, and a later profile may grant more. */
static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

static bool is_name(const char *name)
{
    return *name && !is_path(name) && !text_equal(name, "-") &&
           strlen(name) + strlen(suffix) <= NAME_MAX;
}

const char *profile_find(struct arena *arena, const char *name, const struct profile_owner *owner,
                         struct error *err)
{
    if (!is_name(name)) {
        error_set(err,
                  "\"%.300s\" is not the name of a profile; write NAME for NAME.toml in a "
                  "profile folder",
                  name);
        return NULL;
    }

    const char *file = text_format(arena, "%s%s", name, suffix);
    string_list folders = profile_folders(arena, owner);
    VECTOR_FOREACH (folder, &folders) {
        const char *path = path_join(arena, *folder, file);
        if (!is_absent(path))
            return path;
    }
    error_set(err, "no profile is named \"%s\"; there is no %s in %s", name, file,
              text_join(arena, &folders, " or "));
    string_list names;
    struct error unlisted;
    const char *nearest = profile_list_names(arena, owner, &names, &unlisted) == 0
                              ? spelling_nearest(&names, name)
                              : NULL;
    if (access(file, F_OK) == 0)
        error_advise(err, "for the file in this folder, write %s", file);
    else if (nearest)
        error_advise(err, "did you mean %s?", nearest);
    return NULL;
}

int profile_load_by_name(struct arena *arena, const char *name, const struct profile_owner *owner,
                         struct profile *profile, struct error *err)
{
    const char *path = profile_find(arena, name, owner, err);
    return path ? load_trusted(arena, path, owner, profile, err) : -1;
}

int profile_list_names(struct arena *arena, const struct profile_owner *owner, string_list *names,
                       struct error *err)
{
    *names = (string_list){0};
    string_list folders = profile_folders(arena, owner);
    VECTOR_FOREACH (folder, &folders) {
        folder_entries entries = {0};
        if (!is_absent(*folder) && folder_list(arena, AT_FDCWD, *folder, &entries, err) < 0)
            return -1;
        VECTOR_FOREACH (entry, &entries) {
            if (!is_path(entry->name))
                continue;
            const char *name = text_copy(arena, entry->name, strlen(entry->name) - strlen(suffix));
            if (is_name(name))
                VECTOR_PUSH(arena, names, name);
        }
    }
    string_list_sort(names);
    return 0;
}

int profile_load(struct arena *arena, const char *argument, const struct profile_owner *owner,
                 struct profile *profile, struct error *err)
{
    if (text_equal(argument, "-"))
        return read_profile(arena, STDIN_FILENO, "<stdin>", profile, err);
    if (is_path(argument))
        return load_by_path(arena, argument, profile, err);
    return profile_load_by_name(arena, argument, owner, profile, err);
}

string_list profile_folders(struct arena *arena, const struct profile_owner *owner)
{
    /* The XDG specification says to ignore a relative path. */
    const char *config = getenv("XDG_CONFIG_HOME");
    if (!config || *config != '/')
        config = path_join(arena, owner->home, ".config");

    string_list folders = {0};
    VECTOR_PUSH(arena, &folders, path_join(arena, config, "sandlock/profiles"));
    VECTOR_PUSH(arena, &folders, "/etc/sandlock/profiles");

    struct error ignored;
    const char *installed = install_data(arena, "profiles", &ignored);
    if (installed)
        VECTOR_PUSH(arena, &folders, installed);
    return folders;
}
