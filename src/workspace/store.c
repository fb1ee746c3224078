#include "workspace/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/random.h"
#include "base/tree.h"
#include "format/json_reader.h"
#include "format/json_text.h"
#include "format/log.h"
#include "policy/stores.h"

#define RECORD "record.json"
#define DATA "data"

enum {
    FORMAT_VERSION = 2, /* format 1 lacks `prepared` and `booted`, and has shorter stamps */
    ID_LENGTH = 8,
};

static bool is_id(const char *text)
{
    return strlen(text) == ID_LENGTH && strspn(text, "0123456789abcdef") == ID_LENGTH;
}

/* Where it cannot be opened, its `folder` is -1 and errno says why. */
static struct workspace *attach(struct arena *arena, int store, const char *store_path,
                                const char *id)
{
    struct workspace *workspace = ARENA_NEW(arena, struct workspace);
    *workspace = (struct workspace){.arena = arena, .id = id};
    workspace->data = workspace->lower = workspace->upper = workspace->merged = -1;
    workspace->path = path_join(arena, store_path, id);
    workspace->data_path = link_read(arena, store, path_join(arena, id, DATA))
                               ?: path_join(arena, workspace->path, DATA);
    workspace->store = fcntl(store, F_DUPFD_CLOEXEC, 0);
    workspace->folder =
        openat(workspace->store, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return workspace;
}

void workspace_close(struct workspace *workspace)
{
    int *const open[] = {&workspace->merged, &workspace->upper,  &workspace->lower,
                         &workspace->data,   &workspace->folder, &workspace->store};
    for (size_t i = 0; i < ARRAY_LENGTH(open); i++)
        close_fd(open[i]);
}

bool workspace_has(const struct workspace *workspace, const char *mark)
{
    /* Other errors count as present, since a missing mark can get the job's work deleted. */
    return faccessat(workspace->folder, mark, F_OK, 0) == 0 || errno != ENOENT;
}

int workspace_mark(const struct workspace *workspace, const char *mark, struct error *err)
{
    if (mknodat(workspace->folder, mark, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return error_errno(err, "make %s/%s", workspace->path, mark);
    return 0;
}

void workspace_unmark(const struct workspace *workspace, const char *mark)
{
    unlinkat(workspace->folder, mark, 0);
}

bool workspace_is_after_start(const struct workspace *workspace, struct timespec time)
{
    const int64_t second = nanoseconds_of((struct timespec){.tv_sec = 1});
    if (time.tv_sec != workspace->started / second)
        return time.tv_sec > workspace->started / second;
    return workspace->whole_seconds || time.tv_nsec > workspace->started % second;
}

void workspace_await_time(int64_t time)
{
    /* Files are dated by a clock that lags. The loop also ends if the time is set back. */
    while (clock_nanoseconds(CLOCK_REALTIME_COARSE) <= time &&
           clock_nanoseconds(CLOCK_REALTIME) >= time)
        usleep(100);
}

int workspace_mark_now(const struct workspace *workspace, const char *mark, struct error *err)
{
    const int64_t second = nanoseconds_of((struct timespec){.tv_sec = 1});
    int64_t now = clock_nanoseconds(CLOCK_REALTIME);
    workspace_await_time(now);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {now / second, now % second}};
    if (workspace_mark(workspace, mark, err) < 0)
        return -1;
    if (utimensat(workspace->folder, mark, times, 0) < 0)
        return error_errno(err, "date %s/%s", workspace->path, mark);
    return 0;
}

int64_t workspace_mark_time(const struct workspace *workspace, const char *mark)
{
    struct stat status;
    return fstatat(workspace->folder, mark, &status, 0) < 0 ? 0 : nanoseconds_of(status.st_mtim);
}

/* Whoever works on it holds the lock alone. This look shares it for an instant. */
static bool is_in_use(const struct workspace *workspace)
{
    if (flock(workspace->folder, LOCK_SH | LOCK_NB) < 0)
        return true;
    flock(workspace->folder, LOCK_UN);
    return false;
}

static int refuse_in_use(struct error *err)
{
    return error_set(err, "its job or a commit is running; wait for that to end");
}

int workspace_lock(const struct workspace *workspace, struct error *err)
{
    while (flock(workspace->folder, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, "lock %s", workspace->path);
        if (is_in_use(workspace))
            return refuse_in_use(err);
        usleep(1000);
    }
    return 0;
}

int workspace_lock_shared(const struct workspace *workspace, struct error *err)
{
    if (flock(workspace->folder, LOCK_SH | LOCK_NB) == 0)
        return 0;
    return errno == EWOULDBLOCK ? refuse_in_use(err) : error_errno(err, "lock %s", workspace->path);
}

const char *workspace_state(const struct workspace *workspace)
{
    if (is_in_use(workspace))
        return "running";
    if (workspace_has(workspace, MARK_COMMITTING))
        return "half-committed";
    return workspace_has(workspace, MARK_SAVED) ? "kept" : "interrupted";
}

int workspace_record(const struct workspace *workspace, struct error *err)
{
    struct arena *arena = workspace->arena;
    struct json *record = json_object(arena);
    json_add(record, "version", json_int(arena, FORMAT_VERSION));
    json_add(record, "workdir", json_string(arena, workspace->workdir));
    json_add(record, "inode", json_uint(arena, workspace->inode));
    json_add(record, "created", json_string(arena, workspace->created));
    json_add(record, "boot", json_string(arena, workspace->boot));
    json_add(record, "started", json_int(arena, workspace->started));
    json_add(record, "prepared", json_int(arena, workspace->prepared));
    json_add(record, "booted", json_int(arena, workspace->booted));
    json_add(record, "in_memory", json_bool(arena, workspace->in_memory));
    json_add(record, "placeholders", json_strings(arena, &workspace->placeholders));
    json_add(record, "git_indexes", json_strings(arena, &workspace->git_indexes));
    const char *text = json_format(arena, record, JSON_INDENTED);
    return file_replace(workspace->folder, RECORD, 0600, text, strlen(text), err);
}

static int read_record(struct workspace *workspace, struct error *err)
{
    struct json_reader reader = {.arena = workspace->arena, .err = err};
    const struct json *document = json_load(workspace->arena, workspace->folder, RECORD, err);
    if (!document)
        return -1;
    const struct json *record = json_read_object(&reader, document, NULL);
    unsigned version = (unsigned)json_read_uint(&reader, record, "version", UINT32_MAX, 0);
    if (version < 1 || version > FORMAT_VERSION)
        return error_set(
            err,
            "it has format %u, and this program reads formats 1 to %d; use the version "
            "of " PACKAGE_NAME " that made it",
            version, FORMAT_VERSION);
    workspace->workdir = json_need_string(&reader, record, "workdir");
    workspace->inode = json_read_uint(&reader, record, "inode", UINT64_MAX, 0);
    workspace->created = json_need_string(&reader, record, "created");
    workspace->boot = json_read_string(&reader, record, "boot");
    workspace->started = json_read_int(&reader, record, "started", 0, INT64_MAX, 0);
    workspace->prepared = json_read_int(&reader, record, "prepared", 0, INT64_MAX, 0);
    workspace->booted = json_read_int(&reader, record, "booted", INT64_MIN, INT64_MAX, 0);
    workspace->in_memory = json_read_bool(&reader, record, "in_memory");
    workspace->placeholders = json_read_strings(&reader, record, "placeholders");
    workspace->git_indexes = json_read_strings(&reader, record, "git_indexes");
    return reader.failed ? -1 : 0;
}

struct workspace *workspace_open(struct arena *arena, const char *home, const char *id,
                                 struct error *err)
{
    const char *path = store_of_records(arena, home);
    *err = (struct error){.code = ENOENT};
    AUTO_CLOSE int store = is_id(id) ? store_open(path, LINKS_FOLLOWED, err) : -1;
    if (store >= 0) {
        struct workspace *workspace = attach(arena, store, path, id);
        if (workspace->folder < 0)
            error_errno(err, "open it");
        else if (read_record(workspace, err) == 0)
            return workspace;
        workspace_close(workspace);
    }
    if (err->code != ENOENT) {
        error_context(err, "read the workspace %s/%s", path, id);
        return NULL;
    }
    error_set(err, "there is no workspace %s; see `" PACKAGE_NAME " workspace list`", id);
    err->code = ENOENT;
    return NULL;
}

int workspace_ids(struct arena *arena, const char *home, string_list *ids, struct error *err)
{
    *ids = (string_list){0};
    folder_entries entries;
    if (folder_list(arena, AT_FDCWD, store_of_records(arena, home), &entries, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    VECTOR_FOREACH (entry, &entries)
        if (is_id(entry->name))
            VECTOR_PUSH(arena, ids, entry->name);
    string_list_sort(ids);
    return 0;
}

/* One that is in use is being finished. */
static bool is_half_committed_to(struct workspace *other, const char *workdir)
{
    struct error unreadable;
    return other->folder >= 0 && workspace_has(other, MARK_COMMITTING) && !is_in_use(other) &&
           read_record(other, &unreadable) == 0 &&
           (path_below(other->workdir, workdir) || path_below(workdir, other->workdir));
}

int workspace_check_others(const struct workspace *workspace, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    folder_entries entries;
    if (folder_list(&arena, workspace->store, ".", &entries, err) < 0)
        return -1;
    VECTOR_FOREACH (entry, &entries) {
        struct workspace *other =
            attach(&arena, workspace->store, path_parent(&arena, workspace->path), entry->name);
        bool half = is_id(entry->name) && is_half_committed_to(other, workspace->workdir);
        workspace_close(other);
        if (half)
            return error_set(err,
                             "%s is half committed; finish that with `" PACKAGE_NAME
                             " workspace commit %s`, or give it up with `drop --force`",
                             other->workdir, other->id);
    }
    return 0;
}

static bool is_stored_elsewhere(const struct workspace *workspace)
{
    return !path_below(workspace->data_path, workspace->path);
}

int workspace_open_data(struct workspace *workspace, struct error *err)
{
    enum link_rule links = is_stored_elsewhere(workspace) ? LINKS_REFUSED : LINKS_FOLLOWED;
    if (workspace->data < 0)
        workspace->data = store_open(workspace->data_path, links, err);
    return workspace->data < 0 ? -1 : 0;
}

/* A coarse clock dates a folder on the second by chance, so ask with a file that has no name. */
static bool keeps_fractions(int folder)
{
    AUTO_CLOSE int file = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    struct stat status;
    return file >= 0 && futimens(file, (struct timespec[]){{1, 1}, {1, 1}}) == 0 &&
           fstat(file, &status) == 0 && status.st_mtim.tv_nsec;
}

int workspace_open_workdir(struct workspace *workspace, struct error *err)
{
    close_fd(&workspace->lower);
    workspace->lower = in_host_open(workspace->workdir, LINKS_REFUSED);
    struct stat status;
    if (workspace->lower < 0 || fstat(workspace->lower, &status) < 0)
        return error_errno(err, "open %s", workspace->workdir);
    if (workspace->inode && workspace->inode != status.st_ino)
        return error_set(err,
                         "%s is no longer the folder that the job started with; move that back, or "
                         "drop the workspace",
                         workspace->workdir);
    workspace->inode = status.st_ino;
    workspace->whole_seconds = !status.st_atim.tv_nsec && !status.st_mtim.tv_nsec &&
                               !status.st_ctim.tv_nsec && !keeps_fractions(workspace->lower);
    return 0;
}

static int remove_data_elsewhere(const struct workspace *workspace, struct error *err)
{
    struct arena *arena = workspace->arena;
    AUTO_CLOSE int store = store_open(path_parent(arena, workspace->data_path), LINKS_REFUSED, err);
    if (store < 0)
        return err->code == ENOENT ? 0 : -1;
    return tree_remove(store, workspace->id, err);
}

int workspace_remove(struct workspace *workspace, struct error *err)
{
    close_fd(&workspace->merged);
    /* First, and on the disk: what is left after a crash must not pass for the job's changes. */
    if (unlinkat(workspace->folder, RECORD, 0) < 0 && errno != ENOENT)
        return error_errno(err, "remove %s", workspace->path);
    if (workspace_has(workspace, MARK_WANTED) && fsync(workspace->folder) < 0)
        return error_errno(err, "remove %s", workspace->path);

    if ((is_stored_elsewhere(workspace) && remove_data_elsewhere(workspace, err) < 0) ||
        tree_remove(workspace->store, workspace->id, err) < 0)
        return error_context(err, "remove %s", workspace->path);
    return 0;
}

static bool is_litter(struct workspace *workspace)
{
    struct error unreadable;
    return !workspace_has(workspace, RECORD) ||
           (!workspace_has(workspace, MARK_WANTED) && read_record(workspace, &unreadable) == 0);
}

static void sweep(struct arena *arena, int store, const char *home)
{
    string_list ids;
    struct error err = {0};
    if (flock(store, LOCK_EX | LOCK_NB) < 0 || workspace_ids(arena, home, &ids, &err) < 0)
        return;
    VECTOR_FOREACH (id, &ids) {
        struct workspace *workspace = attach(arena, store, store_of_records(arena, home), *id);
        /* Its launcher may mark it and end between the first look and the lock. */
        if (workspace->folder >= 0 && is_litter(workspace) &&
            workspace_lock(workspace, &err) == 0 && is_litter(workspace) &&
            workspace_remove(workspace, &err) < 0)
            log_warning("%s", err.message);
        workspace_close(workspace);
    }
}

/* The lock on the store keeps a sweep from the folder until that has a lock of its own. */
static struct workspace *claim(struct arena *arena, int store, const char *path)
{
    const char *id = random_digits(arena, ID_LENGTH);
    if (!id || flock(store, LOCK_SH) < 0 || mkdirat(store, id, 0700) < 0)
        return NULL;
    struct workspace *workspace = attach(arena, store, path, id);
    bool locked = workspace->folder >= 0 && flock(workspace->folder, LOCK_EX) == 0;
    return locked && flock(store, LOCK_UN) == 0 ? workspace : NULL;
}

static int make_data(struct workspace *workspace, const struct workdir *workdir, struct error *err)
{
    struct arena *arena = workspace->arena;
    if (!workdir->storage)
        return mkdirat(workspace->folder, DATA, 0700) < 0
                   ? error_errno(err, "make %s", workspace->data_path)
                   : 0;

    const char *path = store_of_data(arena, workdir);
    AUTO_CLOSE int store = store_open(path, LINKS_REFUSED, err);
    if (store < 0)
        return -1;
    workspace->data_path = path_join(arena, path, workspace->id);
    if (symlinkat(workspace->data_path, workspace->folder, DATA) < 0 ||
        mkdirat(store, workspace->id, 0700) < 0)
        return error_errno(err, "make %s", workspace->data_path);
    return 0;
}

struct workspace *workspace_create(struct arena *arena, const char *home,
                                   const struct workdir *workdir, struct error *err)
{
    const char *path = store_of_records(arena, home);
    AUTO_CLOSE int store = store_open(path, LINKS_FOLLOWED, err);
    if (store < 0)
        return NULL;
    sweep(arena, store, home);

    struct workspace *workspace = claim(arena, store, path);
    if (!workspace) {
        error_errno(err, "make a workspace in %s", path);
        return NULL;
    }
    workspace->workdir = workdir->path;
    workspace->created = text_timestamp(arena);
    workspace->in_memory = workdir->disk != 0;
    return make_data(workspace, workdir, err) < 0 ? NULL : workspace;
}
