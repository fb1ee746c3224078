/* Copies what is in one folder into another, for tmpcopyup. */
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "rootfs/internal.h"

enum {
    DEPTH_LIMIT = 256 /* each level holds two descriptors */
};

/* A pair of folders. */
struct level {
    int from, to;
    const char *path;
    unsigned depth;
};

static int copy_level(const struct level *level, struct error *err);

static int copy_content(const struct level *level, const char *name)
{
    AUTO_CLOSE int from =
        openat(level->from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (from < 0)
        return -1;
    AUTO_CLOSE int to = openat(level->to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -1;
    for (;;) {
        ssize_t sent = sendfile(to, from, NULL, INT_MAX);
        if (sent <= 0)
            return (int)sent;
    }
}

static int copy_node(struct arena *arena, const struct level *level, const char *name,
                     const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return mkdirat(level->to, name, 0700);
    if (S_ISREG(status->st_mode))
        return copy_content(level, name);
    if (!S_ISLNK(status->st_mode))
        return mknodat(level->to, name, status->st_mode, status->st_rdev);
    const char *target = link_read(arena, level->from, name);
    return target ? symlinkat(target, level->to, name) : -1;
}

/* The owner first, as changing it clears the setuid bit. */
static int copy_metadata(int folder, const char *name, const struct stat *status)
{
    mode_t mode = status->st_mode & ALLPERMS;
    if (fchownat(folder, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != EINVAL)
            return -1;
        mode &= ~(mode_t)(S_ISUID | S_ISGID); /* The owner is unmapped, so it would be root's. */
    }
    if (!S_ISLNK(status->st_mode) && fchmodat(folder, name, mode, 0) < 0)
        return -1;
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    return utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static int copy_entry(struct arena *arena, const struct level *level, const char *name,
                      struct error *err)
{
    const char *path = path_join(arena, level->path, name);
    struct stat status;
    if (fstatat(level->from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        copy_node(arena, level, name, &status) < 0)
        return error_errno(err, "copy %s", path);

    if (S_ISDIR(status.st_mode)) {
        const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        AUTO_CLOSE int from = openat(level->from, name, flags);
        AUTO_CLOSE int to = from < 0 ? -1 : openat(level->to, name, flags);
        if (to < 0)
            return error_errno(err, "copy %s", path);
        if (copy_level(&(struct level){from, to, path, level->depth + 1}, err) < 0)
            return -1;
    }
    if (copy_metadata(level->to, name, &status) < 0)
        return error_errno(err, "copy the owner, mode and times of %s", path);
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static int copy_level(const struct level *level, struct error *err)
{
    if (level->depth > DEPTH_LIMIT)
        return error_set(err, "copy %s: it lies more than %d folders deep", level->path,
                         DEPTH_LIMIT);
    AUTO_ARENA struct arena arena = {0};
    folder_entries entries;
    if (folder_list(&arena, level->from, ".", &entries, err) < 0)
        return error_context(err, "copy %s", level->path);
    VECTOR_FOREACH (entry, &entries)
        if (copy_entry(&arena, level, entry->name, err) < 0)
            return -1;
    return 0;
}

int copy_folder(int from, int to, const char *path, struct error *err)
{
    return copy_level(&(struct level){from, to, path, 0}, err);
}
