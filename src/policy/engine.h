/* Profiles under an engine: as its runtime, or as podman's hook in front of another. */
#pragma once

#include "policy/pod.h"
#include "policy/policy.h"

struct engine_plan {
    struct pod_member pod;
    bool has_profile; /* otherwise none of the rest is set, and no account is needed */
    struct policy_context context;
    struct translate_request request;
    struct translated translated;
};

/* Applies the profile `chosen`, which may be NULL, and those that the config's annotations name. */
MUST_USE int engine_plan(struct runtime *runtime, const char *chosen, const struct bundle *bundle,
                         const char *id, struct engine_plan *plan, struct error *err);

/* container_create, by that plan. */
MUST_USE struct container *engine_create(struct runtime *runtime, const struct engine_plan *plan,
                                         const struct bundle *bundle,
                                         const struct create_options *options, struct error *err);

/* container_checkpoint, unless the container is under a profile. */
MUST_USE int engine_checkpoint(struct container *container,
                               const struct checkpoint_options *options, struct error *err);

/* Applies the same profiles to `config`, for crun or runc. Returns the text of the new config. */
MUST_USE const char *engine_precreate(struct runtime *runtime, const char *chosen,
                                      const struct json *config, struct error *err);

/* Translates `policy` for a container whose image is not known. */
MUST_USE int engine_check(const struct policy_context *context, const struct profile *policy,
                          struct translated *plan, struct error *err);

/* Finds the folder for the pod whose network `owner` has. It is NULL if there is no such process.
 */
MUST_USE int engine_pod_folder(struct runtime *runtime, pid_t owner, const char **folder,
                               struct error *err);
