/*
 * Compares the overlay with the host's folder. The upper layer says where to look, so the cost is
 * that of the changes; what is there is read through the overlay, as the job saw it.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/path.h"
#include "job/anchors.h"
#include "job/workspace/internal.h"
#include "job/workspace/node.h"
#include "linux/cgroup/host.h"

/* A path in the three layers. */
struct entry {
    struct entry *parent;
    const char *path;
    struct stat host, seen, upper; /* the mode is 0 where it is absent */
    bool in_upper;
    bool replaced; /* nothing in this folder need be what the host has under the same name */
    bool suspect;  /* the host may have put another folder here, with files of any age */
    bool listed;
};

struct scan {
    const struct workspace *workspace;
    struct arena *arena;
    change_list *changes;
    VECTOR(struct entry *) folders; /* to look into */
    struct map placeholders;
    struct map linked;  /* the identities of changed files that have several names */
    bool names_hidden;  /* some of those names may be anywhere */
    bool everywhere;    /* so this pass looks into every folder */
    bool whole_seconds; /* are all that the disk counts */
    bool rootless;
};

static bool is_after_start(const struct scan *scan, struct timespec time)
{
    const int64_t second = nanoseconds_of((struct timespec){.tv_sec = 1});
    int64_t started = scan->workspace->started;
    if (time.tv_sec != started / second)
        return time.tv_sec > started / second;
    return scan->whole_seconds || time.tv_nsec > started % second;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool has_mark(const struct scan *scan, const struct entry *entry, const char *mark)
{
    AUTO_CLOSE int node = entry->in_upper ? node_open(scan->workspace->upper, entry->path) : -1;
    return node >= 0 && node_has_overlay_mark(node, mark);
}

static bool host_changed(const struct scan *scan, const struct entry *entry)
{
    const struct entry *parent = entry->parent;
    if (entry->host.st_mode)
        return is_after_start(scan, entry->host.st_ctim) || (parent && parent->suspect);
    /* A removal leaves no trace but on its folder. This file began as a copy of the host's. */
    return !parent->replaced && is_after_start(scan, parent->host.st_ctim) &&
           has_mark(scan, entry, "origin") && !has_mark(scan, entry, "redirect");
}

/* A rootless overlay may give two names of one file different inode numbers. */
static const char *identity_of(const struct scan *scan, const struct entry *entry)
{
    const struct stat *status = entry->in_upper && scan->rootless ? &entry->upper : &entry->seen;
    if (!entry->seen.st_mode || S_ISDIR(status->st_mode) || status->st_nlink < 2)
        return NULL;
    return text_format(scan->arena, "%jx:%jx", (uintmax_t)status->st_dev,
                       (uintmax_t)status->st_ino);
}

static void list_one(struct scan *scan, struct entry *entry, bool passed)
{
    const struct change change = {
        .path = entry->path,
        .before = entry->host.st_mode & S_IFMT,
        .after = entry->seen.st_mode & S_IFMT,
        .passed = passed,
        .stamp = host_changed(scan, entry) ? STAMP_CONFLICT : stamp_of(scan->arena, &entry->host),
        .identity = identity_of(scan, entry),
    };
    VECTOR_PUSH(scan->arena, scan->changes, change);
    entry->listed = true;
    if (change.identity) {
        map_put(scan->arena, &scan->linked, change.identity, scan);
        scan->names_hidden |= !entry->in_upper;
    }
}

static void list(struct scan *scan, struct entry *entry)
{
    list_one(scan, entry, false);
    for (struct entry *above = entry->parent; above && !above->listed; above = above->parent)
        list_one(scan, above, S_ISDIR(above->host.st_mode));
}

/* Of a folder that both have. Its times follow its entries, unless the job set them back. */
static int folder_differs(const struct scan *scan, const struct entry *entry)
{
    const struct stat *host = &entry->host;
    const struct stat *seen = &entry->seen;
    if (!same_time(host->st_mtim, seen->st_mtim) && !is_after_start(scan, seen->st_mtim) &&
        !is_after_start(scan, host->st_ctim))
        return 1;
    AUTO_CLOSE int old = node_open(scan->workspace->lower, entry->path);
    AUTO_CLOSE int new = old < 0 ? -1 : node_open(scan->workspace->merged, entry->path);
    int equal = new < 0 ? -1 : node_metadata_equal(old, new);
    return equal < 0 ? -1 : !equal;
}

/* Of a name that the job did not touch itself. */
static bool changed_by_another_name(const struct scan *scan, const struct entry *entry)
{
    const char *identity = identity_of(scan, entry);
    return (identity && map_get(&scan->linked, identity)) ||
           (entry->host.st_nlink > 1 && !same_time(entry->host.st_ctim, entry->seen.st_ctim));
}

static int differs(const struct scan *scan, const struct entry *entry)
{
    const struct stat *host = &entry->host;
    const struct stat *seen = &entry->seen;
    bool touched = entry->in_upper || entry->parent->replaced;
    if (!host->st_mode && (!seen->st_mode || map_get(&scan->placeholders, entry->path)))
        return 0;
    if (S_ISDIR(host->st_mode) && S_ISDIR(seen->st_mode))
        return touched ? folder_differs(scan, entry) : 0;
    if (!entry->in_upper && host->st_mode && seen->st_mode && host->st_ino == seen->st_ino)
        return changed_by_another_name(scan, entry);
    return touched;
}

/* A placeholder counts as nothing, whether it is ours or a running job's on the host. */
static int examine(int folder, const char *name, struct stat *status)
{
    if (node_examine(folder, name, status) < 0)
        return -1;
    if (status->st_mode == PLACEHOLDER_MODE)
        *status = (struct stat){0};
    return 0;
}

static void enqueue(struct scan *scan, const struct entry *entry)
{
    bool on_host = S_ISDIR(entry->host.st_mode);
    bool seen = S_ISDIR(entry->seen.st_mode);
    if (!entry->in_upper && !entry->parent->replaced && !(on_host && seen))
        return; /* the host's doing */

    struct entry *folder = ARENA_NEW(scan->arena, struct entry);
    *folder = *entry;
    folder->replaced = entry->parent->replaced || !on_host || !seen ||
                       has_mark(scan, entry, "opaque") || has_mark(scan, entry, "redirect");
    /* A new entry sets both times. A rename of the folder itself sets only one. */
    folder->suspect =
        entry->parent->suspect || (is_after_start(scan, entry->host.st_ctim) &&
                                   !same_time(entry->host.st_ctim, entry->host.st_mtim));
    VECTOR_PUSH(scan->arena, &scan->folders, folder);
}

enum layer {
    LOWER,
    MERGED,
    UPPER,
    LAYER_COUNT
};

static int compare(struct scan *scan, struct entry *parent, const int *folders, const char *name,
                   struct error *err)
{
    struct entry entry = {.parent = parent, .path = path_join(scan->arena, parent->path, name)};
    if (examine(folders[LOWER], name, &entry.host) < 0 ||
        examine(folders[MERGED], name, &entry.seen) < 0 ||
        node_examine(folders[UPPER], name, &entry.upper) < 0)
        return error_errno(err, "examine %.200s", entry.path + 1);
    entry.in_upper = entry.upper.st_mode != 0;

    int different = differs(scan, &entry);
    if (different < 0)
        return error_errno(err, "examine %.200s", entry.path + 1);
    if (different)
        list(scan, &entry);
    if (S_ISDIR(entry.host.st_mode) || S_ISDIR(entry.seen.st_mode))
        enqueue(scan, &entry);
    return 0;
}

static int add_names(struct arena *arena, int folder, string_list *names, struct error *err)
{
    folder_entries entries = {0};
    if (folder >= 0 && folder_list(arena, folder, ".", &entries, err) < 0)
        return -1;
    VECTOR_FOREACH (entry, &entries)
        VECTOR_PUSH(arena, names, entry->name);
    return 0;
}

static int compare_all(struct scan *scan, struct entry *folder, const int *folders,
                       struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    string_list names = {0};
    for (int i = folder->replaced || scan->everywhere ? LOWER : UPPER; i < LAYER_COUNT; i++)
        if (add_names(&arena, folders[i], &names, err) < 0)
            return error_context(err, "look into .%.200s", folder->path);
    string_list_sort(&names);
    VECTOR_FOREACH (name, &names)
        if (compare(scan, folder, folders, *name, err) < 0)
            return -1;
    return 0;
}

static int look_into(struct scan *scan, struct entry *folder, struct error *err)
{
    const struct workspace *workspace = scan->workspace;
    const int roots[LAYER_COUNT] = {workspace->lower, workspace->merged, workspace->upper};
    const bool seen = S_ISDIR(folder->seen.st_mode);
    const bool present[LAYER_COUNT] = {S_ISDIR(folder->host.st_mode), seen,
                                       seen && folder->in_upper};
    int folders[LAYER_COUNT] = {-1, -1, -1};
    int result = 0;
    for (int i = 0; i < LAYER_COUNT && result == 0; i++)
        if (present[i] && (folders[i] = in_root_open(roots[i], folder->path, LINKS_REFUSED)) < 0)
            result = error_errno(err, "open .%.200s", folder->path);
    if (result == 0)
        result = compare_all(scan, folder, folders, err);
    for (int i = 0; i < LAYER_COUNT; i++)
        close_fd(&folders[i]);
    return result;
}

static int root_differs(const struct workspace *workspace, const struct entry *root)
{
    if (!workspace_has(workspace, MARK_ROOT_COPIED))
        return root->host.st_mode != root->seen.st_mode;
    int equal = node_metadata_equal(workspace->lower, workspace->merged);
    return equal < 0 ? -1 : !equal;
}

static int pass(struct scan *scan, struct error *err)
{
    struct entry *root = ARENA_NEW(scan->arena, struct entry);
    *root = (struct entry){.path = "/", .in_upper = true};
    if (fstat(scan->workspace->lower, &root->host) < 0 ||
        fstat(scan->workspace->merged, &root->seen) < 0)
        return error_errno(err, "examine the folder");

    /* One time would not tell: a clock that moves in ticks can land on the second. */
    scan->whole_seconds =
        !root->host.st_atim.tv_nsec && !root->host.st_mtim.tv_nsec && !root->host.st_ctim.tv_nsec;
    *scan->changes = (change_list){0};
    int different = root_differs(scan->workspace, root);
    if (different < 0)
        return error_errno(err, "examine the folder");
    if (different)
        list(scan, root);
    VECTOR_PUSH(scan->arena, &scan->folders, root);
    while (scan->folders.count)
        if (look_into(scan, scan->folders.items[--scan->folders.count], err) < 0)
            return -1;
    return 0;
}

/* The overlay's index holds each changed file that had several names on the host. */
static bool has_indexed_files(const struct workspace *workspace)
{
    folder_entries entries;
    struct error err = {0};
    if (folder_list(workspace->arena, workspace->upper, "../" OVERLAY_SCRATCH "/index", &entries,
                    &err) < 0)
        return err.code != ENOENT;
    return entries.count;
}

static int compare_changes(const void *a, const void *b)
{
    return path_compare(((const struct change *)a)->path, ((const struct change *)b)->path);
}

int scan_changes(const struct workspace *workspace, change_list *changes, struct error *err)
{
    struct scan scan = {.workspace = workspace, .arena = workspace->arena, .changes = changes};
    scan.rootless = !host_is_privileged();
    VECTOR_FOREACH (path, &workspace->placeholders)
        map_put(scan.arena, &scan.placeholders, *path, &scan);

    int result = pass(&scan, err);
    scan.everywhere = scan.names_hidden || has_indexed_files(workspace);
    if (result < 0 || (scan.everywhere && pass(&scan, err) < 0))
        return error_context(err, "find the changes");
    if (changes->count > 1)
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
    return 0;
}
