/* `workdir` and the keys that go with it. To the other steps it is one more write grant. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"
#include "translate/view/source_index.h"

static const char *const action_names[] = {
    [ACTION_COMMIT] = "commit", [ACTION_ABORT] = "abort", [ACTION_KEEP] = "keep"};

static enum workdir_action action_of(const struct profile_text *action,
                                     enum workdir_action fallback)
{
    for (size_t i = 0; action->value && i < ARRAY_LENGTH(action_names); i++)
        if (text_equal(action->value, action_names[i]))
            return (enum workdir_action)i;
    return fallback;
}

/* Each of these keys promises a protection that only a workdir gives. */
static int refuse_without_workdir(struct translation *t, const struct profile *policy)
{
    const struct profile_text *const actions[] = {&policy->filesystem.on_exit,
                                                  &policy->filesystem.on_error};
    const struct origin *needs_workdir =
        policy->limits.disk.origin.key ? &policy->limits.disk.origin : NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(actions); i++)
        if (action_of(actions[i], ACTION_COMMIT) != ACTION_COMMIT)
            needs_workdir = &actions[i]->origin;
    if (!needs_workdir)
        return 0;
    return translation_refuse(t, needs_workdir,
                              "without config.workdir (--workdir), writes go straight to the "
                              "host's files; name the folder to protect, or remove this key");
}

static int find_storage(struct translation *t, const struct profile_text *written)
{
    struct resolution at;
    if (translation_find_on_host(t, written, false, &at) < 0)
        return -1;
    if (!S_ISDIR(at.file.type))
        return translation_refuse(t, &written->origin, "%s is not a folder; name one", at.path);
    t->result->workdir.storage = at.path;
    return 0;
}

int translate_workdir(struct translation *t)
{
    const struct profile *policy = t->request->policy;
    if (!policy || !policy->config.workdir.value) {
        VECTOR_FOREACH (each, &t->policies)
            if (refuse_without_workdir(t, *each) < 0)
                return -1;
        return 0;
    }

    const struct profile_text *written = &policy->config.workdir;
    const char *path = translation_absolute(t, t->start, written);
    if (!path)
        return -1;
    struct resolution at = view_resolve(t->full_view, path);
    if (at.file.problem)
        return translation_refuse_missing(t, written, &at);
    if (!S_ISDIR(at.file.type) || at.mount->is.kind != PLACE_TREE)
        return translation_refuse(t, &written->origin, "%s is not a folder of the host's; name one",
                                  at.path);

    /* Whoever wants to review the changes of a success wants those of a failure too. */
    enum workdir_action on_exit = action_of(&policy->filesystem.on_exit, ACTION_COMMIT);
    t->result->workdir = (struct workdir){
        .path = at.source,
        .disk = policy->limits.disk.value,
        .on_exit = on_exit,
        .on_error = action_of(&policy->filesystem.on_error,
                              on_exit == ACTION_KEEP ? ACTION_KEEP : ACTION_ABORT),
    };
    const char *actions =
        text_format(t->arena, "on_exit %s, on_error %s", action_names[t->result->workdir.on_exit],
                    action_names[t->result->workdir.on_error]);
    VECTOR_PUSH(t->arena, &t->result->plan_lines, (struct plan_line){PLAN_COPY, at.path, actions});
    return policy->config.fs_storage.value ? find_storage(t, &policy->config.fs_storage) : 0;
}

int translate_write_through(struct translation *t)
{
    struct workdir *workdir = &t->result->workdir;
    VECTOR_FOREACH (written, &t->request->policy->filesystem.write_through) {
        const char *source =
            view_resolve(t->full_view, translation_absolute(t, t->start, written)).source;
        if (!workdir->path || !source)
            continue;
        if (path_below(workdir->path, source))
            return translation_refuse(t, &written->origin,
                                      "%s holds all of the workdir; name a folder inside it",
                                      source);
        if (path_below(source, workdir->path))
            VECTOR_PUSH(t->arena, &workdir->write_through, source);
    }
    if (workdir->path && t->host->uid != 0)
        VECTOR_PUSH(t->arena, &t->result->notes_on_failure,
                    "if the job met \"Invalid cross-device link\": Linux lets only root rename a "
                    "folder that was in "
                    "the workdir before, as `git mv` does; use mv, which copies it");
    return 0;
}

/* A path at which the job could write to `source`, or to a part of it. */
static const char *find_writable(struct translation *t, const struct source_index *index,
                                 const char *source)
{
    string_list paths = source_index_paths(index, source);
    VECTOR_FOREACH (path, &paths)
        if (view_mount_of(t->view, *path)->is.writable)
            return *path;
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (place, &places)
        if ((*place)->is.kind == PLACE_TREE && (*place)->is.writable &&
            path_below((*place)->is.source, source))
            return (*place)->path;
    return NULL;
}

int refuse_workdir_bypasses(struct translation *t)
{
    const char *workdir = t->result->workdir.path;
    if (!workdir)
        return 0;
    const struct origin *origin = &t->request->policy->config.workdir.origin;
    struct source_index index = source_index_of(t->view, t->mounts);

    VECTOR_FOREACH (mount, index.mounts)
        if (path_below(mount->point, workdir) && !text_equal(mount->point, workdir))
            return translation_refuse(t, origin,
                                      "%s is mounted inside it, and an overlay covers only one "
                                      "file system; unmount that, or choose a smaller workdir",
                                      mount->point);

    string_list aliases = source_index_aliases(&index, workdir);
    VECTOR_FOREACH (alias, &aliases) {
        const char *path = text_equal(*alias, workdir) ? NULL : find_writable(t, &index, *alias);
        if (path)
            return translation_refuse(t, origin,
                                      "the host mounts it at %s too, where the job could write to "
                                      "it directly; deny that path, or grant it only for reading",
                                      path);
    }
    return 0;
}
