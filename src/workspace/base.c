/* A job on top of a kept workspace: the kept changes are made again, in the job's own overlay. */
#include <fcntl.h>

#include "base/map.h"
#include "base/path.h"
#include "base/tree.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/plan.h"
#include "workspace/workspace.h"

struct replay {
    struct arena *arena;
    int files, merged;
    struct map first_names; /* by the inode of the saved file */
};

static int copy_file(struct replay *replay, int folder, const char *path)
{
    AUTO_CLOSE int saved = -1;
    struct stat status;
    if (node_find(replay->files, path, &saved, &status) < 0)
        return -1;
    const char *key = text_format(replay->arena, "%ju", (uintmax_t)status.st_ino);
    const char *first = map_get(&replay->first_names, key);
    if (!first) {
        map_put(replay->arena, &replay->first_names, key, (void *)path);
        return node_copy(saved, folder, path_name(path));
    }
    AUTO_CLOSE int twin = node_open(replay->merged, first);
    return twin < 0 ? -1 : node_link(twin, folder, path_name(path));
}

static int make_again(struct replay *replay, const struct change *change, struct error *err)
{
    struct stat now;
    if (node_examine(replay->merged, change->path, &now) < 0)
        return error_errno(err, "examine .%.200s", change->path);
    if ((S_ISDIR(now.st_mode) && S_ISDIR(change->after)) || (!now.st_mode && !change->after))
        return 0;
    const char *name = path_name(change->path);
    AUTO_CLOSE int folder = node_open_parent(replay->merged, change->path);
    if (folder >= 0 && tree_remove(folder, name, err) < 0)
        return -1;
    if (folder < 0 ||
        (change->after && (S_ISDIR(change->after) ? mkdirat(folder, name, 0700)
                                                  : copy_file(replay, folder, change->path)) < 0))
        return error_errno(err, "make .%.200s", change->path);
    return 0;
}

static int finish_folder(const struct replay *replay, const struct step *step, struct error *err)
{
    if (!S_ISDIR(step->change->after) || step->action == ACTION_NONE)
        return 0;
    AUTO_CLOSE int from = node_open(replay->files, step->change->path);
    AUTO_CLOSE int to = node_open(replay->merged, step->change->path);
    if ((step->action == ACTION_SET_TIMES ? node_copy_times : node_copy_metadata)(from, to) < 0)
        return error_errno(err, "change .%.200s", step->change->path);
    return 0;
}

static int check_base(const struct workspace *workspace, const struct workspace *base,
                      struct error *err)
{
    if (!text_equal(base->workdir, workspace->workdir) || base->inode != workspace->inode)
        return error_set(err,
                         "it is of another folder than the workdir, at %s; leave out --workdir",
                         base->workdir);
    if (!workspace_has(base, MARK_SAVED) || workspace_has(base, MARK_COMMITTING))
        return error_set(err, "its job or its commit was interrupted; commit or drop it");
    return 0;
}

/* Made again in such a folder, a kept change would reach the host unreviewed. */
static int refuse_written_through(const struct workspace *base, const change_list *changes,
                                  const string_list *write_through, struct error *err)
{
    VECTOR_FOREACH (folder, write_through) {
        const char *inside = path_join(base->arena, "/", path_below(*folder, base->workdir));
        VECTOR_FOREACH (change, changes)
            if (path_below(change->path, inside))
                return error_set(err,
                                 "it has changes in %s, which this job writes through; commit that "
                                 "folder first, or leave out write_through",
                                 *folder);
    }
    return 0;
}

/* The check for conflicts comes after the new start, from which on any change by the host shows. */
static int take_over(struct workspace *workspace, struct workspace *base,
                     const string_list *write_through, struct error *err)
{
    change_list changes;
    if (workspace_lock(base, err) < 0 || check_base(workspace, base, err) < 0 ||
        workspace_open_data(base, err) < 0 || load_changes(base, &changes, err) < 0 ||
        refuse_written_through(base, &changes, write_through, err) < 0)
        return -1;
    AUTO_CLOSE int files = node_open(base->data, SAVED_FILES);
    if (files < 0 || (base->lower = fcntl(workspace->lower, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno(err, "open %s/" SAVED_FILES, base->data_path);
    struct plan plan = {.workspace = base, .files = files};
    if (plan_commit(&plan, &changes, err) < 0)
        return -1;

    struct replay replay = {.arena = workspace->arena, .files = files, .merged = workspace->merged};
    VECTOR_FOREACH (change, &changes)
        if (make_again(&replay, change, err) < 0)
            return -1;
    for (size_t i = plan.steps.count; i-- > 0;)
        if (finish_folder(&replay, &plan.steps.items[i], err) < 0)
            return -1;
    return 0;
}

int workspace_build_on(struct workspace *workspace, struct workspace *base,
                       const string_list *write_through, struct error *err)
{
    if (take_over(workspace, base, write_through, err) < 0)
        return error_context(err, "start from workspace %s", base->id);
    workspace->base = base;
    return 0;
}
