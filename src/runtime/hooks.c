#include "base/install.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "format/json_text.h"
#include "format/log.h"
#include "runtime/container.h"

static const enum container_status statuses[HOOK_STAGE_COUNT] = {
    [HOOK_PRESTART] = STATUS_CREATING,         [HOOK_CREATE_RUNTIME] = STATUS_CREATING,
    [HOOK_CREATE_CONTAINER] = STATUS_CREATING, [HOOK_START_CONTAINER] = STATUS_CREATED,
    [HOOK_POSTSTART] = STATUS_RUNNING,         [HOOK_POSTSTOP] = STATUS_STOPPED,
};

/* A startContainer hook is never ours: it is the image's, and seccomp may forbid the lookup. */
static bool is_own_helper(struct arena *arena, enum hook_stage stage, const struct oci_hook *hook)
{
    struct error unknown;
    const char *helpers =
        stage == HOOK_START_CONTAINER ? NULL : install_helper(arena, "", &unknown);
    return helpers && path_below(hook->path, helpers);
}

static int run_hook(const struct container *container, enum hook_stage stage,
                    const struct oci_hook *hook, const string_list *env, struct error *err)
{
    struct arena *arena = container->arena;
    const struct json *state =
        oci_state_to_json(arena, &container->state, statuses[stage], container->pid);
    const char *bundle = container->state.bundle;
    bool starts_in_root = stage == HOOK_CREATE_CONTAINER || stage == HOOK_START_CONTAINER;
    if (hook->env.count > 0)
        env = &hook->env;

    const struct subprocess subprocess = {
        .program = hook->path,
        .args = hook->args.items,
        .env = env ? env->items : NULL,
        .input = json_format(arena, state, JSON_COMPACT),
        .folder = !starts_in_root && access(bundle, X_OK) == 0 ? bundle : NULL,
        .timeout = hook->timeout,
        .is_own_helper = is_own_helper(arena, stage, hook),
    };
    return subprocess_run(&subprocess, err);
}

int container_run_hooks(const struct container *container, enum hook_stage stage,
                        const string_list *env, struct error *err)
{
    struct json_reader reader = {container->arena, err, false};
    struct oci_hooks hooks;
    oci_hooks_read(&reader, container->hooks, &hooks);
    if (reader.failed)
        return -1;

    for (size_t i = 0; i < hooks.stages[stage].count; i++) {
        const struct oci_hook *hook = &hooks.stages[stage].items[i];
        log_debug("hooks.%s[%zu]: %s", hook_stage_names[stage], i, hook->path);
        if (run_hook(container, stage, hook, env, err) == 0)
            continue;
        if (!is_own_helper(container->arena, stage, hook))
            error_context(err, "hooks.%s[%zu]", hook_stage_names[stage], i);
        if (stage != HOOK_POSTSTOP)
            return -1;
        log_warning("%s", err->message);
    }
    return 0;
}
