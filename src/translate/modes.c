#include "translate/translate.h"

#include "profile/keys.h"
#include "translate/translation.h"

#define NEEDS_SUPERVISOR "needs sandlock's own supervisor; remove it, or run this one with sandlock"
#define NEEDS_LAUNCHER "only `run` can commit or discard changes at the end; use that, or remove it"
#define NEEDS(what) "needs " what ", which --isolation=landlock lacks; remove one of the two"

enum refusal_scope {
    EVERYWHERE,
    BEYOND_A_JOB, /* under an engine, and in a converted bundle */
    UNDER_AN_ENGINE,
    BY_ANNOTATION,
    LANDLOCK_ONLY,
};

/* What cannot be enforced is refused, never passed over. */
static const struct refusal {
    const char *key;
    enum refusal_scope scope;
    const char *reason;
} refusals[] = {
    {"config.http_ca", EVERYWHERE, NEEDS_SUPERVISOR},
    {"config.http_key", EVERYWHERE, NEEDS_SUPERVISOR},
    {"config.http_inject_ca", EVERYWHERE, NEEDS_SUPERVISOR},
    {"config.http_ca_out", EVERYWHERE, NEEDS_SUPERVISOR},
    {"http.ports", EVERYWHERE, NEEDS_SUPERVISOR},
    {"http.allow", EVERYWHERE, NEEDS_SUPERVISOR},
    {"http.deny", EVERYWHERE, NEEDS_SUPERVISOR},
    {"determinism.random_seed", EVERYWHERE, NEEDS_SUPERVISOR},
    {"determinism.time_start", EVERYWHERE, NEEDS_SUPERVISOR},
    {"determinism.deterministic_dirs", EVERYWHERE, NEEDS_SUPERVISOR},

    {"config.workdir", BEYOND_A_JOB, NEEDS_LAUNCHER},
    {"config.fs_storage", BEYOND_A_JOB, NEEDS_LAUNCHER},

    {"filesystem.chroot", UNDER_AN_ENGINE, "the engine chooses the root; remove it"},
    {"program.uid", UNDER_AN_ENGINE, "the engine chooses the user; remove it, and use --user"},
    {"limits.gpu_devices", UNDER_AN_ENGINE,
     "the engine chooses the devices; remove it, use --device, and grant each by its name"},
    {"network.port_remap", UNDER_AN_ENGINE, "the engine chooses the host's ports; remove it"},
    {"limits.disk", UNDER_AN_ENGINE, "it limits only a job's workdir; remove it"},
    {"filesystem.mount", BY_ANNOTATION,
     "a profile that an annotation names may only narrow; name it with sandlock-oci@NAME instead"},

    {"config.workdir", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"config.fs_storage", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"filesystem.on_exit", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"filesystem.on_error", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"filesystem.chroot", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"filesystem.mount", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"program.uid", LANDLOCK_ONLY, NEEDS("a user namespace")},
    {"network.allow", LANDLOCK_ONLY, NEEDS("a network namespace")},
    {"network.deny", LANDLOCK_ONLY, NEEDS("a network namespace")},
    {"network.allow_bind", LANDLOCK_ONLY, NEEDS("a network namespace")},
    {"network.port_remap", LANDLOCK_ONLY, NEEDS("a network namespace")},
    {"limits.disk", LANDLOCK_ONLY, NEEDS("a mount namespace")},
    {"limits.memory", LANDLOCK_ONLY, NEEDS("a cgroup or namespaces")},
    {"limits.cpu", LANDLOCK_ONLY, NEEDS("a cgroup")},
};

static int refuse_unenforceable(struct translation *t)
{
    VECTOR_FOREACH (policy, &t->policies) {
        const bool in_scope[] = {
            [EVERYWHERE] = true,
            [BEYOND_A_JOB] = !t->is_job || t->request->target != TARGET_OWN,
            [UNDER_AN_ENGINE] = !t->is_job,
            [BY_ANNOTATION] = *policy == t->request->narrowing,
            [LANDLOCK_ONLY] = t->request->landlock_only,
        };
        for (size_t i = 0; i < ARRAY_LENGTH(refusals); i++) {
            const struct origin *origin = profile_key_origin(*policy, refusals[i].key);
            if (origin && in_scope[refusals[i].scope])
                return translation_refuse(t, origin, "%s", refusals[i].reason);
        }
    }
    return 0;
}

/* clang-format off */
static translation_step *const steps[] = {
    refuse_unenforceable,
    translate_base,
    translate_full_view,
    translate_workdir,
    translate_grants,
    translate_devices,
    translate_account,
    translate_network_files,
    translate_denials, /* after all that opens, so that it wins */
    translate_sockets,
    translate_process,
    translate_environment,
    translate_privileges,
    translate_limits,
    translate_syscalls,
    translate_later_commands,
    translate_layout,
    translate_landlock,
    translate_summary,
    translate_workdir_bypasses,
    translate_confinement, /* once nothing more is added to it */
    translate_mounts,
    translate_nosuid, /* these two once the root has its path */
    translate_network,
    translate_protected_paths,
};

static translation_step *const landlock_only_steps[] = {
    refuse_unenforceable,
    translate_base,
    translate_landlock_only_base,
    translate_full_view,
    translate_grants,
    translate_devices,
    translate_denials,
    translate_process,
    translate_environment,
    translate_privileges,
    translate_limits,
    translate_syscalls,
    translate_landlock_only_view,
    translate_landlock,
    translate_summary,
    translate_confinement,
};
/* clang-format on */

int translate(struct arena *arena, struct host *host, const struct translate_request *request,
              struct translated *result, struct error *err)
{
    *result = (struct translated){0};
    struct translation t = {
        .arena = arena,
        .host = host,
        .request = request,
        .result = result,
        .err = err,
        .is_job = !request->base,
    };
    if (request->policy)
        VECTOR_PUSH(arena, &t.policies, request->policy);
    if (request->narrowing)
        VECTOR_PUSH(arena, &t.policies, request->narrowing);

    translation_step *const *list = request->landlock_only ? landlock_only_steps : steps;
    size_t count = request->landlock_only ? ARRAY_LENGTH(landlock_only_steps) : ARRAY_LENGTH(steps);
    for (size_t i = 0; i < count; i++)
        if (list[i](&t) < 0)
            return -1;
    result->config = t.config;
    result->start = t.start;
    return 0;
}
