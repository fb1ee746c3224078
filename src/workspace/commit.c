/*
 * Carries a plan out, following no link. The job's versions are first brought into a staging folder
 * in the workdir. Renames then swap them with the host's, which are checked once nobody can open
 * them any more; up to there a failure is taken back. What cannot be taken back needs no room on
 * the disk, and comes last. The saved files stay to the end, so a crash loses nothing.
 */
#include <fcntl.h>
#include <sys/file.h>

#include "base/map.h"
#include "base/path.h"
#include "base/tree.h"
#include "format/log.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/plan.h"
#include "workspace/stamp.h"

struct commit {
    struct plan plan;
    const struct workspace *workspace;
    struct arena *arena;
    int root, staging;
    struct map first_names; /* paths in the workdir, by the inode of the saved file */
    struct reused_parent staged_parent;
    VECTOR(const struct step *) moves; /* that are done, and can be taken back */
};

int commit_clear_staging(const struct workspace *workspace, struct error *err)
{
    return tree_remove(workspace->lower, plan_staging_name(workspace), err);
}

static int changed_just_now(void)
{
    errno = ESTALE;
    return -1;
}

static bool brings_something(const struct step *step)
{
    return step->action == ACTION_ADD || step->action == ACTION_REPLACE ||
           step->action == ACTION_REPLACE_FOLDER;
}

/* Notes `path` as a name of the saved file. Returns the one that was noted before, if any. */
static const char *earlier_name(struct commit *commit, const struct stat *saved, const char *path)
{
    if (saved->st_nlink < 2 || S_ISDIR(saved->st_mode))
        return NULL;
    const char *key = text_format(commit->arena, "%ju", (uintmax_t)saved->st_ino);
    const char *earlier = map_get(&commit->first_names, key);
    if (!earlier)
        map_put(commit->arena, &commit->first_names, key, (void *)path);
    return earlier;
}

/* When resuming, records a file that is in place already, so that hard links can lead to it. */
static int recall(struct commit *commit, struct step *step)
{
    struct stat saved;
    if (step->action != ACTION_NONE || !step->change->after || step->change->left)
        return 0;
    if (node_examine(commit->plan.files, step->change->path, &saved) < 0)
        return -1;
    earlier_name(commit, &saved, step->change->path);
    return 0;
}

static int stage_folder(int saved, int parent, const char *name)
{
    AUTO_CLOSE int folder = mkdirat(parent, name, 0700) < 0 ? -1 : node_open(parent, name);
    if (folder < 0 || node_copy_metadata(saved, folder) < 0)
        return -1;
    /* CAP_DAC_OVERRIDE fails on a folder with an unmapped group. set_metadata restores it. */
    return faccessat(parent, name, W_OK | X_OK, AT_EACCESS) == 0
               ? 0
               : fchmodat(parent, name, S_IRWXU, 0);
}

/* In the staging folder. */
static const char *staged_path(struct arena *arena, const struct step *step)
{
    const struct step *folder = step->new_folder;
    return folder ? text_format(arena, "/%s/%s", folder->staged,
                                path_below(step->change->path, folder->change->path))
                  : path_join(arena, "/", step->staged);
}

static int stage_file(struct commit *commit, int node, const struct stat *saved, int parent,
                      const char *path)
{
    const char *earlier =
        saved->st_nlink < 2
            ? NULL
            : earlier_name(commit, saved,
                           path_join(commit->arena, plan_staging_name(commit->workspace), path));
    if (!earlier)
        return node_drop_overlay_marks(node) < 0
                   ? -1
                   : node_link_or_copy(node, saved, parent, path_name(path));
    AUTO_CLOSE int twin = node_open(commit->root, earlier);
    return twin < 0 ? -1 : node_link(twin, parent, path_name(path));
}

static int stage(struct commit *commit, struct step *step)
{
    if (!brings_something(step))
        return 0;
    AUTO_ARENA struct arena arena = {0};
    const char *path = staged_path(&arena, step);
    int parent = node_reuse_parent(&commit->staged_parent, commit->staging, path);
    AUTO_CLOSE int node = node_open(commit->plan.files, step->change->path);
    struct stat saved;
    if (parent < 0 || node < 0 || fstat(node, &saved) < 0 ||
        (S_ISDIR(saved.st_mode) ? stage_folder(node, parent, path_name(path))
                                : stage_file(commit, node, &saved, parent, path)) < 0)
        return -1;

    AUTO_CLOSE int new = -1;
    struct stat status;
    if (fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!file_is_same(&status, &saved) && (new = node_open(parent, path_name(path))) < 0))
        return -1;
    step->placed = stamp_of(commit->arena, new < 0 ? node : new, &status);
    return 0;
}

/* Returns what the workdir has at the step's path, if that still has the stamp. */
static int open_unchanged(const struct commit *commit, const struct step *step, const char *stamp)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int node = -1;
    struct stat status;
    if (node_find(commit->root, step->change->path, &node, &status) < 0)
        return -1;
    unsigned parts = S_ISDIR(status.st_mode) ? STAMP_OF_FOLDER : STAMP_OF_FILE;
    if (node < 0 || stamp_compare(stamp, stamp_of(&arena, node, &status)) & parts)
        return changed_just_now();
    return take_fd(&node);
}

static int rename_step(const struct commit *commit, const struct step *step, bool back)
{
    AUTO_CLOSE int folder = node_open_parent(commit->root, step->change->path);
    if (folder < 0)
        return -1;
    const char *name = path_name(step->change->path);
    if (step->action == ACTION_REPLACE)
        return node_exchange(commit->staging, step->staged, folder, name);
    return (step->action == ACTION_REMOVE) == back
               ? node_rename(commit->staging, step->staged, folder, name)
               : node_rename(folder, name, commit->staging, step->staged);
}

static int move(struct commit *commit, const struct step *step)
{
    /* Staging can take long. To look again spares most conflicts a rename and its undoing. */
    AUTO_CLOSE int old =
        step->action == ACTION_ADD ? -1 : open_unchanged(commit, step, step->found);
    if (old < 0 && step->action != ACTION_ADD)
        return -1;
    if (!step->new_folder && rename_step(commit, step, false) < 0)
        return errno == EEXIST || errno == ENOENT || errno == ENOTDIR ? changed_just_now() : -1;
    VECTOR_PUSH(commit->arena, &commit->moves, step);
    return 0;
}

static int move_out(struct commit *commit, struct step *step)
{
    return step->action == ACTION_REMOVE ? move(commit, step) : 0;
}

static int move_in(struct commit *commit, struct step *step)
{
    return step->action == ACTION_ADD || step->action == ACTION_REPLACE ? move(commit, step) : 0;
}

static int check_old(struct commit *commit, struct step *step)
{
    if (step->action != ACTION_REMOVE && step->action != ACTION_REPLACE)
        return 0;
    return plan_may_discard(&commit->plan, commit->staging, step->staged, step->found)
               ? 0
               : changed_just_now();
}

/* The staging folder never had a name for it, and a full disk has no room for one. */
static int take_out_of_new_folder(const struct commit *commit, const struct step *step)
{
    const struct change *change = step->change;
    AUTO_CLOSE int folder = node_open_parent(commit->root, change->path);
    if (folder < 0)
        return -1;
    return unlinkat(folder, path_name(change->path), S_ISDIR(change->after) ? AT_REMOVEDIR : 0);
}

/* Undoes one move. Fails if the host has since changed or begun to use the job's version. */
static int move_back(const struct commit *commit, const struct step *step)
{
    if (step->action != ACTION_REMOVE) {
        AUTO_CLOSE int placed = open_unchanged(commit, step, step->placed);
        if (placed < 0 ||
            (S_ISDIR(step->change->after) ? !folder_is_empty(placed) : node_is_in_use(placed)))
            return -1;
    }
    return step->new_folder ? take_out_of_new_folder(commit, step)
                            : rename_step(commit, step, true);
}

static int remove_folder(struct commit *commit, struct step *step)
{
    if (step->action != ACTION_REMOVE_FOLDER && step->action != ACTION_REPLACE_FOLDER)
        return 0;
    AUTO_CLOSE int parent = node_open_parent(commit->root, step->change->path);
    const char *name = path_name(step->change->path);
    if (parent < 0 || unlinkat(parent, name, AT_REMOVEDIR) < 0)
        return errno == ENOTEMPTY ? changed_just_now() : -1;
    return step->change->after ? node_rename(commit->staging, step->staged, parent, name) : 0;
}

/* Where the overlay's root has another owner than the workdir, only its mode says anything. */
static int copy_mode(const struct commit *commit, int from, int to)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return -1;
    return chmod(path_of_descriptor(commit->arena, to), status.st_mode & ALLPERMS);
}

static int copy_metadata(const struct commit *commit, const struct step *step, int from, int to)
{
    struct stat status;
    if (fstat(to, &status) < 0)
        return -1;
    /* A new folder has the rest already, unless stage_folder had to open it up. */
    if (step->action == ACTION_SET_TIMES ||
        (brings_something(step) && (status.st_mode & ALLPERMS) != S_IRWXU))
        return node_copy_times(from, to);
    if (text_equal(step->change->path, "/") && !workspace_has(commit->workspace, MARK_ROOT_COPIED))
        return copy_mode(commit, from, to);
    return node_copy_metadata(from, to);
}

static int set_metadata(struct commit *commit, struct step *step)
{
    const char *path = step->change->path;
    bool new_folder = brings_something(step) && S_ISDIR(step->change->after);
    if (!new_folder && step->action != ACTION_SET_METADATA && step->action != ACTION_SET_TIMES)
        return 0;
    AUTO_CLOSE int from = node_open(commit->plan.files, path);
    if (from < 0)
        return -1;
    AUTO_CLOSE int to = step->action == ACTION_SET_METADATA
                            ? open_unchanged(commit, step, step->found)
                            : in_root_open(commit->root, path, LINKS_REFUSED);
    if (to >= 0 && copy_metadata(commit, step, from, to) == 0)
        return 0;
    /* No second try would do better, and the workdir would stay half committed. */
    if (errno != EPERM)
        return -1;
    if (step->action != ACTION_SET_TIMES)
        log_warning(".%s is not yours to change, so it keeps its mode and times",
                    text_printable(commit->arena, path));
    return 0;
}

typedef int step_function(struct commit *commit, struct step *step);

enum order {
    FOLDERS_FIRST,
    FOLDERS_LAST,
};

static int each(struct commit *commit, step_function *act, enum order order, struct error *err)
{
    size_t count = commit->plan.steps.count;
    for (size_t i = 0; i < count; i++) {
        struct step *step = &commit->plan.steps.items[order == FOLDERS_FIRST ? i : count - 1 - i];
        if (act(commit, step) == 0)
            continue;
        int code = errno;
        const char *path = text_printable(commit->arena, step->change->path);
        errno = code;
        if (code == ESTALE)
            return error_set(err, ".%.200s changed on the host just now; commit it again", path);
        return error_errno(err, "change .%.200s", path);
    }
    return 0;
}

static int flush(const struct commit *commit, struct error *err)
{
    if (syncfs(commit->staging) < 0 || fsync(commit->workspace->folder) < 0)
        return error_errno(err, "write the changes to the disk");
    return 0;
}

/* Returns whether the workdir is as this commit found it. */
static bool take_back(struct commit *commit)
{
    bool moved = commit->moves.count;
    bool whole = true;
    while (commit->moves.count)
        whole &= move_back(commit, commit->moves.items[--commit->moves.count]) == 0;
    struct error second;
    /* Without the mark, the next commit takes these renames for changes of the host's. */
    if (moved && workspace_mark_now(commit->workspace, MARK_UNDONE, &second) < 0)
        log_warning("%s", second.message);
    if (moved && flush(commit, &second) < 0)
        return false;
    if (whole && !commit->plan.begun)
        workspace_unmark(commit->workspace, MARK_COMMITTING);
    return whole;
}

static int swap(struct commit *commit, struct error *err)
{
    bool staged = each(commit, recall, FOLDERS_FIRST, err) == 0 &&
                  each(commit, stage, FOLDERS_FIRST, err) == 0;
    reused_parent_close(&commit->staged_parent);
    if (!staged || workspace_mark(commit->workspace, MARK_COMMITTING, err) < 0 ||
        flush(commit, err) < 0 || each(commit, move_out, FOLDERS_FIRST, err) < 0 ||
        each(commit, move_in, FOLDERS_FIRST, err) < 0)
        return -1;
    return each(commit, check_old, FOLDERS_FIRST, err);
}

/* Removing the staging folder sets the workdir's time, so that comes before the metadata. */
static int finish(struct commit *commit, struct error *err)
{
    if (each(commit, remove_folder, FOLDERS_LAST, err) < 0 ||
        commit_clear_staging(commit->workspace, err) < 0 ||
        each(commit, set_metadata, FOLDERS_LAST, err) < 0)
        return -1;
    return flush(commit, err);
}

static int carry_out(struct commit *commit, struct error *err)
{
    const char *name = plan_staging_name(commit->workspace);
    if (commit_clear_staging(commit->workspace, err) < 0)
        return -1;
    AUTO_CLOSE int staging =
        mkdirat(commit->root, name, 0700) < 0
            ? -1
            : openat(commit->root, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (staging < 0)
        return error_errno(err, "make %s", name);
    commit->staging = staging;
    if (swap(commit, err) == 0)
        return finish(commit, err);
    struct error second;
    if (take_back(commit) && commit_clear_staging(commit->workspace, &second) < 0)
        return error_advise(err, "%.500s", second.message);
    return -1;
}

static int commit_in_turn(struct workspace *workspace, const change_list *changes, bool force,
                          struct error *err)
{
    AUTO_CLOSE int files = node_open(workspace->data, SAVED_FILES);
    if (files < 0)
        return error_errno(err, "open %s/" SAVED_FILES, workspace->data_path);
    bool begun = workspace_has(workspace, MARK_COMMITTING);
    if (workspace_open_workdir(workspace, err) < 0 ||
        (!begun &&
         (workspace_check_others(workspace, err) < 0 || commit_clear_staging(workspace, err) < 0)))
        return -1;

    struct commit commit = {
        .plan = {.workspace = workspace, .files = files, .force = force, .begun = begun},
        .workspace = workspace,
        .arena = workspace->arena,
        .root = workspace->lower,
    };
    return plan_commit(&commit.plan, changes, err) < 0 ? -1 : carry_out(&commit, err);
}

int commit_changes(struct workspace *workspace, const change_list *changes, bool force,
                   struct error *err)
{
    /* One commit at a time, or two could both find a file unchanged. No job can take this lock. */
    AUTO_CLOSE int turn = openat(workspace->store, "..", O_RDONLY | O_CLOEXEC);
    if (turn < 0 || flock(turn, LOCK_EX) < 0)
        return error_errno(err, "wait for other commits");
    if (commit_in_turn(workspace, changes, force, err) == 0)
        return 0;
    if (!workspace_has(workspace, MARK_COMMITTING))
        return -1;
    return error_advise(
        err, "the workdir is half committed until `" PACKAGE_NAME " workspace commit %s` succeeds",
        workspace->id);
}

void commit_times(const struct workspace *workspace, const change_list *changes)
{
    VECTOR_FOREACH (change, changes) {
        AUTO_CLOSE int from = -1;
        AUTO_CLOSE int to = -1;
        struct stat status;
        if (layers_find(workspace, change->source, &from, &status) == 0 &&
            node_find(workspace->lower, change->path, &to, &status) == 0 &&
            plan_keeps_times(change, stamp_of(workspace->arena, to, &status)))
            node_copy_times(from, to);
    }
}
