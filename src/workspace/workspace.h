/*
 * A copy-on-write workdir. The launcher lays an overlay over the folder in a mount namespace of its
 * own, so that every mount of the job that shows a part of the folder shows the overlay.
 *
 *   store.c     what is recorded of each workspace
 *   overlay.c   the namespaces and the mount
 *   layers.c    what the job saw, read from the overlay's layers
 *   baseline.c  whether what the host has is still that, with the help of removals.c
 *   scan.c      which paths the job changed, and which of them the host changed too
 *   save.c      turns the overlay's layers into plain files and a list of changes
 *   plan.c      what that list takes in the workdir as it is now, or the conflicts
 *   commit.c    carries the plan out, as often as it takes
 *   kept.c      what can be done with one after its job, with partial.c, diff.c and base.c
 */
#pragma once

#include "workspace/changes.h"
#include "workspace/store.h"

/*
 * Before the job. From then on this process is in namespaces of its own, where the workdir's path
 * leads to the overlay. Takes the placeholders that lie there out of `placeholders`, and makes them
 * itself.
 */
MUST_USE struct workspace *workspace_begin(struct arena *arena, const char *home,
                                           const char *state_root, const struct workdir *workdir,
                                           placeholder_list *placeholders, struct error *err);

/* Gives the job the changes of `base`, which is dropped once this one is kept or committed. */
MUST_USE int workspace_build_on(struct workspace *workspace, struct workspace *base,
                                const string_list *write_through, struct error *err);
/* As workspace_begin does with its placeholders. */
MUST_USE int workspace_add_placeholders(struct workspace *workspace, const struct workdir *workdir,
                                        placeholder_list *placeholders, struct error *err);
/* For a job that will not start. */
void workspace_abandon(struct workspace *workspace);

/*
 * Unmounts the overlay, and commits, keeps or discards the changes. `status` is the job's exit
 * status, or -1 for the failure in `err`. Returns that, or -1 if the changes had to be kept
 * instead. Unless `summary` is NULL, sets it to this workspace's object for the job's report.
 */
MUST_USE int workspace_end(struct workspace *workspace, const struct workdir *workdir, int status,
                           struct json **summary, struct error *err);

/* These are for one that workspace_open gave, and may move this process into namespaces. */

MUST_USE int workspace_list_changes(struct workspace *workspace, change_list *changes,
                                    struct error *err);
/* A patch of `paths`, or of all, against the workdir as it is now; or with `summary` its counts. */
MUST_USE int workspace_diff(struct workspace *workspace, const string_list *paths, bool summary,
                            struct buffer *text, struct error *err);
/* Commits `paths`, or all. With `force`, they replace what the host changed meanwhile. */
MUST_USE int workspace_commit(struct workspace *workspace, const string_list *paths, bool force,
                              struct error *err);
/* Only with `force` where a commit is half done. */
MUST_USE int workspace_drop(struct workspace *workspace, bool force, struct error *err);
