/* The program's environment: what it inherits, and what the profile sets. */
#include <inttypes.h>

#include "oci/process.h"
#include "translate/translation.h"

/* Variables that say how to find programs and how to show text, and hold no secret. */
static const char harmless_variables[] =
    "PATH HOME USER LOGNAME TERM COLORTERM NO_COLOR LANG LANGUAGE LC_* TZ CI";

/* NAME=VALUE entries, each name once, in the order in which the names first came. */
struct environment {
    struct arena *arena;
    struct json *entries;
    struct map by_name;
    string_list withheld; /* names */
};

static void set_variable(struct environment *environment, const char *entry)
{
    const char *name = environment_name(environment->arena, entry);
    struct json *known = map_get(&environment->by_name, name);
    if (known)
        known->text = entry;
    else
        map_put(environment->arena, &environment->by_name, name,
                json_append(environment->entries, json_string(environment->arena, entry)));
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

/* `pattern` is a name, or a prefix with a star after it. */
static bool name_matches(const char *name, const char *pattern)
{
    size_t length = strcspn(pattern, "*");
    return pattern[length] ? strncmp(name, pattern, length) == 0 : text_equal(name, pattern);
}

static bool is_named(const struct profile *policy, const char *name)
{
    VECTOR_FOREACH (pattern, &policy->program.pass_env)
        if (name_matches(name, pattern->value))
            return true;
    return false;
}

static bool policy_passes(const struct translation *t, const struct profile *policy,
                          const char *name)
{
    /* A container's environment was written for it, whereas a job's is whatever the caller had. */
    const struct profile_switch *clean = &policy->program.clean_env;
    if (clean->origin.key ? !clean->value : !t->mode.closed_by_default)
        return true;
    return is_named(policy, name);
}

static bool is_inherited(const struct translation *t, const char *name)
{
    if (text_matches_any(name, harmless_variables))
        return true;
    VECTOR_FOREACH (policy, &t->policies)
        if (!policy_passes(t, *policy, name))
            return false;
    return !t->mode.saves_environment || is_named(t->request->policy, name);
}

static void inherit(struct translation *t, struct environment *environment, const string_list *from)
{
    VECTOR_FOREACH (entry, from) {
        const char *name = environment_name(t->arena, *entry);
        if (!*name || text_equal(name, *entry))
            continue;
        if (is_inherited(t, name))
            set_variable(environment, *entry);
        else
            VECTOR_PUSH(t->arena, &environment->withheld, name);
    }
}

/* A converted bundle is a file, in which the caller's secrets have no place. */
int refuse_saved_variables(struct translation *t)
{
    const struct profile *policy = t->request->policy;
    const struct profile_switch *clean = &policy->program.clean_env;
    VECTOR_FOREACH (name, &policy->program.pass_env)
        if (!name->origin.is_ready) /* those only choose a toolchain */
            return translation_refuse(
                t, &name->origin,
                "the value would be saved in the bundle; use `run -p`, or set "
                "it with program.env (--env NAME=VALUE) if it is no secret");
    if (clean->origin.key && !clean->value)
        VECTOR_PUSH(t->arena, &t->result->notes,
                    text_format(t->arena,
                                "%s: a bundle is a file, so its environment is clean all the same",
                                origin_text(t->arena, &clean->origin)));
    return 0;
}

static void set_own_variable(struct translation *t, struct environment *environment,
                             const struct profile_text *entry)
{
    set_variable(environment, entry->value);
    if (entry->origin.file && text_matches_any(entry->value, "*=*${HOME}* *=*$HOME* *=~/*"))
        VECTOR_PUSH(t->arena, &t->result->remarks,
                    text_format(t->arena,
                                "%s: %s is taken literally, as only paths are expanded; write the "
                                "whole path, or let a shell in the job expand it",
                                origin_text(t->arena, &entry->origin), entry->value));
}

/* Java sizes its heap by its cgroup, which a job cannot see, or else by the whole machine. */
static void set_java_options(struct translation *t, struct environment *environment)
{
    const struct json *entry = map_get(&environment->by_name, JAVA_OPTIONS);
    string_list options = {0};
    uint64_t memory = 0;
    VECTOR_FOREACH (policy, &t->policies)
        ceiling_lower(&memory, (*policy)->limits.memory.value);
    if (entry && memory && t->mode.runs_as_caller)
        VECTOR_PUSH(t->arena, &options, text_format(t->arena, "-XX:MaxRAM=%" PRIu64, memory));
    if (t->java_options)
        VECTOR_PUSH(t->arena, &options, t->java_options);
    if (options.count)
        set_variable(environment, text_format(t->arena, JAVA_OPTIONS "=%s %s",
                                              text_join(t->arena, &options, " "),
                                              entry ? strchr(entry->text, '=') + 1 : ""));
}

/* Adds the profiles' own variables, which win, and writes the result to the config. */
static void finish(struct translation *t, struct environment *environment)
{
    VECTOR_FOREACH (entry, &t->variables)
        set_variable(environment, *entry);
    VECTOR_FOREACH (policy, &t->policies)
        VECTOR_FOREACH (entry, &(*policy)->program.env)
            set_own_variable(t, environment, entry);
    set_java_options(t, environment);
    json_set(t->process, "env", environment->entries);

    VECTOR_FOREACH (name, &environment->withheld)
        if (!map_get(&environment->by_name, *name))
            VECTOR_PUSH(t->arena, &t->result->withheld_variables, *name);
    string_list_sort(&t->result->withheld_variables);
}

int translate_job_environment(struct translation *t)
{
    struct environment environment = {.arena = t->arena, .entries = json_array(t->arena)};
    set_variable(&environment, "PATH=" DEFAULT_PATH);
    inherit(t, &environment, &t->host->environment);
    set_variable(&environment, text_format(t->arena, "HOME=%s", t->host->home));
    if (lacks_callers_tmpdir(t, &environment))
        set_variable(&environment, "TMPDIR=/tmp");
    name_gpus(&environment, &t->request->policy->limits.gpu_devices);
    finish(t, &environment);
    return http_refuse_exposed_secrets(t);
}

int translate_container_environment(struct translation *t)
{
    struct environment environment = {.arena = t->arena, .entries = json_array(t->arena)};
    inherit(t, &environment, &t->base.env);
    if (t->home)
        set_variable(&environment, text_format(t->arena, "HOME=%s", t->host->home));
    finish(t, &environment);
    return 0;
}

/* podman gives these to every container, and they hold no secret. */
static bool is_podmans_own(const char *name)
{
    return text_equal(name, "container") || text_equal(name, "HOSTNAME");
}

/* An engine builds `exec` without the profile. Our runtime corrects it by this list of names. */
int translate_fixed_variables(struct translation *t)
{
    string_list *fixed = &t->confinement.fixed_variables;
    struct map kept = {0};
    if (t->home)
        VECTOR_PUSH(t->arena, fixed, "HOME");
    VECTOR_FOREACH (entry, &t->variables)
        VECTOR_PUSH(t->arena, fixed, environment_name(t->arena, *entry));
    if (t->java_options)
        VECTOR_PUSH(t->arena, fixed, JAVA_OPTIONS);
    JSON_FOREACH (variable, json_get(t->process, "env"))
        map_put(t->arena, &kept, environment_name(t->arena, variable->text), variable);

    VECTOR_FOREACH (variable, &t->base.env) {
        const char *name = environment_name(t->arena, *variable);
        if (!*name || !strchr(*variable, '=') || map_get(&kept, name))
            continue;
        if (t->mode.exec_skips_init && !is_podmans_own(name))
            return error_set(t->err,
                             "program.clean_env withholds %s, which the engine's `exec` would "
                             "still get; leave it out (podman: --unsetenv)" OR_OUR_RUNTIME,
                             name);
        VECTOR_PUSH(t->arena, fixed, name);
    }
    VECTOR_FOREACH (policy, &t->policies)
        VECTOR_FOREACH (entry, &(*policy)->program.env)
            VECTOR_PUSH(t->arena, fixed, environment_name(t->arena, entry->value));
    return 0;
}
