/*
 * Lists what the job changed. The upper layer says where to look, so the cost is that of the
 * changes. Where the job removed or replaced a whole folder, the layer does not say what was in it:
 * an entry of the host's counts as deleted only if it is known to have been there for the job.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/path.h"
#include "linux/namespaces.h"
#include "protect/placeholders.h"
#include "workspace/baseline.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/stamp.h"

/* A path, as the host has it and as the job left it. */
struct entry {
    struct entry *parent;
    struct host_entry host;
    struct stat job; /* the mode is 0 where the job has nothing */
    struct source source;
    bool in_upper; /* as a file, a folder or a whiteout */
    bool copied;   /* the job's version began as one of the host's */
    bool conflict;
    size_t listed; /* its position among the changes, counting from 1 */

    /* For a folder of the job's. */
    const char *shown; /* the host's folder whose entries show through it, or NULL */
    bool idle;         /* it is in the upper layer only for the sake of placeholders */
};

/* An entry, with both versions open. Either may be -1. */
struct pair {
    struct entry *entry;
    int host, job;
};

/* A folder that is being looked into. A descriptor is -1 where there is no such folder. */
struct folder {
    struct entry *entry;
    struct host_folder host;
    int upper;
    int shown;
};

struct scan {
    const struct workspace *workspace;
    struct arena *arena;
    change_list *changes;
    VECTOR(struct entry *) folders; /* to look into */
    struct map placeholders;
    struct map index;
    struct map linked; /* the identities of changed files that have several names */
    bool names_hidden; /* some of those names may be anywhere */
    bool everywhere;   /* so this pass looks into every folder */
};

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The job's folder adds to the host's of the same path, and hides nothing of it. */
static bool is_merged(const struct entry *folder)
{
    return folder->shown && text_equal(folder->shown, folder->host.path);
}

static const char *identity_of(struct arena *arena, const struct entry *entry)
{
    const struct stat *status = &entry->job;
    if (!status->st_mode || S_ISDIR(status->st_mode) ||
        (status->st_nlink < 2 && entry->source.layer != LAYER_INDEX))
        return NULL;
    /* A workdir that holds the storage has the upper layer's files among its own. */
    return text_format(arena, "%s:%jx", entry->source.layer == LAYER_LOWER ? "host" : "job",
                       (uintmax_t)status->st_ino);
}

static bool has_listed_name(const struct scan *scan, const struct entry *entry)
{
    AUTO_ARENA struct arena arena = {0};
    const char *identity = identity_of(&arena, entry);
    return identity && map_get(&scan->linked, identity);
}

static void list_one(struct scan *scan, struct entry *entry, int host, bool passed)
{
    const struct stat *status = &entry->host.status;
    bool conflict = entry->conflict || (status->st_mode && !entry->host.unchanged);
    const struct change change = {
        .path = entry->host.path,
        .before = status->st_mode & S_IFMT,
        .after = entry->job.st_mode & S_IFMT,
        .passed = passed,
        .stamp = conflict ? STAMP_CONFLICT : stamp_of(scan->arena, host, status),
        .source = entry->source,
        .identity = identity_of(scan->arena, entry),
    };
    VECTOR_PUSH(scan->arena, scan->changes, change);
    entry->listed = scan->changes->count;
    if (change.identity) {
        map_put(scan->arena, &scan->linked, change.identity, scan);
        scan->names_hidden |= entry->source.layer == LAYER_LOWER;
    }
}

static void list(struct scan *scan, struct entry *entry, int host, bool passed)
{
    list_one(scan, entry, host, passed);
    for (struct entry *above = entry->parent; above && !above->listed; above = above->parent)
        list_one(scan, above, -1, S_ISDIR(above->host.status.st_mode));
}

/* The job removed a folder with an entry that it never saw, which not even --force deletes. */
static void blame_folder(struct scan *scan, struct entry *folder)
{
    if (!folder->listed)
        list(scan, folder, -1, false);
    struct change *change = &scan->changes->items[folder->listed - 1];
    change->passed = false;
    change->stamp = STAMP_CONFLICT;
}

/* Returns whether the job saw what it no longer has. */
static bool compare_deleted(struct scan *scan, const struct pair *pair)
{
    struct entry *entry = pair->entry;
    bool by_name = entry->in_upper && is_merged(entry->parent) && entry->parent->host.original;
    bool seen = entry->host.unchanged || entry->host.original || by_name;
    if (seen)
        list(scan, entry, pair->host, false);
    else
        blame_folder(scan, entry->parent);
    return seen;
}

/* Whether the job set the mtime itself: adding or removing an entry sets it to the ctime. */
static bool has_chosen_time(const struct scan *scan, const struct stat *folder)
{
    const struct timespec *time = &folder->st_mtim;
    return !workspace_is_after_start(scan->workspace, *time) ||
           time->tv_sec > folder->st_ctim.tv_sec;
}

static int metadata_equal(const struct scan *scan, const struct pair *pair)
{
    if (!pair->entry->parent && !workspace_has(scan->workspace, MARK_ROOT_COPIED))
        return pair->entry->host.status.st_mode == pair->entry->job.st_mode;
    return node_metadata_equal(pair->host, pair->job);
}

static int compare_folders(struct scan *scan, const struct pair *pair)
{
    struct entry *entry = pair->entry;
    if (entry->idle || (!entry->in_upper && is_merged(entry)))
        return 0;
    int equal = metadata_equal(scan, pair);
    if (equal < 0)
        return -1;
    if (!equal || entry->conflict)
        list(scan, entry, pair->host, false);
    else if (entry->host.unchanged && !same_time(entry->host.status.st_mtim, entry->job.st_mtim))
        list(scan, entry, pair->host, !has_chosen_time(scan, &entry->job));
    return 0;
}

/* Whether leaving the host's file in place gives it the other names that the job's has. */
static bool has_same_names(const struct scan *scan, const struct pair *pair)
{
    const struct entry *entry = pair->entry;
    const char *indexed = layers_find_in_index(&scan->index, pair->host);
    struct stat copy;
    AUTO_CLOSE int node = -1;
    if (indexed)
        return layers_find(scan->workspace, (struct source){LAYER_INDEX, indexed}, &node, &copy) ==
                   0 &&
               copy.st_dev == entry->job.st_dev && copy.st_ino == entry->job.st_ino;
    /* A rootless overlay parts a file from its other names as soon as it is opened for writing. */
    return entry->job.st_nlink == 1 && (entry->host.status.st_nlink == 1 || !host_is_privileged());
}

/* Opening a file for writing copies it up, whether or not anything is written. */
static int is_same_file(const struct scan *scan, const struct pair *pair)
{
    const struct entry *entry = pair->entry;
    if (has_listed_name(scan, entry))
        return false;
    if (entry->source.layer == LAYER_LOWER && is_merged(entry->parent))
        return true;
    if (entry->host.status.st_mode != entry->job.st_mode ||
        !same_time(entry->host.status.st_mtim, entry->job.st_mtim) || !has_same_names(scan, pair))
        return false;
    return node_metadata_equal(pair->host, pair->job) > 0 &&
           node_content_equal(pair->host, pair->job);
}

static void compare_file(struct scan *scan, const struct folder *folder, const struct pair *pair)
{
    struct entry *entry = pair->entry;
    if (entry->host.status.st_mode && is_same_file(scan, pair))
        return;
    const struct entry *parent = folder->entry;
    if (!entry->host.status.st_mode && is_merged(parent) && parent->copied)
        entry->conflict = baseline_may_have_removed(scan->workspace, &folder->host,
                                                    path_name(entry->host.path), entry->copied);
    list(scan, entry, pair->host, false);
}

static bool is_idle(const struct scan *scan, const struct entry *folder)
{
    const struct timespec *time = &folder->job.st_ctim;
    /* On a disk that counts whole seconds, the job's first changes would seem to come before. */
    return map_get(&scan->placeholders, folder->host.path) ||
           (time->tv_nsec && nanoseconds_of(*time) <= scan->workspace->prepared);
}

static int read_upper_folder(const struct scan *scan, const struct pair *pair)
{
    struct entry *entry = pair->entry;
    const char *path = entry->host.path;
    if (layers_shown_through(scan->arena, pair->job, path_name(path), entry->parent->shown,
                             &entry->shown) < 0)
        return -1;
    entry->idle = is_idle(scan, entry);
    /* A placeholder, or a folder that host and job both made, hides nothing: take it as merged. */
    bool both_made = !entry->copied && entry->host.arrived_later && !entry->host.original;
    if (both_made || map_get(&scan->placeholders, path))
        entry->shown = path;

    struct stat origin = entry->host.status;
    if (entry->shown && !is_merged(entry) &&
        node_examine(scan->workspace->lower, entry->shown, &origin) < 0)
        return -1;
    entry->conflict = entry->copied && entry->shown && !S_ISDIR(origin.st_mode);
    return 0;
}

/* For a name that the upper layer lacks. */
static int read_lower(const struct scan *scan, const struct folder *folder, struct pair *pair)
{
    struct entry *entry = pair->entry;
    const char *name = path_name(entry->host.path);
    if (!folder->entry->shown)
        return 0;
    entry->copied = true;
    entry->source.layer = LAYER_LOWER;
    if (is_merged(folder->entry)) {
        entry->job = entry->host.status;
    } else {
        entry->source.path = path_join(scan->arena, folder->entry->shown, name);
        if (node_find(folder->shown, name, &pair->job, &entry->job) < 0)
            return -1;
    }
    if (is_placeholder(&entry->job))
        entry->job = (struct stat){0};
    if (S_ISDIR(entry->job.st_mode))
        entry->shown = entry->source.path;

    const char *indexed =
        entry->job.st_mode && !entry->shown
            ? layers_find_in_index(&scan->index, pair->job < 0 ? pair->host : pair->job)
            : NULL;
    if (!indexed)
        return 0;
    entry->source = (struct source){LAYER_INDEX, indexed};
    close_fd(&pair->job);
    return layers_find(scan->workspace, entry->source, &pair->job, &entry->job);
}

static int read_pair(const struct scan *scan, const struct folder *folder, const char *path,
                     struct pair *pair)
{
    struct entry *entry = pair->entry;
    struct stat unused;
    if (node_find(folder->host.fd, path_name(path), &pair->host, &unused) < 0 ||
        baseline_examine(scan->workspace, &folder->host, path, pair->host, &entry->host) < 0 ||
        node_find(folder->upper, path_name(path), &pair->job, &entry->job) < 0)
        return -1;
    entry->source = (struct source){LAYER_UPPER, path};
    entry->in_upper = entry->job.st_mode != 0;
    if (!entry->in_upper)
        return read_lower(scan, folder, pair);
    if (layers_is_whiteout(&entry->job)) {
        entry->job = (struct stat){0};
        return 0;
    }
    entry->copied = layers_is_copy(pair->job);
    return S_ISDIR(entry->job.st_mode) ? read_upper_folder(scan, pair) : 0;
}

static void enqueue(struct scan *scan, const struct entry *entry)
{
    struct entry *folder = ARENA_NEW(scan->arena, struct entry);
    *folder = *entry;
    VECTOR_PUSH(scan->arena, &scan->folders, folder);
}

static int compare_pair(struct scan *scan, const struct folder *folder, const struct pair *pair)
{
    struct entry *entry = pair->entry;
    mode_t host = entry->host.status.st_mode;
    mode_t job = entry->job.st_mode;
    if (is_placeholder(&entry->job) || (!job && (!host || !compare_deleted(scan, pair))))
        return 0;
    if (S_ISDIR(job) && S_ISDIR(host)) {
        if (compare_folders(scan, pair) < 0)
            return -1;
    } else if (S_ISDIR(job) && !entry->idle) {
        list(scan, entry, pair->host, false);
    } else if (job && !S_ISDIR(job)) {
        compare_file(scan, folder, pair);
    }
    if (S_ISDIR(job) || S_ISDIR(host))
        enqueue(scan, entry);
    return 0;
}

static int compare(struct scan *scan, const struct folder *folder, const char *name,
                   struct error *err)
{
    const char *path = path_join(scan->arena, folder->entry->host.path, name);
    struct entry entry = {.parent = folder->entry};
    struct pair pair = {.entry = &entry, .host = -1, .job = -1};
    int result = read_pair(scan, folder, path, &pair) < 0 ? -1 : compare_pair(scan, folder, &pair);
    close_fd(&pair.host);
    close_fd(&pair.job);
    return result < 0 ? error_errno(err, "examine %.200s", path + 1) : 0;
}

static int add_names(struct arena *arena, int folder, string_list *names, struct error *err)
{
    folder_entries entries = {0};
    /* The host may remove its folder at any moment. */
    if (folder >= 0 && folder_list(arena, folder, ".", &entries, err) < 0 && err->code != ENOENT)
        return -1;
    VECTOR_FOREACH (entry, &entries)
        VECTOR_PUSH(arena, names, entry->name);
    return 0;
}

static int compare_all(struct scan *scan, const struct folder *folder, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    string_list names = {0};
    int host = scan->everywhere || !is_merged(folder->entry) ? folder->host.fd : -1;
    if (add_names(&arena, folder->upper, &names, err) < 0 ||
        add_names(&arena, folder->shown, &names, err) < 0 ||
        add_names(&arena, host, &names, err) < 0)
        return error_context(err, "look into .%.200s", folder->entry->host.path);
    string_list_sort(&names);
    VECTOR_FOREACH (name, &names)
        if (compare(scan, folder, *name, err) < 0)
            return -1;
    return 0;
}

static int open_folder(const struct workspace *workspace, struct folder *folder)
{
    const struct entry *entry = folder->entry;
    struct stat status;
    if (baseline_open_folder(workspace, &entry->host, &folder->host) < 0)
        return -1;
    if (entry->in_upper && S_ISDIR(entry->job.st_mode) &&
        (folder->upper = node_open(workspace->upper, entry->host.path)) < 0)
        return -1;
    if (!entry->shown || is_merged(entry))
        return 0;
    if (node_find(workspace->lower, entry->shown, &folder->shown, &status) < 0)
        return -1;
    if (!S_ISDIR(status.st_mode))
        close_fd(&folder->shown);
    return 0;
}

static int look_into(struct scan *scan, struct entry *entry, struct error *err)
{
    struct folder folder = {.entry = entry, .upper = -1, .shown = -1};
    int result = open_folder(scan->workspace, &folder) < 0
                     ? error_errno(err, "open .%.200s", entry->host.path)
                     : compare_all(scan, &folder, err);
    close_fd(&folder.host.fd);
    close_fd(&folder.upper);
    close_fd(&folder.shown);
    return result;
}

static int pass(struct scan *scan, struct error *err)
{
    const struct workspace *workspace = scan->workspace;
    struct entry *root = ARENA_NEW(scan->arena, struct entry);
    *root = (struct entry){
        .source = {LAYER_UPPER, "/"}, .in_upper = true, .copied = true, .shown = "/"};
    *scan->changes = (change_list){0};
    if (baseline_examine_workdir(workspace, &root->host) < 0 ||
        fstat(workspace->upper, &root->job) < 0)
        return error_errno(err, "examine the folder");
    root->idle = is_idle(scan, root);
    if (compare_folders(scan, &(struct pair){root, workspace->lower, workspace->upper}) < 0)
        return error_errno(err, "examine the folder");

    VECTOR_PUSH(scan->arena, &scan->folders, root);
    while (scan->folders.count)
        if (look_into(scan, scan->folders.items[--scan->folders.count], err) < 0)
            return -1;
    return 0;
}

static int compare_changes(const void *a, const void *b)
{
    return path_compare(((const struct change *)a)->path, ((const struct change *)b)->path);
}

int scan_changes(struct workspace *workspace, change_list *changes, struct error *err)
{
    baseline_follow_clock(workspace);
    struct scan scan = {.workspace = workspace, .arena = workspace->arena, .changes = changes};
    VECTOR_FOREACH (path, &workspace->placeholders)
        map_put(scan.arena, &scan.placeholders, *path, &scan);

    int result = layers_read_index(workspace, &scan.index, err) < 0 ? -1 : pass(&scan, err);
    scan.everywhere = scan.names_hidden || scan.index.count;
    if (result < 0 || (scan.everywhere && pass(&scan, err) < 0))
        return error_context(err, "find the changes");
    if (changes->count > 1)
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
    return 0;
}
