#include "job/engine.h"

#include <poll.h>
#include <sys/pidfd.h>

#include "base/json_reader.h"
#include "base/path.h"
#include "job/export.h"
#include "job/policy.h"

static const struct json *annotation_of(const struct json *config)
{
    return json_get(json_get(config, "annotations"), PROFILE_ANNOTATION);
}

static int translate_for_engine(struct runtime *runtime, const char *chosen,
                                struct translate_request request, struct translated *plan,
                                struct error *err)
{
    struct json_reader reader = {.arena = runtime->arena, .err = err};
    const char *annotated = json_read_string(&reader, annotation_of(request.base), NULL);
    struct policy_context context;
    if (reader.failed || policy_begin(&context, runtime, ACCOUNT_FOR_ENGINE, err) < 0)
        return -1;

    if (chosen && !(request.policy = policy_load(&context, chosen, POLICY_CHOSEN, err)))
        return -1;
    if (annotated && !(request.narrowing = policy_load(&context, annotated, POLICY_ANNOTATED, err)))
        return -1;
    return policy_translate(&context, request, plan, err);
}

int engine_confine(struct runtime *runtime, const char *chosen, struct bundle *bundle,
                   anchor_locks *locks, struct error *err)
{
    if (!chosen && !annotation_of(bundle->config))
        return 0;

    const struct translate_request request = {
        .target = TARGET_OWN, .base = bundle->config, .base_folder = bundle->folder};
    struct translated plan;
    if (translate_for_engine(runtime, chosen, request, &plan, err) < 0)
        return -1;
    bundle->config = plan.config;
    bundle->files = plan.files;

    const char *state_root = runtime_state_root(runtime, err);
    return state_root ? anchors_hold(runtime->arena, state_root, &plan.anchors, locks, err) : -1;
}

/* Engines read a runtime's output to its end, so the keeper holds nothing open but the locks. */
_Noreturn static void keep_until_gone(const char *state_root, int container, anchor_locks *locks)
{
    int highest = container;
    VECTOR_FOREACH (folder, locks)
        highest = *folder > highest ? *folder : highest;
    bool *needed = arena_alloc(&(struct arena){0}, (size_t)highest + 1, sizeof(bool));
    needed[container] = true;
    VECTOR_FOREACH (folder, locks)
        needed[*folder] = true;
    for (int fd = 0; fd <= highest; fd++)
        if (!needed[fd])
            close(fd);
    close_range((unsigned)highest + 1, ~0U, 0);

    setsid();
    if (chdir("/") == 0 &&
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){container, POLLIN, 0}, 1, -1)) > 0)
        anchors_release(state_root, locks);
    _exit(0);
}

int engine_hand_over(struct runtime *runtime, const struct container *container,
                     anchor_locks *locks, struct error *err)
{
    if (!locks->count)
        return 0;
    struct error unused;
    const char *state_root = runtime_state_root(runtime, container ? err : &unused);
    if (!state_root)
        return -1;
    if (!container) {
        anchors_release(state_root, locks);
        return 0;
    }

    AUTO_CLOSE int process = pidfd_open(container_pid(container), 0);
    pid_t keeper = process < 0 ? -1 : fork();
    if (keeper < 0)
        return error_errno(err, "start the keeper of the container's placeholders");
    if (keeper == 0)
        keep_until_gone(state_root, process, locks);
    VECTOR_FOREACH (folder, locks)
        close_fd(folder);
    return 0;
}

/* podman removes this folder with the container, and tells a hook of it in no other way. */
static const char *podman_run_folder(struct arena *arena, const struct json *config,
                                     struct error *err)
{
    JSON_FOREACH (mount, json_get(config, "mounts")) {
        const struct json *destination = json_get(mount, "destination");
        const struct json *source = json_get(mount, "source");
        if (destination && destination->text && source && source->text &&
            text_equal(destination->text, "/run/.containerenv") &&
            text_equal(path_name(source->text), ".containerenv"))
            return path_parent(arena, source->text);
    }
    error_set(err, "this config has no /run/.containerenv, beside which the hook keeps its files; "
                   "use sandlock-oci as the runtime, or `convert --base`");
    return NULL;
}

const char *engine_precreate(struct runtime *runtime, const char *chosen, const struct json *config,
                             struct error *err)
{
    struct translated plan = {.config = (struct json *)config};
    if (chosen || annotation_of(config)) {
        const char *folder = podman_run_folder(runtime->arena, config, err);
        const struct translate_request request = {
            .target = TARGET_HOOK, .base = config, .base_folder = folder, .bundle_folder = folder};
        if (!folder || translate_for_engine(runtime, chosen, request, &plan, err) < 0 ||
            export_files(runtime->arena, folder, &plan, err) < 0)
            return NULL;
    }
    return export_config(runtime->arena, &plan, err);
}
