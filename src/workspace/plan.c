#include "workspace/plan.h"

#include <limits.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/path.h"
#include "format/log.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/stamp.h"

enum {
    PATHS_NAMED = 5
};

/* One change, with what the workdir and the workspace hold for it. A descriptor may be -1. */
struct versions {
    struct step *step;
    int host, saved;
    struct stat host_status, saved_status;
};

struct planner {
    struct plan *plan;
    struct arena *arena;
    int64_t undone;     /* when a commit was last taken back */
    struct map by_path; /* of steps */
    /* Paths that are in conflict. */
    string_list changed, in_use, in_the_way;
};

const char *plan_staging_name(const struct workspace *workspace)
{
    return text_format(workspace->arena, ".sandlock-commit-%s", workspace->id);
}

bool plan_may_discard(const struct plan *plan, int folder, const char *name, const char *stamp)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int node = -1;
    struct stat status;
    if (node_find(folder, name, &node, &status) < 0)
        return false;
    return !status.st_mode ||
           (!(stamp_compare(stamp, stamp_of(&arena, node, &status)) & STAMP_OF_FILE) &&
            (plan->force || !node_is_in_use(node)));
}

bool plan_keeps_times(const struct change *change, const char *found)
{
    return stamp_has(change->stamp, STAMP_MTIME) &&
           !(stamp_compare(change->stamp, found) & (STAMP_INODE | STAMP_MTIME));
}

/* Whether the host has what it had when the job's changes were listed. */
static bool is_as_before(const struct planner *planner, const struct versions *now)
{
    const struct stat *status = &now->host_status;
    unsigned different = stamp_compare(now->step->change->stamp, now->step->found);
    if (S_ISDIR(status->st_mode))
        return !(different & STAMP_OF_FOLDER);
    /* Ignore the ctime if our own commit set it, by replacing a hard link or by a rollback. */
    bool by_us = (planner->plan->begun && (status->st_nlink > 1 || different & STAMP_LINKS)) ||
                 nanoseconds_of(status->st_ctim) <= planner->undone;
    return !(different & (by_us ? STAMP_OF_FILE : STAMP_ALL));
}

/* The parts in which the host's version is not the job's. */
static unsigned compare_with_saved(const struct versions *now)
{
    AUTO_ARENA struct arena arena = {0};
    return stamp_compare(stamp_of(&arena, now->saved, &now->saved_status), now->step->found);
}

/* Whether it differs from the job's version in metadata at most. */
static bool can_stay(const struct versions *now)
{
    if (S_ISDIR(now->host_status.st_mode))
        return S_ISDIR(now->saved_status.st_mode);
    /* Another name could be outside the workdir, and another user's file is not ours to alter. */
    return now->host_status.st_nlink == 1 && now->saved_status.st_nlink == 1 &&
           now->host_status.st_uid == now->saved_status.st_uid &&
           node_content_equal(now->host, now->saved);
}

static enum action action_for(const struct versions *now)
{
    mode_t host = now->host_status.st_mode;
    if (!now->step->change->after)
        return S_ISDIR(host) ? ACTION_REMOVE_FOLDER : ACTION_REMOVE;
    if (!host)
        return ACTION_ADD;
    if (can_stay(now))
        return ACTION_SET_METADATA;
    return S_ISDIR(host) ? ACTION_REPLACE_FOLDER : ACTION_REPLACE;
}

/* Whether the commit that stopped could have left this. If so, sets what remains to be done. */
static bool resume(const struct versions *now)
{
    struct step *step = now->step;
    const struct change *change = step->change;
    mode_t host = now->host_status.st_mode;
    if (!change->after || !host)
        return change->after && change->before && S_ISDIR(change->before) != S_ISDIR(change->after);
    if ((host & S_IFMT) != change->after)
        return false;

    unsigned from_old = stamp_compare(change->stamp, step->found);
    unsigned from_new = compare_with_saved(now);
    unsigned parts = STAMP_MODE | STAMP_ATTRIBUTES | (S_ISDIR(host) ? 0 : STAMP_MTIME);
    if (!(from_old & STAMP_INODE))
        return step->action == ACTION_SET_METADATA && !(from_old & from_new & parts);
    if (S_ISDIR(host)) /* format 1 made a folder private, and gave it its metadata last */
        return !(from_new & parts) || (host & ALLPERMS) == S_IRWXU;
    if (from_new & (STAMP_MODE | STAMP_MTIME) || !node_content_equal(now->host, now->saved))
        return false;
    step->action = ACTION_NONE;
    return true;
}

/* Sets the action, and returns whether that would undo a change of the host's. */
static bool judge(const struct planner *planner, const struct versions *now)
{
    struct step *step = now->step;
    const struct change *change = step->change;
    mode_t host = now->host_status.st_mode;
    if (change->passed && S_ISDIR(host)) {
        step->action = plan_keeps_times(change, step->found) ? ACTION_SET_TIMES : ACTION_NONE;
        return false;
    }
    if (!host && !change->after)
        return false;

    step->action = action_for(now);
    if (is_as_before(planner, now) || (planner->plan->begun && resume(now)) ||
        (host && git_index_is_only_refreshed(planner->plan->workspace, change->path)))
        return false;
    bool both_made_it = S_ISDIR(host) && S_ISDIR(change->after) &&
                        text_equal(change->stamp, STAMP_ABSENT) &&
                        !(compare_with_saved(now) & (STAMP_MODE | STAMP_ATTRIBUTES));
    if (both_made_it)
        step->action = ACTION_NONE;
    return !both_made_it;
}

static void add_path(const struct planner *planner, string_list *paths, const char *path)
{
    VECTOR_PUSH(planner->arena, paths, text_printable(planner->arena, path[1] ? path + 1 : "."));
}

/* A commit that was killed may have moved a file aside just as the host wrote to it. */
static void check_moved_aside(struct planner *planner, const struct step *step)
{
    const struct plan *plan = planner->plan;
    mode_t before = step->change->before;
    bool done = step->action == ACTION_NONE || step->action == ACTION_SET_METADATA;
    if (!plan->begun || !done || !before || S_ISDIR(before))
        return;
    const char *path =
        text_format(planner->arena, "/%s/%s", plan_staging_name(plan->workspace), step->staged);
    if (!plan_may_discard(plan, plan->workspace->lower, path, step->change->stamp))
        add_path(planner, &planner->changed, path);
}

static int plan_step(struct planner *planner, struct step *step)
{
    const struct plan *plan = planner->plan;
    const char *path = step->change->path;
    AUTO_CLOSE int host = -1;
    AUTO_CLOSE int saved = -1;
    struct versions now = {.step = step};
    if (node_find(plan->workspace->lower, path, &host, &now.host_status) < 0 ||
        (step->change->after &&
         ((saved = node_open(plan->files, path)) < 0 || fstat(saved, &now.saved_status) < 0)))
        return -1;
    now.host = host;
    now.saved = saved;
    step->found = stamp_of(planner->arena, host, &now.host_status);

    if (planner->plan->force && S_ISDIR(step->change->before) && S_ISDIR(step->change->after) &&
        text_equal(step->change->stamp, STAMP_CONFLICT))
        log_note("whatever the job deleted in %s stays, if it may not have seen the host's version",
                 text_printable(planner->arena, path[1] ? path + 1 : "."));
    if (judge(planner, &now))
        add_path(planner, &planner->changed, path);
    else if ((step->action == ACTION_REMOVE || step->action == ACTION_REPLACE) &&
             node_is_in_use(host))
        add_path(planner, &planner->in_use, path);
    /* The job did not change this path, so it has no claim to a file of the host's there. */
    if (step->change->passed && S_ISREG(now.host_status.st_mode))
        add_path(planner, &planner->in_the_way, path);
    check_moved_aside(planner, step);
    return 0;
}

/* What lies in a folder that the host lacks needs no look at the workdir. Staged, its path is
 * longer. */
static bool joins_new_folder(struct step *step, const struct step *folder)
{
    const struct change *change = step->change;
    if (!folder || !path_below(change->path, folder->change->path) || !change->after ||
        change->passed || !text_equal(change->stamp, STAMP_ABSENT) ||
        strlen(change->path) > PATH_MAX / 2)
        return false;
    step->action = ACTION_ADD;
    step->found = STAMP_ABSENT;
    step->new_folder = folder;
    return true;
}

static bool will_be_empty(const struct planner *planner, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = node_open(planner->plan->workspace->lower, path);
    folder_entries entries;
    struct error unlisted;
    if (folder_list(&arena, folder, ".", &entries, &unlisted) < 0)
        return false;
    VECTOR_FOREACH (entry, &entries) {
        const struct step *step = map_get(&planner->by_path, path_join(&arena, path, entry->name));
        if (!step || (step->action != ACTION_REMOVE && step->action != ACTION_REMOVE_FOLDER))
            return false;
    }
    return true;
}

/* What the job never saw is never deleted, so its folder stays too. Those inside come first. */
static void spare_folder(struct planner *planner, struct step *step)
{
    const char *path = step->change->path;
    if ((step->action != ACTION_REMOVE_FOLDER && step->action != ACTION_REPLACE_FOLDER) ||
        will_be_empty(planner, path))
        return;
    add_path(planner, &planner->changed, path);
    if (step->action == ACTION_REPLACE_FOLDER)
        add_path(planner, &planner->in_the_way, path);
    else if (planner->plan->force)
        log_note("%s stays, as it holds files that the job may not have seen",
                 text_printable(planner->arena, path + 1));
    step->action = ACTION_NONE;
}

static const char *name_some(struct arena *arena, string_list *paths)
{
    string_list_sort(paths);
    size_t count = paths->count;
    if (count <= PATHS_NAMED)
        return text_join(arena, paths, ", ");
    paths->count = PATHS_NAMED;
    return text_format(arena, "%.800s and %zu more", text_join(arena, paths, ", "),
                       count - PATHS_NAMED);
}

/* Advice to commit again must not widen a commit of some paths to all. */
static const char *same_paths(const struct plan *plan)
{
    VECTOR_FOREACH (step, &plan->steps)
        if (step->change->left)
            return " and the same paths";
    return "";
}

static int refuse_conflicts(struct planner *planner, struct error *err)
{
    const struct workspace *workspace = planner->plan->workspace;
    if (planner->plan->force)
        return planner->in_the_way.count
                   ? error_set(err,
                               "the job's version of %.900s would take the place of files that it "
                               "may not have seen; move those away first",
                               name_some(planner->arena, &planner->in_the_way))
                   : 0;
    if (planner->changed.count)
        return error_set(
            err,
            "%.900s changed on the host meanwhile; merge the job's files from %s/" SAVED_FILES
            " yourself, or let them win with `" PACKAGE_NAME " workspace commit --force %s`%s",
            name_some(planner->arena, &planner->changed), workspace->data_path, workspace->id,
            same_paths(planner->plan));
    if (planner->in_use.count)
        return error_set(err,
                         "a program on the host has %.900s open for writing or locked, and would "
                         "lose what it writes; end it and run `" PACKAGE_NAME
                         " workspace commit %s`%s, or drop the workspace",
                         name_some(planner->arena, &planner->in_use), workspace->id,
                         same_paths(planner->plan));
    return 0;
}

int plan_commit(struct plan *plan, const change_list *changes, struct error *err)
{
    struct arena *arena = plan->workspace->arena;
    struct planner planner = {
        .plan = plan, .arena = arena, .undone = workspace_mark_time(plan->workspace, MARK_UNDONE)};
    VECTOR_FOREACH (change, changes)
        VECTOR_PUSH(arena, &plan->steps,
                    (struct step){.change = change,
                                  .staged = text_format(arena, "%td", change - changes->items)});
    const struct step *new_folder = NULL;
    VECTOR_FOREACH (step, &plan->steps) {
        map_put(arena, &planner.by_path, step->change->path, step);
        if (step->change->left || joins_new_folder(step, new_folder))
            continue;
        if (plan_step(&planner, step) < 0)
            return error_errno(err, "examine .%.200s", step->change->path);
        new_folder = step->action == ACTION_ADD && S_ISDIR(step->change->after) ? step : NULL;
    }
    for (size_t i = plan->steps.count; i-- > 0;)
        spare_folder(&planner, &plan->steps.items[i]);
    return refuse_conflicts(&planner, err);
}
