#include "policy/engine.h"

#include <fnmatch.h>

#include "base/path.h"
#include "format/json_reader.h"
#include "oci/confinement.h"
#include "policy/effective.h"
#include "policy/export.h"
#include "protect/placeholders.h"
#include "protect/watcher.h"

static const struct json *annotation_of(const struct json *config)
{
    return json_get(json_get(config, "annotations"), PROFILE_ANNOTATION);
}

static int translate_for_engine(struct runtime *runtime, const char *chosen,
                                struct translate_request request, struct translated *plan,
                                const struct json **profiles, struct error *err)
{
    struct json_reader reader = {.arena = runtime->arena, .err = err};
    const char *annotated = json_read_string(&reader, annotation_of(request.base), NULL);
    struct policy_context context;
    if (reader.failed || policy_begin(&context, runtime, ACCOUNT_FOR_ENGINE, err) < 0)
        return -1;

    if (chosen && !(request.policy = policy_load_one(&context, chosen, PROFILE_CHOSEN, err)))
        return -1;
    if (annotated &&
        !(request.narrowing = policy_load_one(&context, annotated, PROFILE_BY_NAME, err)))
        return -1;
    if (policy_translate_to_run(&context, request, plan, err) < 0)
        return -1;
    if (profiles)
        *profiles = effective_profiles(&context, &request, plan);
    return 0;
}

struct container *engine_create(struct runtime *runtime, const char *chosen,
                                const struct bundle *bundle, const struct create_options *options,
                                struct error *err)
{
    if (annotations_refuse_unknown(bundle->config, err) < 0)
        return NULL;
    if (!chosen && !annotation_of(bundle->config))
        return container_create(runtime, bundle, options, err);

    const struct translate_request request = {
        .target = TARGET_OWN, .base = bundle->config, .base_folder = bundle->folder};
    struct translated plan;
    struct create_options with_profiles = *options;
    if (translate_for_engine(runtime, chosen, request, &plan, &with_profiles.caller_data, err) < 0)
        return NULL;
    const char *state_root = runtime_state_root(runtime, err);
    if (!state_root)
        return NULL;

    const struct bundle confined = {bundle->folder, plan.config, plan.files};
    placeholder_locks locks = {0};
    struct container *container = NULL;
    if (placeholders_hold(runtime->arena, state_root, &plan.placeholders, &locks, err) == 0)
        container = container_create(runtime, &confined, &with_profiles, err);
    if (container &&
        (placeholders_hand_over(state_root, &locks, container_pid(container), err) < 0 ||
         watcher_start_detached(&plan.protected_paths, container_pid(container), err) < 0)) {
        struct error leftover;
        if (container_delete(container, true, &leftover) < 0)
            error_advise(err, "%s", leftover.message);
        container = NULL;
    }
    placeholders_release(state_root, &locks);
    return container;
}

/*
 * podman removes this folder with the container, and tells a hook of it only by mounting files from
 * it. Those that the containers of a pod share, such as /etc/hosts, come from another's folder.
 */
static const char *podman_run_folder(struct arena *arena, const struct json *config,
                                     struct error *err)
{
    JSON_FOREACH (mount, json_get(config, "mounts")) {
        const struct json *source = json_get(mount, "source");
        const char *path = source && source->text ? source->text : "";
        if (fnmatch("*/userdata/.containerenv", path, 0) == 0 ||
            fnmatch("*/userdata/hostname", path, 0) == 0)
            return path_parent(arena, path);
    }
    error_set(err, "this config mounts neither podman's /run/.containerenv nor its /etc/hostname, "
                   "beside which the hook keeps its files; use sandlock-oci as the runtime");
    return NULL;
}

const char *engine_precreate(struct runtime *runtime, const char *chosen, const struct json *config,
                             struct error *err)
{
    struct translated plan = {.config = (struct json *)config};
    if (annotations_refuse_unknown(config, err) < 0)
        return NULL;
    if (chosen || annotation_of(config)) {
        const char *folder = podman_run_folder(runtime->arena, config, err);
        const struct translate_request request = {
            .target = TARGET_HOOK, .base = config, .base_folder = folder, .bundle_folder = folder};
        if (!folder || translate_for_engine(runtime, chosen, request, &plan, NULL, err) < 0 ||
            policy_check_network(runtime->arena, &plan, err) < 0 ||
            export_files(runtime->arena, folder, &plan, err) < 0)
            return NULL;
    } else if (json_get(json_get(config, "annotations"), CONFINEMENT_ANNOTATION)) {
        error_set(err, "annotations." CONFINEMENT_ANNOTATION ": crun and runc would ignore it; put "
                       "the rules in a profile, and name that with " PROFILE_ANNOTATION);
        return NULL;
    }
    return export_config(runtime->arena, &plan, err);
}
