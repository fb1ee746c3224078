#include "policy/policy.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#include "base/install.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "format/json_reader.h"
#include "format/json_text.h"
#include "format/log.h"
#include "policy/stores.h"
#include "profile/compose.h"

enum {
    USUAL_MEMORY = 256 * 1024, /* that a small profile takes until its job has started */
};

/* Work that does not depend on the account, and so is done while getent runs. */
static void prepare_translation(struct machine *machine)
{
    struct error asked_again_later;
    machine->host.mounts(&machine->host, &asked_again_later);
    arena_reserve(machine->arena, USUAL_MEMORY);
}

int policy_begin(struct policy_context *context, struct runtime *runtime,
                 enum account_caller caller, struct error *err)
{
    struct arena *arena = runtime->arena;
    struct account_lookup lookup;
    int begun = account_begin(arena, caller, &lookup, err);
    *context = (struct policy_context){.runtime = runtime,
                                       .machine = machine_new(arena, runtime->cgroup_manager)};
    if (begun < 0)
        return -1;
    prepare_translation(context->machine);
    if (account_finish(arena, &lookup, &context->account, err) < 0)
        return -1;
    machine_set_account(context->machine, &context->account);
    return 0;
}

struct profile_owner policy_owner(const struct account *account)
{
    return (struct profile_owner){
        .home = account->home,
        .name = account->name,
        .uid = account->uid,
        .gid = account->gid,
        .rootless_engine = account->source == ACCOUNT_FROM_ROOTLESS_ENGINE,
    };
}

struct profile *policy_load(const struct policy_context *context, const string_list *arguments,
                            enum profile_trust trust, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct profile_owner owner = policy_owner(&context->account);
    struct profile *profile = ARENA_NEW(arena, struct profile);
    return profile_compose(arena, arguments, trust, &owner, profile, err) < 0 ? NULL : profile;
}

struct profile *policy_load_one(const struct policy_context *context, const char *argument,
                                enum profile_trust trust, struct error *err)
{
    return policy_load(context, &(string_list){&argument, 1, 1}, trust, err);
}

/* The file of the first ready profile that lets a job write the current folder, or NULL. */
static const char *ready_writer(const struct profile *profile)
{
    VECTOR_FOREACH (path, &profile->filesystem.write)
        if (path->origin.is_ready && text_equal(path->value, "."))
            return path->origin.file;
    return NULL;
}

/* Whether it starts in "." and grants ".", as a profile that `learn` wrote for a project does. */
static bool is_for_current_folder(const struct profile *profile)
{
    const char *start = profile->program.cwd.value;
    return start && text_equal(start, ".") &&
           (profile_texts_have(&profile->filesystem.read, ".") ||
            profile_texts_have(&profile->filesystem.write, "."));
}

int policy_check_start(const struct policy_context *context, const struct profile *profile,
                       struct error *err)
{
    const char *ready = ready_writer(profile);
    const char *start = context->machine->host.directory;
    if (!start || !(ready || is_for_current_folder(profile)))
        return 0;
    char home[PATH_MAX];
    if (!path_below(realpath(context->account.home, home) ?: context->account.home, start))
        return 0;
    if (!ready)
        return error_set(err,
                         "the profile grants the current folder, and %s holds your whole home; "
                         "start it from the project's folder, or write ${HOME} if that is meant",
                         start);
    return error_set(err,
                     "the ready profile %s lets a job write the current folder, and %s holds your "
                     "whole home; start it from the project's folder, or use a profile of your own",
                     path_name(ready), start);
}

/* A job that could change our programs or profiles could give its next run more access. */
static int add_own_paths(const struct policy_context *context, struct translate_request *request,
                         struct error *err)
{
    struct arena *arena = context->runtime->arena;
    const char *program = install_program(arena, err);
    const char *helpers = install_helper(arena, "", err);
    if (!program || !helpers)
        return -1;
    string_list *unwritable = &request->unwritable;
    VECTOR_PUSH(arena, unwritable, program);
    VECTOR_PUSH(arena, unwritable, helpers);
    request->program = program;
    request->init_program = path_join(arena, helpers, "sandlock-init");
    request->network_program = path_join(arena, helpers, NETWORK_HELPER);

    const profile_list in_use = request_profiles(arena, request);
    VECTOR_FOREACH (profile, &in_use)
        VECTOR_EXTEND(arena, unwritable, &(*profile)->files);

    /* The next run may have another environment, so the usual places count as well. */
    struct profile_owner owner = policy_owner(&context->account);
    string_list folders = profile_folders(arena, &owner);
    VECTOR_EXTEND(arena, unwritable, &folders);
    VECTOR_PUSH(arena, unwritable, path_join(arena, owner.home, ".config/sandlock/profiles"));
    string_list_sort(unwritable);

    request->hidden = runtime_state_roots(context->runtime, owner.uid);
    return stores_list(arena, owner.home, &request->hidden, err);
}

int policy_translate(const struct policy_context *context, struct translate_request request,
                     struct translated *result, struct error *err)
{
    if (add_own_paths(context, &request, err) < 0)
        return -1;
    return translate(context->runtime->arena, &context->machine->host, &request, result, err);
}

/* A running job may have swapped a folder on the way for a link. */
static int make_folders(const string_list *paths, struct error *err)
{
    const struct in_root_recipe recipe = {.links = LINKS_REFUSED, .type = S_IFDIR};
    VECTOR_FOREACH (path, paths) {
        AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
        mode_t mask = umask(S_IRWXG | S_IRWXO);
        AUTO_CLOSE int folder = in_root_make(root, *path, &recipe);
        umask(mask);
        if (folder < 0)
            return error_errno(err, "make the folder %s", *path);
    }
    return 0;
}

int policy_translate_to_run(const struct policy_context *context, struct translate_request request,
                            struct translated *result, struct error *err)
{
    if (policy_translate(context, request, result, err) < 0)
        return -1;
    const char *home = context->account.home;
    const struct workdir *workdir = result->workdir.path ? &result->workdir : NULL;
    if (workdir && stores_check_new(context->runtime, home, workdir, err) < 0)
        return -1;
    int made = workdir ? stores_make(context->runtime->arena, home, workdir, err) : 0;
    if (made < 0 || make_folders(&result->missing_folders, err) < 0)
        return -1;
    return made || result->missing_folders.count
               ? policy_translate_again(context, request, result, err)
               : 0;
}

int policy_translate_again(const struct policy_context *context, struct translate_request request,
                           struct translated *result, struct error *err)
{
    context->machine->examined = (struct map){0};
    return policy_translate(context, request, result, err);
}

void network_hook_set(struct arena *arena, const struct json *hook, const char *key,
                      struct json *value)
{
    struct json *argument = json_first(json_get(hook, "args"))->next;
    struct error ours;
    struct json *settings = json_parse(arena, "", argument->text, strlen(argument->text), &ours);
    json_set(settings, key, value);
    argument->text = json_format(arena, settings, JSON_COMPACT);
}

int policy_check_network(struct arena *arena, const struct translated *plan, struct error *err)
{
    JSON_FOREACH (hook, json_get(json_get(plan->config, "hooks"), "createRuntime")) {
        if (!is_network_hook(hook))
            continue;
        struct json *trial = json_copy(arena, hook);
        network_hook_set(arena, trial, "check", json_bool(arena, true));
        struct json_reader reader = {.arena = arena, .err = err};
        struct buffer output = {0};
        const struct subprocess helper = {
            .program = json_need_string(&reader, trial, "path"),
            .args = json_read_strings(&reader, trial, "args").items,
            .is_own_helper = true,
            .output = &output,
            .arena = arena,
        };
        if (subprocess_run(&helper, err) < 0)
            return -1;
        for (const char *line; (line = strsep(&output.data, "\n")) && *line;)
            log_warning("%s", line);
    }
    return 0;
}
