#include "policy/engine.h"

#include <fnmatch.h>

#include "base/install.h"
#include "base/path.h"
#include "format/json_reader.h"
#include "oci/confinement.h"
#include "oci/example.h"
#include "policy/effective.h"
#include "policy/export.h"
#include "protect/placeholders.h"
#include "protect/watcher.h"

static const struct json *annotation_of(const struct json *config)
{
    return json_get(json_get(config, "annotations"), PROFILE_ANNOTATION);
}

static bool has_profile(const char *chosen, const struct json *config, const struct pod_member *pod)
{
    return !pod->is_pause && (chosen || annotation_of(config) || pod->profile);
}

/* Its name is that of the process whose network the pod has, and tells that from any later one. */
int engine_pod_folder(struct runtime *runtime, pid_t owner, const char **folder, struct error *err)
{
    struct error gone; /* The runtime says so, when it joins that network. */
    const char *stamp = owner ? pid_start_stamp(runtime->arena, owner, &gone) : NULL;
    const char *state_root = stamp ? runtime_state_root(runtime, err) : NULL;
    *folder = NULL;
    if (!state_root)
        return stamp ? -1 : 0;
    *folder = text_format(runtime->arena, "%s/.pod-%d-%s", state_root, owner, path_name(stamp));
    return 0;
}

static int translate_for_engine(struct runtime *runtime, const char *chosen,
                                struct engine_plan *plan, struct error *err)
{
    struct translate_request *request = &plan->request;
    struct json_reader reader = {.arena = runtime->arena, .err = err};
    const char *annotated = json_read_string(&reader, annotation_of(request->base), NULL);
    if (reader.failed || policy_begin(&plan->context, runtime, ACCOUNT_FOR_ENGINE, err) < 0)
        return -1;
    const struct {
        const char *name;
        enum profile_trust trust;
        const struct profile **profile;
    } named[] = {
        {chosen, PROFILE_CHOSEN, &request->policy},
        {annotated, PROFILE_BY_NAME, &request->narrowing},
        {plan->pod.profile, PROFILE_BY_NAME, &request->member_narrowing},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(named); i++)
        if (named[i].name && !(*named[i].profile = policy_load_one(&plan->context, named[i].name,
                                                                   named[i].trust, err)))
            return -1;
    return policy_translate_to_run(&plan->context, *request, &plan->translated, err);
}

int engine_plan(struct runtime *runtime, const char *chosen, const struct bundle *bundle,
                const char *id, struct engine_plan *plan, struct error *err)
{
    *plan = (struct engine_plan){
        .request = {.target = TARGET_OWN, .base = bundle->config, .base_folder = bundle->folder}};
    if (annotations_refuse_unknown(bundle->config, TARGET_OWN, err) < 0 ||
        pod_member_read(runtime->arena, bundle->config, id, &plan->pod, err) < 0)
        return -1;
    plan->has_profile = has_profile(chosen, bundle->config, &plan->pod);
    plan->request.is_in_pod = plan->pod.is_in_pod;
    if (!plan->has_profile)
        return 0;
    if (engine_pod_folder(runtime, plan->pod.network_owner, &plan->request.pod_folder, err) < 0)
        return -1;
    plan->request.pod_process = plan->request.pod_folder ? plan->pod.network_owner : 0;
    return translate_for_engine(runtime, chosen, plan, err);
}

static int refuse_criu(const char *verb, const char *file, struct error *err)
{
    return error_set(
        err,
        "cannot %s a container under %s%s: CRIU saves neither Landlock rules nor a gateway, so it "
        "would come back less confined; run it without a profile, or start it anew",
        verb, file ? "the profile " : "a profile", file ?: "");
}

int engine_checkpoint(struct container *container, const struct checkpoint_options *options,
                      struct error *err)
{
    struct json *profiles = NULL;
    if (container_caller_data(container, &profiles, err) < 0)
        return -1;
    if (!profiles)
        return container_checkpoint(container, options, err);
    const struct json *file = json_get(json_first(profiles), "file");
    return refuse_criu("checkpoint", file ? file->text : NULL, err);
}

struct container *engine_create(struct runtime *runtime, const struct engine_plan *plan,
                                const struct bundle *bundle, const struct create_options *options,
                                struct error *err)
{
    if (!plan->has_profile)
        return container_create(runtime, bundle, options, err);
    if (options->restore) {
        refuse_criu("restore", request_profiles(runtime->arena, &plan->request).items[0]->file,
                    err);
        return NULL;
    }
    const char *state_root = runtime_state_root(runtime, err);
    if (!state_root)
        return NULL;

    const struct translated *result = &plan->translated;
    const struct bundle confined = {bundle->folder, result->config, result->files};
    struct create_options with_profiles = *options;
    with_profiles.caller_data = effective_profiles(&plan->context, &plan->request, result);
    placeholder_locks locks = {0};
    struct container *container = NULL;
    if (placeholders_hold(runtime->arena, state_root, &result->placeholders, &locks, err) == 0)
        container = container_create(runtime, &confined, &with_profiles, err);
    if (container &&
        (placeholders_hand_over(state_root, &locks, container_pid(container), err) < 0 ||
         watcher_start_detached(&result->protected_paths, container_pid(container), err) < 0))
        container = container_abandon(container, err);
    placeholders_release(state_root, &locks);
    return container;
}

int engine_check(const struct policy_context *context, const struct profile *policy,
                 struct translated *plan, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct json *config = oci_example_config(arena, false, err);
    const char *root = config ? install_helper(arena, "", err) : NULL; /* as any folder would do */
    if (!root)
        return -1;
    json_set(json_get(config, "root"), "path", json_string(arena, root));
    json_set(json_get(config, "linux"), "cgroupsPath", json_string(arena, "/container"));
    struct translate_request request = {.policy = policy, .base = config, .lacks_image = true};
    if (policy_translate(context, request, plan, err) < 0)
        return -1;
    struct translated annotated;
    struct error refusal;
    request.narrowing = policy;
    request.policy = NULL;
    if (policy_translate(context, request, &annotated, &refusal) < 0)
        VECTOR_PUSH(arena, &plan->remarks, text_duplicate(arena, refusal.message));
    return 0;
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
    struct engine_plan plan = {.translated.config = (struct json *)config};
    if (annotations_refuse_unknown(config, TARGET_HOOK, err) < 0)
        return NULL;
    if (has_profile(chosen, config, &plan.pod)) {
        const char *folder = podman_run_folder(runtime->arena, config, err);
        plan.request = (struct translate_request){
            .target = TARGET_HOOK, .base = config, .base_folder = folder, .bundle_folder = folder};
        if (!folder || translate_for_engine(runtime, chosen, &plan, err) < 0 ||
            policy_check_network(runtime->arena, &plan.translated, err) < 0 ||
            export_files(runtime->arena, folder, &plan.translated, err) < 0)
            return NULL;
    } else if (json_get(json_get(config, "annotations"), CONFINEMENT_ANNOTATION)) {
        error_set(err, "annotations." CONFINEMENT_ANNOTATION ": crun and runc would ignore it; put "
                       "the rules in a profile, and name that with " PROFILE_ANNOTATION);
        return NULL;
    }
    return export_config(runtime->arena, &plan.translated, err);
}
