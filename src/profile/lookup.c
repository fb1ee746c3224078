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
#include "profile/ready.h"

static const char suffix[] = ".toml";

bool profile_argument_is_path(const char *argument)
{
    const char *dot = strrchr(argument, '.');
    return strchr(argument, '/') || (dot && text_equal(dot, suffix));
}

static int open_by_path(struct arena *arena, const char *path, int flags, struct profile_file *file,
                        struct error *err)
{
    char current[PATH_MAX] = "/";
    if (*path != '/' && !getcwd(current, sizeof(current)))
        return error_errno(err, "find the current folder");
    *file = (struct profile_file){path, .path = path_absolute(arena, current, path)};
    int fd = open(path, flags | O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open the profile %s", path) : fd;
}

static bool is_private_group(struct arena *arena, gid_t group, const void *owner)
{
    return profile_owner_has_group_alone(arena, group, owner);
}

static int open_trusted(struct arena *arena, const char *path, const struct profile_owner *owner,
                        struct profile_file *file, struct error *err)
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
                              "name, or one that it extends, so fix that with chown or chmod go-w");
        return error_context(err, "use the profile %s", path);
    }
    *file = (struct profile_file){path, path, .is_trusted = true};
    return take_fd(&fd);
}

static bool is_in_ready_folder(struct arena *arena, const char *path)
{
    struct error unknown;
    const char *ready = install_data(arena, "profiles", &unknown);
    return ready && text_equal(path_parent(arena, path), ready);
}

/* It needs no trusted folder, which GitHub's runners lack, if its text is the one built in. */
static int open_unchanged_ready(struct arena *arena, const char *path, struct profile_file *file)
{
    const char *text = is_in_ready_folder(arena, path) ? ready_profile_text(path_name(path)) : NULL;
    AUTO_CLOSE int fd =
        text ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    struct buffer found;
    struct error differs;
    if (fd < 0 || fd_read_all(arena, fd, path, strlen(text), &found, &differs) < 0 ||
        !text_equal(found.data, text))
        return -1;
    *file = (struct profile_file){path, path, .is_trusted = true, .text = found};
    return take_fd(&fd);
}

/* False if `path` cannot be examined: it may be there, and a later profile may grant more. */
static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

static bool is_name(const char *name)
{
    return *name && !profile_argument_is_path(name) && !text_equal(name, "-") &&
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
            if (!profile_argument_is_path(entry->name))
                continue;
            const char *name = text_copy(arena, entry->name, strlen(entry->name) - strlen(suffix));
            if (is_name(name))
                VECTOR_PUSH(arena, names, name);
        }
    }
    string_list_sort(names);
    return 0;
}

static int open_file(struct arena *arena, const char *argument, enum profile_trust trust,
                     bool at_once, const struct profile_owner *owner, struct profile_file *file,
                     struct error *err)
{
    if (trust == PROFILE_CHOSEN && text_equal(argument, "-")) {
        *file = (struct profile_file){.name = "<stdin>"};
        int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? error_errno(err, "read standard input") : fd;
    }
    if (trust == PROFILE_CHOSEN && profile_argument_is_path(argument))
        return open_by_path(arena, argument, at_once ? O_NONBLOCK : 0, file, err);
    const char *path =
        trust == PROFILE_TRUSTED_PATH ? argument : profile_find(arena, argument, owner, err);
    int ready = path ? open_unchanged_ready(arena, path, file) : -1;
    return path && ready < 0 ? open_trusted(arena, path, owner, file, err) : ready;
}

int profile_open(struct arena *arena, const char *argument, enum profile_trust trust, bool at_once,
                 const struct profile_owner *owner, struct profile_file *file, struct error *err)
{
    int fd = open_file(arena, argument, trust, at_once, owner, file, err);
    if (fd >= 0 && file->path)
        file->is_ready = is_in_ready_folder(arena, file->path);
    return fd;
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
