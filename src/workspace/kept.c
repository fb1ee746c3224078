/* Listing, committing and dropping a workspace after its job. */
#include "base/tree.h"
#include "format/log.h"
#include "linux/pid.h"
#include "workspace/internal.h"
#include "workspace/unmapped.h"
#include "workspace/workspace.h"

/* Those of an interrupted one are still in the overlay's layers. */
static int find_changes(struct workspace *workspace, change_list *changes, struct error *err)
{
    if (workspace_has(workspace, MARK_SAVED))
        return load_changes(workspace, changes, err);
    if (workspace_open_workdir(workspace, err) < 0 || overlay_reopen(workspace, err) < 0)
        return -1;
    return scan_changes(workspace, changes, err);
}

int workspace_list_changes(struct workspace *workspace, change_list *changes, struct error *err)
{
    if (workspace_lock_shared(workspace, err) < 0 || overlay_gain_rights(err) < 0 ||
        workspace_open_data(workspace, err) < 0 || find_changes(workspace, changes, err) < 0)
        return error_context(err, "list workspace %s", workspace->id);
    return 0;
}

/* The layers are volatile, so a crash of the machine may have cut their files short. */
static int save_interrupted(struct workspace *workspace, const change_list *changes, bool force,
                            struct error *err)
{
    const char *boot = boot_id(workspace->arena, err);
    if (!boot || save_changes(workspace, changes, err) < 0)
        return -1;
    if (force || text_equal(boot, workspace->boot ?: ""))
        return 0;
    return error_set(err,
                     "the machine has restarted since its job was interrupted, so the job's files "
                     "may be incomplete; check them in %s/" SAVED_FILES ", and commit it again",
                     workspace->data_path);
}

/* A commit that was interrupted is finished for the paths that it began with. */
static int choose(struct workspace *workspace, change_list *changes, const string_list *paths,
                  struct error *err)
{
    if (!workspace_has(workspace, MARK_COMMITTING))
        return changes_choose(workspace, changes, paths, err) < 0
                   ? -1
                   : partial_remember(workspace, paths, err);
    if (paths->count)
        return error_set(err, "it is half committed; first finish that, by a commit with no paths");
    string_list earlier;
    if (partial_recall(workspace, &earlier, err) < 0)
        return -1;
    struct error all_in_place;
    (void)!changes_choose(workspace, changes, &earlier, &all_in_place);
    return 0;
}

/* Returns whether any change is left. */
static int commit(struct workspace *workspace, const string_list *paths, bool force,
                  struct error *err)
{
    if (workspace_lock(workspace, err) < 0 || unmapped_start(err) < 0 ||
        overlay_gain_rights(err) < 0 || workspace_open_data(workspace, err) < 0)
        return -1;
    /* Remove a partial save first: its hard links would raise the upper layer's link counts. */
    bool saved = workspace_has(workspace, MARK_SAVED);
    change_list changes;
    if ((!saved && tree_remove(workspace->data, SAVED_FILES, err) < 0) ||
        find_changes(workspace, &changes, err) < 0 ||
        workspace_mark(workspace, MARK_WANTED, err) < 0 ||
        (!saved && save_interrupted(workspace, &changes, force, err) < 0))
        return -1;
    if (choose(workspace, &changes, paths, err) < 0 ||
        commit_changes(workspace, &changes, force, err) < 0)
        return -1;
    return partial_keep_rest(workspace, &changes, err);
}

int workspace_commit(struct workspace *workspace, const string_list *paths, bool force,
                     struct error *err)
{
    int result = commit(workspace, paths, force, err);
    unmapped_stop();
    if (result < 0)
        return error_context(err, "commit workspace %s to %s", workspace->id, workspace->workdir);
    if (result)
        log_note("workspace %s keeps its other changes", workspace->id);
    else
        workspace_discard(workspace);
    return 0;
}

static int drop(struct workspace *workspace, bool force, struct error *err)
{
    if (workspace_lock(workspace, err) < 0 || overlay_gain_rights(err) < 0)
        return -1;
    if (!force && workspace_has(workspace, MARK_COMMITTING))
        return error_set(err,
                         "half of it is committed to %s, and it may hold the only copy of a moved "
                         "file; commit it again to finish, or drop it with --force",
                         workspace->workdir);
    struct error gone;
    if (workspace_open_workdir(workspace, &gone) == 0 && commit_clear_staging(workspace, err) < 0)
        return -1;
    return workspace_remove(workspace, err);
}

int workspace_drop(struct workspace *workspace, bool force, struct error *err)
{
    if (drop(workspace, force, err) < 0)
        return error_context(err, "drop workspace %s", workspace->id);
    return 0;
}
