#include "policy/policy.h"

#include <limits.h>
#include <stdlib.h>

#include "base/install.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "format/json_reader.h"
#include "policy/stores.h"
#include "profile/expand.h"

enum {
    USUAL_MEMORY = 160 * 1024, /* that a small profile takes until its job has started */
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

struct profile *policy_load(const struct policy_context *context, const char *argument,
                            enum policy_trust trust, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct profile_owner owner = policy_owner(&context->account);
    struct profile *profile = ARENA_NEW(arena, struct profile);
    if (!argument)
        return profile;

    int loaded = trust == POLICY_CHOSEN
                     ? profile_load(arena, argument, &owner, profile, err)
                     : profile_load_by_name(arena, argument, &owner, profile, err);
    return loaded < 0 || profile_expand(arena, profile, owner.home, err) < 0 ? NULL : profile;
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
    struct arena *arena = context->runtime->arena;
    const char *ready = install_data(arena, "profiles", err);
    const char *start = context->machine->host.directory;
    if (!ready)
        return -1;
    bool is_ready = profile->file && path_below(profile->file, ready);
    if (!start || !(is_ready || is_for_current_folder(profile)))
        return 0;
    char home[PATH_MAX];
    if (!path_below(realpath(context->account.home, home) ?: context->account.home, start))
        return 0;
    if (!is_ready)
        return error_set(err,
                         "the profile grants the current folder, and %s holds your whole home; "
                         "start it from the project's folder, or write ${HOME} if that is meant",
                         start);
    return error_set(err,
                     "the ready profile %s lets a job write the current folder, and %s holds your "
                     "whole home; start it from the project's folder, or use a profile of your own",
                     path_name(profile->file), start);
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

    const struct profile *const in_use[] = {request->policy, request->narrowing};
    for (size_t i = 0; i < ARRAY_LENGTH(in_use); i++)
        if (in_use[i] && in_use[i]->file)
            VECTOR_PUSH(arena, unwritable, in_use[i]->file);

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

int policy_translate_to_run(const struct policy_context *context, struct translate_request request,
                            struct translated *result, struct error *err)
{
    if (policy_translate(context, request, result, err) < 0)
        return -1;
    if (!result->workdir.path)
        return 0;
    const char *home = context->account.home;
    if (stores_check_new(context->runtime, home, &result->workdir, err) < 0)
        return -1;
    int made = stores_make(context->runtime->arena, home, &result->workdir, err);
    if (made <= 0)
        return made;
    context->machine->examined = (struct map){0};
    return policy_translate(context, request, result, err);
}

bool is_network_hook(const struct json *hook)
{
    const struct json *name = json_first(json_get(hook, "args"));
    return name && name->type == JSON_STRING && text_equal(name->text, NETWORK_HELPER);
}

int policy_check_network(struct arena *arena, const struct translated *plan, struct error *err)
{
    JSON_FOREACH (hook, json_get(json_get(plan->config, "hooks"), "createRuntime")) {
        if (!is_network_hook(hook))
            continue;
        struct json_reader reader = {.arena = arena, .err = err};
        string_list args = json_read_strings(&reader, hook, "args");
        VECTOR_PUSH(arena, &args, "check=true");
        const struct subprocess helper = {
            .program = json_need_string(&reader, hook, "path"),
            .args = args.items,
            .env = json_read_strings(&reader, hook, "env").items,
            .is_own_helper = true,
        };
        if (subprocess_run(&helper, err) < 0)
            return -1;
    }
    return 0;
}
