/* What the parts of a workspace share. workspace/workspace.h says what each is for. */
#pragma once

#include "linux/in_root.h"
#include "workspace/changes.h"
#include "workspace/store.h"

/* Once it is committed or discarded. Only warns, as the next job with a workdir clears what is
 * left. */
void workspace_discard(struct workspace *workspace);

/* Gives an ordinary user what root has over their own files, whatever modes a job gave those. */
MUST_USE int overlay_gain_rights(struct error *err);
/* Those rights, and a mount namespace from which nothing reaches the host's. */
MUST_USE int overlay_enter_namespaces(struct error *err);
/* Opens `upper` and `merged`, on new layers. */
MUST_USE int overlay_create(struct workspace *workspace, uint64_t size, struct error *err);
/* Opens the `upper` of a launcher that was killed. */
MUST_USE int overlay_reopen(struct workspace *workspace, struct error *err);
/* Lays `merged` over the workdir but for the host paths `uncovered`, and takes it off again. */
MUST_USE int overlay_cover(const struct workspace *workspace, const string_list *uncovered,
                           struct error *err);
MUST_USE int overlay_uncover(const struct workspace *workspace, struct error *err);

/* At the start: notes what the host's indexes of git hold. */
void git_indexes_note(struct workspace *workspace, const string_list *host_paths);
/* Whether `path` is one of them, and still holds the same. */
bool git_index_is_only_refreshed(const struct workspace *workspace, const char *path);

/* Sets `left` in each change that `paths` neither hold nor need. No paths choose all. */
MUST_USE int changes_choose(const struct workspace *workspace, change_list *changes,
                            const string_list *paths, struct error *err);
/* Keeps the paths of a commit, so that one that is interrupted is finished with the same. */
MUST_USE int partial_remember(const struct workspace *workspace, const string_list *paths,
                              struct error *err);
MUST_USE int partial_recall(const struct workspace *workspace, string_list *paths,
                            struct error *err);
/* After a commit. Returns whether any change is left, and then those are all that it holds. */
MUST_USE int partial_keep_rest(struct workspace *workspace, const change_list *changes,
                               struct error *err);

/* Needs `lower` and `upper`. */
MUST_USE int scan_changes(struct workspace *workspace, change_list *changes, struct error *err);

/* Returns once they are on the disk. The layers are then gone. */
MUST_USE int save_changes(struct workspace *workspace, const change_list *changes,
                          struct error *err);
/* Replaces the list of saved changes. */
MUST_USE int save_list(const struct workspace *workspace, const change_list *changes,
                       struct error *err);
MUST_USE int load_changes(const struct workspace *workspace, change_list *changes,
                          struct error *err);

/* For saved changes. Changes nothing if any is in conflict. Leaves the workspace to the caller. */
MUST_USE int commit_changes(struct workspace *workspace, const change_list *changes, bool force,
                            struct error *err);
/* For a job that changed only the times of folders: copies them, with no save, sync or failure. */
void commit_times(const struct workspace *workspace, const change_list *changes);
/* Removes the staging folder that a commit left in the workdir. */
MUST_USE int commit_clear_staging(const struct workspace *workspace, struct error *err);
