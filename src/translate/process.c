/* [program]: the command, its directory and its switches. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

static int set_command(struct translation *t)
{
    string_list command = t->request->command;
    const struct profile *policy = t->request->policy;
    if (!command.count && t->base.args.count)
        return 0;
    if (!command.count && policy && policy->program.exec.value) {
        /* Tidy only an absolute path: without its "./", a relative one is sought in PATH. */
        const char *program = policy->program.exec.value;
        VECTOR_PUSH(t->arena, &command,
                    *program == '/' ? path_join(t->arena, "/", program) : program);
        VECTOR_FOREACH (argument, &policy->program.args)
            VECTOR_PUSH(t->arena, &command, argument->value);
    }
    if (!command.count)
        return error_of_kind(t->err, ERROR_USAGE,
                             "no command to run; give one after `--`, or set program.exec");
    json_set(t->process, "args", json_strings(t->arena, &command));
    return 0;
}

/* A folder that only leads to grants is there to be passed through, not worked in. */
static bool is_granted_folder(const struct resolution *at)
{
    return S_ISDIR(at->file.type) && (at->mount->is.kind == PLACE_TREE || at->mount->is.immovable ||
                                      text_equal(at->path, "/"));
}

static int set_chosen_directory(struct translation *t, const struct profile_text *chosen)
{
    const char *path = translation_absolute(t, t->start, chosen);
    if (!path)
        return -1;
    struct resolution at = view_resolve(t->view, path);
    if (!at.file.type)
        at = view_resolve(t->view, view_resolve(t->full_view, path).path);
    bool is_own = at.mount->is.kind == PLACE_OWN;
    if (!S_ISDIR(at.file.type) ||
        (is_own && t->mode.own_mounts_known && !view_find(t->view, at.path)))
        return translation_refuse(t, &chosen->origin,
                                  "%s is no folder that the job can see; grant it under "
                                  "filesystem.read or filesystem.write",
                                  path);
    json_set(t->process, "cwd", json_string(t->arena, at.path));
    return 0;
}

static int set_directory(struct translation *t)
{
    const struct profile_text *chosen = NULL;
    VECTOR_FOREACH (policy, &t->policies)
        if ((*policy)->program.cwd.value)
            chosen = &(*policy)->program.cwd;
    if (chosen && !t->request->lacks_image)
        return set_chosen_directory(t, chosen);

    const char *path = t->start ? view_resolve(t->full_view, t->start).path : "/";
    struct resolution at = view_resolve(t->view, path);
    if (!t->mode.paths_are_hosts) {
        if (at.mount->is.kind == PLACE_FOLDER)
            view_reach(t->view, path);
    } else if (!is_granted_folder(&at)) {
        VECTOR_PUSH(t->arena, &t->result->notes,
                    text_format(t->arena, "%s is not granted, so the job starts in /", path));
        path = "/";
    }
    json_set(t->process, "cwd", json_string(t->arena, path));
    return 0;
}

int translate_process(struct translation *t)
{
    if (set_command(t) < 0 || set_directory(t) < 0)
        return -1;

    VECTOR_FOREACH (policy, &t->policies) {
        if ((*policy)->program.no_coredump.value)
            translation_lower_rlimit(t, "RLIMIT_CORE", 0);
        t->confinement.no_huge_pages |= (*policy)->program.no_huge_pages.value;
        t->confinement.no_randomize_memory |= (*policy)->determinism.no_randomize_memory.value;
    }
    return 0;
}
