/* Whole files and folders. `dir` is a descriptor or AT_FDCWD, as for openat. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

static inline bool file_is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* A file as it was when it was last read. All zero if it never was. */
struct file_version {
    struct stat status;
    bool is_settled; /* old enough that a further change would get another time */
};

/* Notes the version that `status` shows, and returns whether the file must now be read again. */
bool file_version_update(struct file_version *version, const struct stat *status);

/*
 * lstat, with "" for `dir` itself, that asks no file server, which may be dead or hung. Fills in
 * only the mode, the size, the count of links and a device's number.
 */
MUST_USE int file_examine_cached(int dir, const char *path, struct stat *status);

/* Says that `name` holds more than `limit` bytes, and returns -1. */
int file_too_large(const char *name, size_t limit, struct error *err);

/* Reads to the end. More than `limit` bytes is an error. `name` is for messages. */
MUST_USE int fd_read_all(struct arena *arena, int fd, const char *name, size_t limit,
                         struct buffer *content, struct error *err);
MUST_USE int file_read(struct arena *arena, int dir, const char *path, size_t limit,
                       struct buffer *content, struct error *err);
/* As file_read, but a file that is absent or unreadable reads as "". */
struct buffer file_read_or_empty(struct arena *arena, int dir, const char *path, size_t limit);

/* As file_read, for an untrusted path: follows no final symlink, and never blocks on a FIFO. */
MUST_USE int file_read_regular(struct arena *arena, int dir, const char *path, size_t limit,
                               struct buffer *content, struct error *err);

/* Returns -1 with errno set. */
MUST_USE int fd_write_all(int fd, const void *data, size_t length);

/* Writes a setting into a file that exists, such as one of /proc or of a cgroup. */
MUST_USE int file_set(int dir, const char *path, const char *value, struct error *err);

/* Makes a file that does not exist. Where it does, the error's code is EEXIST. */
MUST_USE int file_create(const char *path, const char *text, struct error *err);

/* Takes an exclusive flock on a file that writers replace by rename. Returns the locked fd. */
MUST_USE int file_lock(const char *path, struct error *err);

/* Makes or replaces a file so that a reader sees all of it or none. Does not sync. */
MUST_USE int file_replace(int dir, const char *path, mode_t mode, const void *data, size_t length,
                          struct error *err);

/* As file_replace, for a user's document: keeps its mode and owner, and calls fsync. */
MUST_USE int file_save(const char *path, const void *data, size_t length, struct error *err);

struct folder_entry {
    const char *name;
    mode_t type; /* S_IFDIR, S_IFLNK, ... */
};
typedef VECTOR(struct folder_entry) folder_entries;

/* Lists a folder, without "." and "..", in no particular order. */
MUST_USE int folder_list(struct arena *arena, int dir, const char *path, folder_entries *entries,
                         struct error *err);
/* As folder_list, but a folder that is absent or unreadable has no entries. */
folder_entries folder_list_or_empty(struct arena *arena, int dir, const char *path);
/* False too if it cannot be listed. */
bool folder_is_empty(int folder);

/* Makes a private folder, and those above it that are missing. Returns -1 with errno set. */
MUST_USE int folder_make(struct arena *arena, const char *path);

/* The target of a link, or NULL with errno set. */
char *link_read(struct arena *arena, int dir, const char *path);
