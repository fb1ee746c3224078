/* [program]: the command, its directory and its environment. */
#include <sys/stat.h>

#include "base/path.h"
#include "oci/process.h"
#include "translate/translation.h"

static const char *const clean_variables[] = {"PATH=", "HOME=", "USER=", "TERM=", "LANG="};

static int set_command(struct translation *t)
{
    string_list command = t->request->command;
    const struct profile *policy = t->request->policy;
    if (!command.count && json_first(json_get(t->process, "args")))
        return 0;
    if (!command.count && policy && policy->program.exec.value) {
        /* Not a relative one: without its "./", it would be looked for in PATH. */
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
    return S_ISDIR(at->file.type) &&
           (at->mount->is.kind == PLACE_TREE || at->mount->is.pinned || text_equal(at->path, "/"));
}

static int set_chosen_directory(struct translation *t, const struct profile_text *chosen)
{
    const char *path = translation_absolute(t, t->start, chosen);
    if (!path)
        return -1;
    struct resolution at = view_resolve(t->view, path);
    if (!at.file.type)
        at = view_resolve(t->view, view_resolve(t->world, path).path);
    bool is_own = at.mount->is.kind == PLACE_OWN;
    if (!S_ISDIR(at.file.type) || (is_own && t->is_job && !view_find(t->view, at.path)))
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
    if (chosen)
        return set_chosen_directory(t, chosen);

    const char *path = t->start ? view_resolve(t->world, t->start).path : "/";
    struct resolution at = view_resolve(t->view, path);
    if (!t->is_job) {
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

/* NAME=VALUE entries, each name once, in the order in which the names first came. */
struct environment {
    struct arena *arena;
    struct json *entries;
    struct map by_name;
};

static void set_variable(struct environment *environment, const char *entry)
{
    const char *name = text_copy(environment->arena, entry, strcspn(entry, "="));
    struct json *known = map_get(&environment->by_name, name);
    if (known)
        known->text = entry;
    else
        map_put(environment->arena, &environment->by_name, name,
                json_append(environment->entries, json_string(environment->arena, entry)));
}

static bool is_clean(const char *entry)
{
    for (size_t i = 0; i < ARRAY_LENGTH(clean_variables); i++)
        if (text_after(entry, clean_variables[i]))
            return true;
    return false;
}

/* CUDA numbers the devices that it can open from 0, whatever their numbers on the host. */
static void name_gpus(struct environment *environment, const struct profile_numbers *gpus)
{
    struct arena *arena = environment->arena;
    string_list distinct = {0};
    VECTOR_FOREACH (index, &gpus->values)
        VECTOR_PUSH(arena, &distinct, json_uint(arena, *index)->text);
    string_list_sort(&distinct);
    for (size_t i = 0; i < distinct.count; i++)
        distinct.items[i] = json_uint(arena, i)->text;
    if (distinct.count)
        set_variable(environment, text_format(arena, "CUDA_VISIBLE_DEVICES=%s",
                                              text_join(arena, &distinct, ",")));
}

/* The caller's TMPDIR is as a rule not granted, and mktemp does not fall back to /tmp. */
static bool lacks_callers_tmpdir(struct translation *t, const struct environment *environment)
{
    const struct json *entry = map_get(&environment->by_name, "TMPDIR");
    const char *path = entry ? strchr(entry->text, '=') + 1 : "";
    if (*path != '/' || view_mount_of(t->view, "/tmp")->is.kind != PLACE_OWN)
        return false;
    struct resolution at = view_resolve(t->view, path);
    return !at.mount->is.writable ||
           (at.mount->is.kind == PLACE_OWN && !view_find(t->view, at.path));
}

static void set_environment(struct translation *t)
{
    /* A config for another runtime is a file, in which the caller's secrets have no place. */
    bool clean = t->is_job && t->request->target != TARGET_OWN;
    VECTOR_FOREACH (policy, &t->policies)
        clean |= (*policy)->program.clean_env.value;

    struct environment environment = {.arena = t->arena, .entries = json_array(t->arena)};
    if (t->is_job)
        set_variable(&environment, "PATH=" DEFAULT_PATH);
    const struct json *inherited =
        t->is_job ? json_strings(t->arena, &t->host->environment) : json_get(t->process, "env");
    JSON_FOREACH (entry, inherited)
        if (strchr(entry->text, '=') > entry->text && (!clean || is_clean(entry->text)))
            set_variable(&environment, entry->text);

    if (t->is_job) {
        set_variable(&environment, text_format(t->arena, "HOME=%s", t->host->home));
        if (lacks_callers_tmpdir(t, &environment))
            set_variable(&environment, "TMPDIR=/tmp");
        name_gpus(&environment, &t->request->policy->limits.gpu_devices);
    }
    VECTOR_FOREACH (policy, &t->policies)
        VECTOR_FOREACH (entry, &(*policy)->program.env)
            set_variable(&environment, entry->value);
    json_set(t->process, "env", environment.entries);
}

int translate_process(struct translation *t)
{
    if (set_command(t) < 0 || set_directory(t) < 0)
        return -1;
    set_environment(t);

    VECTOR_FOREACH (policy, &t->policies) {
        if ((*policy)->program.no_coredump.value)
            translation_lower_rlimit(t, "RLIMIT_CORE", 0);
        t->confinement.no_huge_pages |= (*policy)->program.no_huge_pages.value;
        t->confinement.no_randomize_memory |= (*policy)->determinism.no_randomize_memory.value;
    }
    return 0;
}
