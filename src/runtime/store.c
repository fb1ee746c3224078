#include "runtime/store.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/tree.h"
#include "format/json_text.h"
#include "format/log.h"

#define RECORD "record"
/* Every later format must begin its record alike, or this one would take it for a leftover. */
#define FORMAT_LINE "format 1"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

enum {
    RECORD_LIMIT = 4 * JSON_SIZE_LIMIT,
    /* A mode bit of the entry's folder: mkdir sets it atomically, and one stat shows it. */
    EPHEMERAL_MARK = S_ISVTX,
};

static bool is_id(const char *name)
{
    size_t length = strspn(name, ID_CHARACTERS);
    return length > 0 && length <= NAME_MAX && !name[length] && name[0] != '.';
}

int runtime_list(struct runtime *runtime, string_list *ids, struct error *err)
{
    const char *root = runtime_state_root(runtime, err);
    folder_entries entries;
    if (!root || folder_list(runtime->arena, AT_FDCWD, root, &entries, err) < 0)
        return -1;
    *ids = (string_list){0};
    VECTOR_FOREACH (entry, &entries)
        if (S_ISDIR(entry->type) && is_id(entry->name))
            VECTOR_PUSH(runtime->arena, ids, entry->name);
    string_list_sort(ids);
    return 0;
}

static int open_folder(int dir, const char *path)
{
    return openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int store_open_cache(struct runtime *runtime)
{
    struct error ignored;
    const char *root = runtime_state_root(runtime, &ignored);
    if (!root)
        return -1;
    const char *path = text_format(runtime->arena, "%s/.seccomp", root);
    int cache = open_folder(AT_FDCWD, path);
    if (cache < 0 && (mkdir(path, 0700) == 0 || errno == EEXIST))
        cache = open_folder(AT_FDCWD, path);
    return cache;
}

int entry_name(struct runtime *runtime, const char *id, struct entry *entry, struct error *err)
{
    *entry = (struct entry){.arena = runtime->arena, .id = id, .folder = -1, .record = -1};
    if (!is_id(id))
        return error_of_kind(err, ERROR_USAGE,
                             "\"%s\" is not a container id: use up to %d letters, digits and _+-. "
                             "and do not start with a dot",
                             id, NAME_MAX);
    const char *root = runtime_state_root(runtime, err);
    if (!root)
        return -1;
    entry->path = text_format(runtime->arena, "%s/%s", root, id);
    return 0;
}

/* containerd and podman look for these words. */
static int missing(const struct entry *entry, struct error *err)
{
    error_set(err, "container %s does not exist", entry->id);
    err->code = ENOENT;
    return -1;
}

int entry_open(struct entry *entry, struct error *err)
{
    close_fd(&entry->folder);
    entry->folder = open_folder(AT_FDCWD, entry->path);
    if (entry->folder >= 0)
        return 0;
    return errno == ENOENT ? missing(entry, err) : error_errno(err, "open %s", entry->path);
}

/* Whether the path still names our open folder, which may have been removed and its id reused. */
static bool is_in_place(const struct entry *entry)
{
    struct stat held;
    struct stat named;
    return fstat(entry->folder, &held) == 0 && lstat(entry->path, &named) == 0 &&
           held.st_ino == named.st_ino;
}

int entry_lock(struct entry *entry, struct error *err)
{
    if (TEMP_FAILURE_RETRY(flock(entry->folder, LOCK_EX)) < 0)
        return error_errno(err, "lock %s", entry->path);
    return is_in_place(entry) ? 0 : missing(entry, err);
}

void entry_unlock(struct entry *entry)
{
    flock(entry->folder, LOCK_UN);
}

static bool is_locked(int dir, const char *path)
{
    AUTO_CLOSE int file = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? errno != ENOENT : flock(file, LOCK_SH | LOCK_NB) < 0;
}

bool entry_is_locked_by_another(const struct entry *entry)
{
    return is_locked(entry->folder, ".");
}

static int exists_already(const struct entry *entry, struct error *err)
{
    return error_set(err, "container %s already exists; choose another id, or delete it",
                     entry->id);
}

static int make_locked_folder(struct entry *entry, bool ephemeral, struct error *err)
{
    for (;;) {
        if (mkdir(entry->path, ephemeral ? 0700 | EPHEMERAL_MARK : 0700) < 0)
            return errno == EEXIST ? exists_already(entry, err)
                                   : error_errno(err, "make %s", entry->path);
        if (entry_open(entry, err) == 0 && entry_lock(entry, err) == 0)
            return 0;
        /* Until it is locked, another process may take it for a leftover and remove it. */
        if (err->code != ENOENT) {
            rmdir(entry->path);
            return -1;
        }
    }
}

int entry_claim(struct entry *entry, bool ephemeral, struct error *err)
{
    static const char first_line[] = FORMAT_LINE "\n";
    if (make_locked_folder(entry, ephemeral, err) < 0)
        return -1;
    entry->record =
        openat(entry->folder, RECORD, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (entry->record < 0 && errno == EEXIST)
        return exists_already(entry, err);
    if (entry->record >= 0 && (!ephemeral || flock(entry->record, LOCK_EX) == 0) &&
        fd_write_all(entry->record, first_line, strlen(first_line)) == 0)
        return 0;

    error_errno(err, "write %s/" RECORD, entry->path);
    unlinkat(entry->folder, RECORD, 0);
    rmdir(entry->path);
    return -1;
}

bool entry_is_ephemeral(const struct entry *entry)
{
    struct stat status;
    return fstat(entry->folder, &status) == 0 && status.st_mode & EPHEMERAL_MARK;
}

bool entry_lock_if_abandoned(struct entry *entry)
{
    struct stat status;
    struct error ignored;
    return lstat(entry->path, &status) == 0 && status.st_mode & EPHEMERAL_MARK &&
           entry_open(entry, &ignored) == 0 && entry_is_ephemeral(entry) &&
           flock(entry->folder, LOCK_EX | LOCK_NB) == 0 && is_in_place(entry) &&
           !is_locked(entry->folder, RECORD);
}

int entry_read(struct entry *entry, struct error *err)
{
    struct buffer content;
    entry->lines = (string_list){0};
    if (file_read(entry->arena, entry->folder, RECORD, RECORD_LIMIT, &content, err) < 0)
        return err->code == ENOENT ? 0 : error_context(err, "%s", entry->path);

    for (char *line = content.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        VECTOR_PUSH(entry->arena, &entry->lines, line);
    }
    if (entry->lines.count > 0 && !text_equal(entry->lines.items[0], FORMAT_LINE))
        return error_set(err,
                         "%s has \"%.40s\", and this program reads " FORMAT_LINE
                         "; use the version of " PACKAGE_NAME " that made the container",
                         entry->path, text_printable(entry->arena, entry->lines.items[0]));
    return 0;
}

int entry_get(const struct entry *entry, const char *key, struct json **value, struct error *err)
{
    *value = NULL;
    for (size_t i = entry->lines.count; i-- > 0;) {
        const char *rest = text_after(entry->lines.items[i], key);
        if (!rest || *rest != ' ')
            continue;
        *value = json_parse(entry->arena, key, rest, strlen(rest), err);
        return *value ? 0 : error_context(err, "%s/" RECORD " is damaged", entry->path);
    }
    return 0;
}

int entry_put(struct entry *entry, const char *key, const struct json *value, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    log_debug("container %s: %s %s", entry->id, key, value->text ?: "recorded");
    const char *parts[] = {key, " ", json_format(&arena, value, JSON_COMPACT), "\n"};
    const char *line = text_join(&arena, &(string_list){parts, .count = ARRAY_LENGTH(parts)}, "");
    if (entry->record < 0)
        entry->record = openat(entry->folder, RECORD, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (entry->record < 0 || fd_write_all(entry->record, line, strlen(line)) < 0)
        return error_errno(err, "write %s/" RECORD, entry->path);
    return 0;
}

int entry_remove(struct entry *entry, struct error *err)
{
    unlinkat(entry->folder, RECORD, 0);
    return rmdir(entry->path) == 0 ? 0 : tree_remove(AT_FDCWD, entry->path, err);
}

void entry_close(struct entry *entry)
{
    close_fd(&entry->record);
    close_fd(&entry->folder);
}
