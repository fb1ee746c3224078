#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/random.h"

int file_too_large(const char *name, size_t limit, struct error *err)
{
    bool in_mib = limit >= 1 << 20;
    return error_set(err, "%s is larger than the limit of %zu %s", name,
                     limit >> (in_mib ? 20 : 10), in_mib ? "MiB" : "KiB");
}

static int read_to_end(struct arena *arena, int fd, const char *name, size_t expected, size_t limit,
                       struct buffer *content, struct error *err)
{
    enum {
        LEAST_READ = 2048
    };
    *content = (struct buffer){.capacity = expected + LEAST_READ};
    content->data = arena_alloc(arena, content->capacity, 1);
    for (;;) {
        content->data =
            arena_grow(arena, content->data, content->length + LEAST_READ, &content->capacity, 1);
        size_t room = content->capacity - content->length - 1;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, content->data + content->length, room));
        if (got < 0)
            return error_errno(err, "read %s", name);
        if (got == 0)
            return 0;
        content->length += (size_t)got;
        if (content->length > limit)
            return file_too_large(name, limit, err);
    }
}

int fd_read_all(struct arena *arena, int fd, const char *name, size_t limit, struct buffer *content,
                struct error *err)
{
    return read_to_end(arena, fd, name, 0, limit, content, err);
}

int file_read(struct arena *arena, int dir, const char *path, size_t limit, struct buffer *content,
              struct error *err)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open %s", path);
    return fd_read_all(arena, fd, path, limit, content, err);
}

struct buffer file_read_or_empty(struct arena *arena, int dir, const char *path, size_t limit)
{
    struct buffer content;
    struct error ignored;
    bool is_read = file_read(arena, dir, path, limit, &content, &ignored) == 0;
    return is_read ? content : (struct buffer){.data = text_duplicate(arena, "")};
}

int file_read_regular(struct arena *arena, int dir, const char *path, size_t limit,
                      struct buffer *content, struct error *err)
{
    AUTO_CLOSE int fd =
        openat(dir, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is no regular file", path);
    if ((uintmax_t)status.st_size > limit)
        return file_too_large(path, limit, err);
    return read_to_end(arena, fd, path, (size_t)status.st_size, limit, content, err);
}

int fd_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
        if (wrote < 0)
            return -1;
        done += (size_t)wrote;
    }
    return 0;
}

int file_set(int dir, const char *path, const char *value, struct error *err)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, value, strlen(value)) < 0)
        return error_errno(err, "write \"%s\" to %s", value, path);
    return 0;
}

int file_create(const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return error_errno(err, "create %s", path);
    if (fd_write_all(file, text, strlen(text)) == 0)
        return 0;
    error_errno(err, "write %s", path);
    unlink(path);
    return -1;
}

int file_lock(const char *path, struct error *err)
{
    for (;;) {
        AUTO_CLOSE int file = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC); /* as NFS wants it */
        struct stat locked, named;
        if (file < 0 || TEMP_FAILURE_RETRY(flock(file, LOCK_EX)) < 0 || fstat(file, &locked) < 0 ||
            stat(path, &named) < 0)
            return error_errno(err, "lock %s", path);
        /* Try again if the lock's last holder has renamed another file over the path. */
        if (file_is_same(&locked, &named))
            return take_fd(&file);
    }
}

static int try_to_give(int fd, uid_t owner, gid_t group)
{
    return fchown(fd, owner, group) < 0 && errno != EPERM && errno != EINVAL ? -1 : 0;
}

/* Gives `fd` the mode of `old`, and its owner and group where fchown allows; then calls fsync. */
static int make_like(int fd, const struct stat *old)
{
    if (try_to_give(fd, (uid_t)-1, old->st_gid) < 0 || try_to_give(fd, old->st_uid, (gid_t)-1) < 0)
        return -1;
    return fchmod(fd, old->st_mode & ACCESSPERMS) < 0 ? -1 : fsync(fd);
}

static int replace(int dir, const char *path, mode_t mode, const struct stat *old, const void *data,
                   size_t length, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *unique = random_digits(&arena, 8);
    if (!unique)
        return error_errno(err, "name a draft of %s", path);
    const char *draft = text_format(&arena, "%s.%s", path, unique);

    AUTO_CLOSE int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_errno(err, "create %s", path);
    if (fd_write_all(fd, data, length) < 0 || (old && make_like(fd, old) < 0) ||
        renameat(dir, draft, dir, path) < 0) {
        error_errno(err, "write %s", path);
        unlinkat(dir, draft, 0);
        return -1;
    }
    return 0;
}

int file_replace(int dir, const char *path, mode_t mode, const void *data, size_t length,
                 struct error *err)
{
    return replace(dir, path, mode, NULL, data, length, err);
}

int file_save(const char *path, const void *data, size_t length, struct error *err)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    return replace(AT_FDCWD, path, exists ? 0600 : 0644, exists ? &old : NULL, data, length, err);
}

bool file_version_update(struct file_version *version, const struct stat *status)
{
    const time_t coarsest_stamp = 2; /* in seconds, on FAT */
    const struct stat *known = &version->status;
    if (version->is_settled && file_is_same(status, known) && status->st_size == known->st_size &&
        nanoseconds_of(status->st_ctim) == nanoseconds_of(known->st_ctim))
        return false;
    *version = (struct file_version){*status, status->st_ctime < time(NULL) - coarsest_stamp};
    return true;
}

int file_examine_cached(int dir, const char *path, struct stat *status)
{
    struct statx found;
    if (statx(dir, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_MODE | STATX_SIZE | STATX_NLINK, &found) < 0)
        return -1;
    *status = (struct stat){.st_mode = found.stx_mode,
                            .st_size = (off_t)found.stx_size,
                            .st_nlink = found.stx_nlink,
                            .st_rdev = makedev(found.stx_rdev_major, found.stx_rdev_minor)};
    return 0;
}

/* Some file systems leave the type out of their listings. */
static mode_t entry_type(int folder, const struct dirent64 *entry)
{
    struct stat status;
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return status.st_mode & S_IFMT;
    return DTTOIF(entry->d_type);
}

int folder_list(struct arena *arena, int dir, const char *path, folder_entries *entries,
                struct error *err)
{
    AUTO_CLOSE int folder = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(err, "list %s", path);

    *entries = (folder_entries){0};
    struct dirent64 batch[32];
    for (ssize_t size; (size = getdents64(folder, batch, sizeof(batch))) != 0;) {
        if (size < 0)
            return error_errno(err, "list %s", path);
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)batch + at);
            at += entry->d_reclen;
            if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
                continue;
            const char *name = text_duplicate(arena, entry->d_name);
            VECTOR_PUSH(arena, entries, (struct folder_entry){name, entry_type(folder, entry)});
        }
    }
    return 0;
}

folder_entries folder_list_or_empty(struct arena *arena, int dir, const char *path)
{
    folder_entries entries;
    struct error ignored;
    return folder_list(arena, dir, path, &entries, &ignored) == 0 ? entries : (folder_entries){0};
}

bool folder_is_empty(int folder)
{
    AUTO_ARENA struct arena arena = {0};
    folder_entries entries;
    struct error ignored;
    return folder_list(&arena, folder, ".", &entries, &ignored) == 0 && !entries.count;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each component
int folder_make(struct arena *arena, const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || folder_make(arena, path_parent(arena, path)) < 0)
        return -1;
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -1;
}

char *link_read(struct arena *arena, int dir, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir, path, target, sizeof(target));
    return length < 0 ? NULL : text_copy(arena, target, (size_t)length);
}
