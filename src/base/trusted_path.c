#include "base/trusted_path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"

/* One name at a time, by descriptor, so that what is checked is what is passed through. */
struct walk {
    struct arena *arena;
    const struct trust *trust;
    int folder;
    const char *folder_path;
    const char *rest;
    int links;
};

static bool group_may_write(const struct walk *walk, const char *path, gid_t group)
{
    const struct trust *trust = walk->trust;
    if (!trust->is_private_group || !trust->is_private_group(walk->arena, group, trust->context))
        return false;
    /* With an access control list, the group's bits stand for every user that it names. */
    return lgetxattr(path, "system.posix_acl_access", NULL, 0) < 0 &&
           (errno == ENODATA || errno == ENOTSUP);
}

static int check(const struct walk *walk, const char *path, const struct stat *status,
                 struct error *err)
{
    const struct trust *trust = walk->trust;
    mode_t mode = status->st_mode;
    if (status->st_uid != trust->root && status->st_uid != trust->user)
        return error_set(err, "%s belongs to uid %u, not to root%s", path, status->st_uid,
                         trust->user == trust->root ? "" : " or to you");
    if (S_ISLNK(mode) || (trust->sticky_folders && S_ISDIR(mode) && (mode & S_ISVTX)))
        return 0;
    if (mode & S_IWOTH)
        return error_set(err, "anyone can write to %s", path);
    if ((mode & S_IWGRP) && !group_may_write(walk, path, status->st_gid))
        return error_set(err, "others can write to %s through its group, gid %u", path,
                         status->st_gid);
    return 0;
}

/* Cuts the next name off the rest of the path. A leading slash is the name "/". */
static const char *next_name(struct walk *walk)
{
    size_t length = *walk->rest == '/' ? 1 : strcspn(walk->rest, "/");
    const char *name = text_copy(walk->arena, walk->rest, length);
    walk->rest += length + strspn(walk->rest + length, "/");
    return name;
}

static int follow(struct walk *walk, int link, const char *path, struct error *err)
{
    if (++walk->links > LINK_LIMIT) {
        errno = ELOOP;
        return error_errno(err, "follow %s", path);
    }
    const char *target = link_read(walk->arena, link, "");
    if (!target)
        return error_errno(err, "follow %s", path);
    walk->rest = path_join(walk->arena, target, walk->rest);
    return 0;
}

/* Opens the checked file with `flags`. Only a trusted owner could have swapped it meanwhile. */
static int reopen(const struct walk *walk, const char *name, const char *path, int flags,
                  struct error *err)
{
    int fd = openat(walk->folder, name, flags | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open %s", path) : fd;
}

static int walk_to_file(struct walk *walk, int flags, struct error *err)
{
    while (*walk->rest) {
        const char *name = next_name(walk);
        const char *path = path_absolute(walk->arena, walk->folder_path, name);
        struct stat status;
        AUTO_CLOSE int entry = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (entry < 0 || fstat(entry, &status) < 0)
            return error_errno(err, "open %s", path);
        if (check(walk, path, &status, err) < 0)
            return -1;

        if (S_ISLNK(status.st_mode)) {
            if (follow(walk, entry, path, err) < 0)
                return -1;
        } else if (S_ISREG(status.st_mode) && !*walk->rest) {
            return flags == O_PATH ? take_fd(&entry) : reopen(walk, name, path, flags, err);
        } else {
            close_fd(&walk->folder);
            walk->folder = take_fd(&entry);
            walk->folder_path = path;
        }
    }
    return error_set(err, "%s is not a regular file", walk->folder_path);
}

int trusted_path_open(struct arena *arena, const char *path, int flags, const struct trust *trust,
                      struct error *err)
{
    struct walk walk = {
        .arena = arena, .trust = trust, .folder = -1, .folder_path = "/", .rest = path};
    int fd = walk_to_file(&walk, flags, err);
    close_fd(&walk.folder);
    return fd;
}
