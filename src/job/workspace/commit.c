/*
 * Carries saved changes out. The saved files stay until the end, and each step replaces or removes
 * one name, so after a crash the state of a path says whether it is done. No link is followed.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/map.h"
#include "base/path.h"
#include "base/tree.h"
#include "job/workspace/internal.h"
#include "job/workspace/node.h"

enum {
    CONFLICTS_NAMED = 5
};

enum verdict {
    PENDING,
    DONE,
    CONFLICT,
};

struct step {
    const struct change *change;
    enum verdict verdict;
    const char *staged; /* its name in the staging folder */
};

struct commit {
    const struct workspace *workspace;
    struct arena *arena;
    bool force;
    bool begun; /* by us or before a crash, so a path may be between its two states */
    int root, files, staging;
    VECTOR(struct step) steps;
    struct map by_path;     /* of changes */
    struct map first_names; /* paths in the workdir, by the inode of the saved file */
};

/* In the workdir, so that a rename puts each file in place and a full disk is felt before that. */
static const char *staging_name(const struct workspace *workspace)
{
    return text_format(workspace->arena, ".sandlock-commit-%s", workspace->id);
}

int commit_clear_staging(const struct workspace *workspace, struct error *err)
{
    return tree_remove(workspace->lower, staging_name(workspace), err);
}

static bool is_cleared_first(const struct change *change)
{
    return !change->after || (change->before && S_ISDIR(change->before) != S_ISDIR(change->after));
}

static bool is_the_saved_file(const struct commit *commit, const char *path, const struct stat *now)
{
    struct stat saved;
    return node_examine(commit->files, path, &saved) == 0 && saved.st_mode == now->st_mode &&
           saved.st_size == now->st_size && saved.st_mtim.tv_sec == now->st_mtim.tv_sec &&
           saved.st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static bool holds_unknown_entries(const struct commit *commit, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = node_open(commit->root, path);
    folder_entries entries;
    struct error unlisted;
    if (folder_list(&arena, folder, ".", &entries, &unlisted) < 0)
        return true;
    VECTOR_FOREACH (entry, &entries)
        if (!map_get(&commit->by_path, path_join(&arena, path, entry->name)))
            return true;
    return false;
}

static enum verdict judge(const struct commit *commit, const struct change *change,
                          const struct stat *now)
{
    if (change->passed)
        return S_ISDIR(now->st_mode) ? DONE : CONFLICT;
    if (!now->st_mode && !change->after)
        return DONE;
    if (stamp_fits(change->stamp, now)) {
        bool removes_folder = S_ISDIR(change->before) && is_cleared_first(change);
        return removes_folder && holds_unknown_entries(commit, change->path) ? CONFLICT : PENDING;
    }
    if (!commit->begun || !change->after)
        return CONFLICT;
    if (!now->st_mode)
        return is_cleared_first(change) ? PENDING : CONFLICT;
    if (S_ISDIR(change->after))
        return S_ISDIR(now->st_mode) ? PENDING : CONFLICT;
    return is_the_saved_file(commit, change->path, now) ? DONE : CONFLICT;
}

static int refuse(const struct commit *commit, string_list *paths, struct error *err)
{
    size_t count = paths->count;
    const char *more = "";
    if (count > CONFLICTS_NAMED) {
        paths->count = CONFLICTS_NAMED;
        more = text_format(commit->arena, " and %zu more", count - CONFLICTS_NAMED);
    }
    return error_set(
        err,
        "%.900s%s changed on the host meanwhile; merge the job's files from %s/" SAVED_FILES
        " yourself, or let them win with `" PACKAGE_NAME " workspace commit --force %s`",
        text_join(commit->arena, paths, ", "), more, commit->workspace->data_path,
        commit->workspace->id);
}

static int plan(struct commit *commit, const change_list *changes, struct error *err)
{
    VECTOR_FOREACH (change, changes)
        map_put(commit->arena, &commit->by_path, change->path, change);

    string_list conflicts = {0};
    VECTOR_FOREACH (change, changes) {
        struct stat now;
        if (node_examine(commit->root, change->path, &now) < 0)
            return error_errno(err, "examine .%.200s", change->path);
        struct step step = {change, judge(commit, change, &now), NULL};
        VECTOR_PUSH(commit->arena, &commit->steps, step);
        if (step.verdict == CONFLICT)
            VECTOR_PUSH(commit->arena, &conflicts, change->path[1] ? change->path + 1 : ".");
    }
    return conflicts.count && !commit->force ? refuse(commit, &conflicts, err) : 0;
}

static bool is_file(const struct change *change)
{
    return change->after && !S_ISDIR(change->after);
}

/* Notes `path` as a name of the saved file. Returns the one that was noted before, if any. */
static const char *earlier_name(struct commit *commit, const struct stat *saved, const char *path)
{
    if (saved->st_nlink < 2)
        return NULL;
    const char *key = text_format(commit->arena, "%ju", (uintmax_t)saved->st_ino);
    const char *earlier = map_get(&commit->first_names, key);
    if (!earlier)
        map_put(commit->arena, &commit->first_names, key, (void *)path);
    return earlier;
}

static int recall(struct commit *commit, struct step *step)
{
    struct stat saved;
    if (step->verdict != DONE || !is_file(step->change))
        return 0;
    if (node_examine(commit->files, step->change->path, &saved) < 0)
        return -1;
    earlier_name(commit, &saved, step->change->path);
    return 0;
}

static int stage(struct commit *commit, struct step *step)
{
    if (step->verdict == DONE || !is_file(step->change))
        return 0;
    AUTO_CLOSE int node = node_open(commit->files, step->change->path);
    struct stat saved;
    if (node < 0 || fstat(node, &saved) < 0 || node_drop_overlay_marks(node) < 0)
        return -1;

    step->staged = text_format(commit->arena, "%td", step - commit->steps.items);
    const char *earlier = earlier_name(
        commit, &saved, path_join(commit->arena, staging_name(commit->workspace), step->staged));
    if (!earlier)
        return node_link_or_copy(node, commit->staging, step->staged);
    AUTO_CLOSE int twin = node_open(commit->root, earlier);
    return twin < 0 ? -1 : node_link_or_copy(twin, commit->staging, step->staged);
}

/* Looks once more, as staging can take long. Returns the folder to act in. */
static int approach(const struct commit *commit, const struct step *step, struct stat *now)
{
    if (node_examine(commit->root, step->change->path, now) < 0)
        return -1;
    if (!commit->force && judge(commit, step->change, now) == CONFLICT) {
        errno = ESTALE;
        return -1;
    }
    return node_open_parent(commit->root, step->change->path);
}

static int clear(struct commit *commit, struct step *step)
{
    const struct change *change = step->change;
    if (step->verdict == DONE || (step->verdict == PENDING && !is_cleared_first(change)))
        return 0;
    struct stat now;
    if (node_examine(commit->root, change->path, &now) < 0)
        return -1;
    if (!now.st_mode || (change->after && S_ISDIR(change->after) == S_ISDIR(now.st_mode)))
        return 0;

    AUTO_CLOSE int folder = approach(commit, step, &now);
    if (folder < 0)
        return -1;
    if (step->verdict == PENDING)
        return unlinkat(folder, path_name(change->path), S_ISDIR(now.st_mode) ? AT_REMOVEDIR : 0);
    struct error cause = {0};
    int removed = tree_remove(folder, path_name(change->path), &cause);
    errno = cause.code;
    return removed;
}

static int place(struct commit *commit, struct step *step)
{
    if (step->verdict == DONE || !step->change->after)
        return 0;
    struct stat now;
    AUTO_CLOSE int folder = approach(commit, step, &now);
    if (folder < 0)
        return -1;
    const char *name = path_name(step->change->path);
    if (step->staged)
        return renameat(commit->staging, step->staged, folder, name);
    return S_ISDIR(now.st_mode) ? 0 : mkdirat(folder, name, 0700);
}

static int finish_folder(struct commit *commit, struct step *step)
{
    const char *path = step->change->path;
    if (step->verdict == DONE || !S_ISDIR(step->change->after))
        return 0;
    AUTO_CLOSE int from = node_open(commit->files, path);
    AUTO_CLOSE int to = from < 0 ? -1 : in_root_open(commit->root, path, LINKS_REFUSED);
    struct stat saved;
    if (to < 0 || fstat(from, &saved) < 0)
        return -1;
    if (text_equal(path, "/") && !workspace_has(commit->workspace, MARK_ROOT_COPIED))
        return chmod(path_of_descriptor(commit->arena, to), saved.st_mode & ALLPERMS);
    return node_copy_metadata(from, to);
}

typedef int action(struct commit *commit, struct step *step);

enum order {
    FOLDERS_FIRST,
    FOLDERS_LAST,
};

static int each(struct commit *commit, action *act, enum order order, struct error *err)
{
    size_t count = commit->steps.count;
    for (size_t i = 0; i < count; i++) {
        struct step *step = &commit->steps.items[order == FOLDERS_FIRST ? i : count - 1 - i];
        if (act(commit, step) == 0)
            continue;
        if (errno == ESTALE)
            return error_set(err, ".%.200s changed on the host just now; commit it again",
                             step->change->path);
        return error_errno(err, "change .%.200s", step->change->path);
    }
    return 0;
}

static int flush(const struct commit *commit, struct error *err)
{
    if (syncfs(commit->staging) < 0 || fsync(commit->workspace->folder) < 0)
        return error_errno(err, "write the changes to the disk");
    return 0;
}

static int carry_out(struct commit *commit, struct error *err)
{
    if (each(commit, recall, FOLDERS_FIRST, err) < 0 ||
        each(commit, stage, FOLDERS_FIRST, err) < 0 ||
        workspace_mark(commit->workspace, MARK_COMMITTING, err) < 0 || flush(commit, err) < 0)
        return -1;
    commit->begun = true;
    if (each(commit, clear, FOLDERS_LAST, err) < 0 || each(commit, place, FOLDERS_FIRST, err) < 0 ||
        each(commit, finish_folder, FOLDERS_LAST, err) < 0)
        return -1;
    return flush(commit, err);
}

static int stage_and_carry_out(struct commit *commit, struct error *err)
{
    const char *name = staging_name(commit->workspace);
    AUTO_CLOSE int staging =
        mkdirat(commit->root, name, 0700) < 0
            ? -1
            : openat(commit->root, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (staging < 0)
        return error_errno(err, "make %s", name);
    commit->staging = staging;
    int result = carry_out(commit, err);
    struct error second = {0};
    return commit_clear_staging(commit->workspace, result < 0 ? &second : err) < 0 ? -1 : result;
}

int commit_changes(struct workspace *workspace, const change_list *changes, bool force,
                   struct error *err)
{
    /* One commit at a time, or two could both find a file unchanged. No job can take this lock. */
    AUTO_CLOSE int turn = openat(workspace->store, "..", O_RDONLY | O_CLOEXEC);
    if (turn < 0 || flock(turn, LOCK_EX) < 0)
        return error_errno(err, "wait for other commits");
    AUTO_CLOSE int files = node_open(workspace->data, SAVED_FILES);
    if (files < 0)
        return error_errno(err, "open %s/" SAVED_FILES, workspace->data_path);
    if (workspace_open_workdir(workspace, err) < 0 || commit_clear_staging(workspace, err) < 0)
        return -1;

    struct commit commit = {
        .workspace = workspace,
        .arena = workspace->arena,
        .force = force,
        .begun = workspace_has(workspace, MARK_COMMITTING),
        .root = workspace->lower,
        .files = files,
    };
    return plan(&commit, changes, err) < 0 ? -1 : stage_and_carry_out(&commit, err);
}
