#include "workspace/workspace.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/path.h"
#include "format/log.h"
#include "linux/pid.h"
#include "protect/placeholders.h"
#include "workspace/baseline.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/removals.h"
#include "workspace/unmapped.h"

enum {
    CHANGES_SHOWN = 40
};

void workspace_discard(struct workspace *workspace)
{
    struct error leftover = {0};
    if (workspace_remove(workspace, &leftover) < 0)
        log_warning("%s", leftover.message);
}

static int make_placeholder(struct workspace *workspace, const char *path, mode_t mode)
{
    AUTO_CLOSE int folder = node_open_parent(workspace->merged, path);
    if (folder < 0)
        return -1;
    struct stat before;
    if (fstat(folder, &before) < 0)
        return -1;
    int made = S_ISDIR(mode) ? mkdirat(folder, path_name(path), mode & ALLPERMS)
                             : mknodat(folder, path_name(path), PLACEHOLDER_MODE, 0);
    if (made < 0)
        return errno == EEXIST ? 0 : -1;
    struct stat host = {0};
    if (workspace->base && node_examine(workspace->lower, path, &host) < 0)
        return -1;
    if (host.st_mode)
        VECTOR_PUSH(workspace->arena, &workspace->over_deleted, path);
    else if (S_ISDIR(mode))
        VECTOR_PUSH(workspace->arena, &workspace->placeholders, path);
    /* A new time would be committed as the job's. */
    const struct timespec times[] = {before.st_atim, before.st_mtim};
    return utimensat(folder, "", times, AT_EMPTY_PATH);
}

/* Each took the place of the overlay's mark of a deletion, which its removal puts back. */
static int delete_again(const struct workspace *workspace, struct error *err)
{
    for (size_t i = workspace->over_deleted.count; i-- > 0;) {
        const char *path = workspace->over_deleted.items[i];
        struct stat now;
        AUTO_CLOSE int folder = node_open_parent(workspace->merged, path);
        if (folder < 0 || node_examine(workspace->merged, path, &now) < 0 ||
            (unlinkat(folder, path_name(path), S_ISDIR(now.st_mode) ? AT_REMOVEDIR : 0) < 0 &&
             errno != ENOTEMPTY))
            return error_errno(err, "remove the placeholder .%.200s", path);
    }
    return 0;
}

/* In the overlay they need no locks, and the host's folder stays as it is. */
static int take_placeholders(struct workspace *workspace, const struct workdir *workdir,
                             placeholder_list *placeholders, struct error *err)
{
    placeholder_list outside = {0};
    VECTOR_FOREACH (placeholder, placeholders) {
        const char *rest = path_below(placeholder->path, workspace->workdir);
        VECTOR_FOREACH (direct, &workdir->write_through)
            rest = *(path_below(placeholder->path, *direct) ?: "") ? NULL : rest;
        if (!rest || !*rest)
            VECTOR_PUSH(workspace->arena, &outside, *placeholder);
        else if (make_placeholder(workspace, path_join(workspace->arena, "/", rest),
                                  placeholder->mode) < 0)
            return error_errno(err, "make a placeholder for %s", placeholder->path);
    }
    *placeholders = outside;
    return 0;
}

static int set_up(struct workspace *workspace, const struct workdir *workdir,
                  placeholder_list *placeholders, struct error *err)
{
    workspace->boot = boot_id(workspace->arena, err);
    if (!workspace->boot || workspace_check_others(workspace, err) < 0 ||
        workspace_open_data(workspace, err) < 0 || workspace_open_workdir(workspace, err) < 0)
        return -1;
    removals_open(workspace);
    baseline_start(workspace);
    git_indexes_note(workspace, &workdir->git_indexes);
    if (overlay_create(workspace, workdir->disk, err) < 0 ||
        overlay_cover(workspace, &workdir->write_through, err) < 0 ||
        take_placeholders(workspace, workdir, placeholders, err) < 0)
        return -1;
    workspace->prepared = clock_nanoseconds(CLOCK_REALTIME);
    /* If the launcher is killed, `on_error` applies: keep the workspace unless that is abort. */
    if (removals_start(workspace, err) < 0 || workspace_record(workspace, err) < 0 ||
        (workdir->on_error != ACTION_ABORT && workspace_mark(workspace, MARK_WANTED, err) < 0))
        return -1;
    workspace_await_time(workspace->prepared);
    return 0;
}

int workspace_add_placeholders(struct workspace *workspace, const struct workdir *workdir,
                               placeholder_list *placeholders, struct error *err)
{
    return take_placeholders(workspace, workdir, placeholders, err) < 0
               ? -1
               : workspace_record(workspace, err);
}

void workspace_abandon(struct workspace *workspace)
{
    removals_dismiss(workspace->removals);
    workspace_discard(workspace);
    unmapped_stop();
}

/* The runtime would write the job's state into the overlay. */
static int check_state_root(const char *state_root, const char *workdir, struct error *err)
{
    char real[PATH_MAX];
    if (realpath(state_root, real) && path_below(real, workdir))
        return error_set(err, "it holds the state folder %s; name another one with --root", real);
    return 0;
}

struct workspace *workspace_begin(struct arena *arena, const char *home, const char *state_root,
                                  const struct workdir *workdir, placeholder_list *placeholders,
                                  struct error *err)
{
    struct workspace *workspace = NULL;
    if (check_state_root(state_root, workdir->path, err) == 0 && unmapped_start(err) == 0 &&
        overlay_enter_namespaces(err) == 0)
        workspace = workspace_create(arena, home, workdir, err);
    if (workspace && set_up(workspace, workdir, placeholders, err) == 0)
        return workspace;
    if (workspace)
        workspace_abandon(workspace);
    else
        unmapped_stop();
    error_context(err, "make %s copy-on-write", workdir->path);
    return NULL;
}

static void show(const struct workspace *workspace, const change_list *changes)
{
    string_list lines = changes_describe(workspace->arena, changes, true);
    for (size_t i = 0; i < lines.count && i < CHANGES_SHOWN; i++)
        fprintf(stderr, "  %s\n", lines.items[i]);
    if (lines.count > CHANGES_SHOWN)
        fprintf(stderr, "  and %zu more\n", lines.count - CHANGES_SHOWN);
}

/* Returns whether the workspace is to stay. */
static int settle(struct workspace *workspace, enum workdir_action action,
                  const change_list *changes, struct error *err)
{
    if (changes_are_empty(changes)) {
        if (action == ACTION_COMMIT)
            commit_times(workspace, changes);
        return false;
    }
    if (action == ACTION_ABORT) {
        log_note("discarded the job's changes to %s:", workspace->workdir);
        show(workspace, changes);
        return false;
    }
    if (save_changes(workspace, changes, err) < 0)
        return -1;
    if (action == ACTION_COMMIT)
        return commit_changes(workspace, changes, false, err);
    log_note("kept the job's changes to %s as workspace %s, for `" PACKAGE_NAME
             " workspace commit` or `drop`:",
             workspace->workdir, workspace->id);
    show(workspace, changes);
    return true;
}

static struct json *describe(const struct workspace *workspace, const char *action,
                             const change_list *changes)
{
    struct arena *arena = workspace->arena;
    struct json *object = json_object(arena);
    json_add(object, "id", json_string(arena, workspace->id));
    json_add(object, "workdir", json_utf8_string(arena, workspace->workdir));
    json_add(object, "fate", json_string(arena, action));
    json_add(object, "changes",
             changes ? changes_to_json(arena, changes) : json_new(arena, JSON_NULL, NULL));
    return object;
}

int workspace_end(struct workspace *workspace, const struct workdir *workdir, int status,
                  struct json **summary, struct error *err)
{
    enum workdir_action action = status == 0 ? workdir->on_exit : workdir->on_error;
    struct error problem = {0};
    change_list changes;
    removals_collect(workspace->removals);
    bool scanned =
        (action == ACTION_ABORT || workspace_mark(workspace, MARK_WANTED, &problem) == 0) &&
        delete_again(workspace, &problem) == 0 && overlay_uncover(workspace, &problem) == 0 &&
        scan_changes(workspace, &changes, &problem) == 0;
    removals_dismiss(workspace->removals);
    int stays = scanned                  ? settle(workspace, action, &changes, &problem)
                : action == ACTION_ABORT ? 0
                                         : -1;
    if (!scanned && action == ACTION_ABORT)
        log_warning("discarded the job's changes to %s: %s", workspace->workdir, problem.message);
    bool lost = stays < 0 && workspace->in_memory && !workspace_has(workspace, MARK_SAVED);
    if (workspace->base && action != ACTION_ABORT &&
        (stays >= 0 || workspace_has(workspace, MARK_SAVED))) {
        if (stays)
            log_note("workspace %s has taken the place of %s", workspace->id, workspace->base->id);
        workspace_discard(workspace->base);
    }
    if (!stays || lost)
        workspace_discard(workspace);
    unmapped_stop();
    const char *result = stays ? "kept" : action == ACTION_COMMIT ? "committed" : "aborted";
    if (summary)
        *summary = describe(workspace, lost ? "aborted" : result, scanned ? &changes : NULL);
    if (stays >= 0)
        return status;

    if (status < 0)
        log_error(err);
    *err = problem;
    if (lost)
        return error_context(err,
                             "save the job's changes to %s, which limits.disk held in memory "
                             "and which are lost",
                             workspace->workdir);
    return error_context(err, "%s the job's changes to %s, now workspace %s",
                         action == ACTION_COMMIT ? "commit" : "save", workspace->workdir,
                         workspace->id);
}
