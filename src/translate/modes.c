/*
 * Every difference between the ways into the translator: what holds in each, which keys each
 * refuses, and which steps each runs. No other file asks which way it is.
 */
#include "profile/keys.h"
#include "translate/translation.h"

enum {
    RUN = 1 << 0,          /* run -p */
    LANDLOCK = 1 << 1,     /* run -p --isolation=landlock */
    CONVERT = 1 << 2,      /* convert */
    RUNTIME = 1 << 3,      /* as an engine's runtime */
    CONVERT_BASE = 1 << 4, /* convert --base */
    HOOK = 1 << 5,         /* hook precreate */

    JOBS = RUN | LANDLOCK | CONVERT,
    CONTAINERS = RUNTIME | CONVERT_BASE | HOOK,
    OURS = RUN | LANDLOCK | RUNTIME,
    STOCK = CONVERT | CONVERT_BASE | HOOK, /* crun or runc runs the result */
    ALL = OURS | STOCK,
    NAMESPACED = ALL & ~LANDLOCK,

    ANNOTATED = 1 << 6, /* only for refusals: in a profile that an annotation names */
};

static unsigned way_in(const struct translate_request *request)
{
    if (request->target == TARGET_HOOK)
        return HOOK;
    if (request->target == TARGET_STOCK)
        return request->base ? CONVERT_BASE : CONVERT;
    if (request->base)
        return RUNTIME;
    return request->landlock_only ? LANDLOCK : RUN;
}

static struct mode mode_of(unsigned way)
{
    return (struct mode){
        .paths_are_hosts = way & JOBS,
        .own_mounts_known = way & JOBS,
        .closed_by_default = way & JOBS,
        .runs_as_caller = way & JOBS,
        .engine_has_network = way & CONTAINERS,
        .engine_has_limits = way & CONTAINERS,
        .engine_can_exec = way & CONTAINERS,

        .has_namespaces = way & NAMESPACED,
        .finds_cgroup = way & RUN,
        .disarms_git = way & RUN,
        .clears_placeholders = way & OURS,
        .mounts_overlays = way & RUN,
        .can_nest = way & RUN,
        .may_be_archived = way & (CONVERT | CONVERT_BASE),
        .runs_later = way & STOCK,
        .saves_environment = way & CONVERT,
        .needs_init = way & STOCK,
        .exec_skips_init = way & HOOK,
        .needs_uid_0 = way & STOCK,
        .follows_links = way & STOCK,
        .has_rro = way & OURS,
        .remounts_binds = way & STOCK,
        .stock_seccomp = way & STOCK,
        .passes_descriptors = way & RUN,
        .hooks_block_signals = way & OURS,
        .hides_from_hooks = way & (CONVERT | CONVERT_BASE),
    };
}

static const struct step {
    translation_step *run;
    unsigned ways;
} steps[] = {
    {translate_job_base, JOBS},
    {translate_engine_base, CONTAINERS},
    {refuse_crun_overrides, CONVERT_BASE | HOOK},
    {translate_nesting, ALL},
    {translate_kernel_paths, ALL},
    {translate_landlock_only_base, LANDLOCK},

    {translate_job_root, JOBS},
    {translate_container_root, CONTAINERS},
    {refuse_unmounted_root, HOOK},
    {translate_full_view, ALL},
    {translate_workdir, NAMESPACED},
    {translate_kept_home, ALL},
    {translate_grants, ALL},
    {translate_hidden_volumes, RUNTIME},
    {translate_write_through, RUN},
    {translate_gpus, JOBS},
    {translate_devices, ALL},
    {translate_device_rules, CONVERT},
    {translate_terminal, RUN},
    {translate_job_account, RUN | CONVERT},
    {translate_bundle_owner, CONVERT},
    {translate_container_account, CONTAINERS},
    {translate_hosts_file, RUN | CONVERT},
    {translate_http, NAMESPACED},
    {translate_network_files, NAMESPACED},
    {translate_denials, ALL}, /* after all that opens, so that it wins */
    {translate_sockets, NAMESPACED},
    {translate_ssh_config, RUN | CONVERT}, /* these two copy only what is not denied */
    {translate_git_commits, RUN},
    {translate_spare_files, NAMESPACED},

    {translate_process, ALL},
    {refuse_saved_variables, CONVERT},
    {translate_job_environment, JOBS},
    {translate_path_search, JOBS},
    {translate_container_environment, CONTAINERS},
    {refuse_what_exec_keeps, HOOK},
    {refuse_hosts_devices, CONTAINERS},
    {translate_privileges, ALL},
    {translate_limits, ALL},
    {translate_determinism, ALL},
    {translate_syscalls, ALL},
    {translate_fixed_variables, CONTAINERS},
    {refuse_higher_limits, HOOK},

    {translate_nosuid_root, HOOK},
    {translate_layout, NAMESPACED},
    {translate_submounts, STOCK},
    {translate_landlock_only_view, LANDLOCK},
    {translate_landlock, ALL},
    {translate_summary, ALL},
    {refuse_workdir_bypasses, RUN},
    {translate_confinement, ALL}, /* once nothing more is added to it */
    {translate_mounts, NAMESPACED},
    {remove_earlier_nosuid_hook, CONTAINERS},
    {translate_nosuid, HOOK}, /* this and the network once the root has its path */
    {translate_network_sysctls, RUN | CONVERT},
    {translate_network, NAMESPACED},
    {translate_protected_paths, NAMESPACED},
    {translate_watcher_hook, STOCK},
};

#define NEEDS_LAUNCHER "only `run` can commit or discard changes at the end; use that, or remove it"
#define ONLY_NARROWS \
    "a profile that an annotation names may only narrow; name it with sandlock-oci@NAME instead"
#define NEEDS(what) "needs " what ", which --isolation=landlock lacks; remove one of the two"
#define NEEDS_PORTS NEEDS("a network namespace") ", and see --open-ports"

/* What cannot be enforced is refused, never passed over. */
static const struct refusal {
    const char *key;
    unsigned ways;
    const char *reason;
} refusals[] = {
    {"config.workdir", CONVERT | CONTAINERS, NEEDS_LAUNCHER},
    {"config.fs_storage", CONVERT | CONTAINERS, NEEDS_LAUNCHER},

    {"filesystem.overlay", ALL & ~RUN,
     "only an ordinary job can have an overlay; use `run -p`, a read grant, or podman's -v "
     "DIR:PATH:O"},

    {"filesystem.chroot", CONTAINERS, "the engine chooses the root; remove it"},
    {"program.uid", CONTAINERS, "the engine chooses the user; remove it, and use --user"},
    {"limits.gpu_devices", CONTAINERS,
     "the engine chooses the devices; remove it, use --device, and grant each by its name"},
    {"network.port_remap", CONTAINERS, "the engine chooses the host's ports; remove it"},
    {"limits.disk", CONTAINERS, "it limits only a job's workdir; remove it"},
    {"filesystem.mount", ANNOTATED, ONLY_NARROWS},
    {"credentials.from", ANNOTATED, ONLY_NARROWS},
    {"credentials.auth", ANNOTATED, ONLY_NARROWS},
    {"config.http_ca", ANNOTATED, ONLY_NARROWS},
    {"config.http_ca_out", ANNOTATED, ONLY_NARROWS},

    {"config.workdir", LANDLOCK, NEEDS("a mount namespace")},
    {"config.fs_storage", LANDLOCK, NEEDS("a mount namespace")},
    {"filesystem.on_exit", LANDLOCK, NEEDS("a mount namespace")},
    {"filesystem.on_error", LANDLOCK, NEEDS("a mount namespace")},
    {"filesystem.chroot", LANDLOCK, NEEDS("a mount namespace")},
    {"filesystem.mount", LANDLOCK, NEEDS("a mount namespace")},
    {"program.uid", LANDLOCK, NEEDS("a user namespace")},
    {"network.allow", LANDLOCK, NEEDS_PORTS},
    {"network.deny", LANDLOCK, NEEDS_PORTS},
    {"network.allow_bind", LANDLOCK, NEEDS_PORTS},
    {"network.port_remap", LANDLOCK, NEEDS("a network namespace")},
    {"http.allow", LANDLOCK, NEEDS("a network namespace")},
    {"http.deny", LANDLOCK, NEEDS("a network namespace")},
    {"credentials.from", LANDLOCK, NEEDS("a network namespace")},
    {"credentials.auth", LANDLOCK, NEEDS("a network namespace")},
    {"config.http_ca", LANDLOCK, NEEDS("a network namespace")},
    {"config.http_key", LANDLOCK, NEEDS("a network namespace")},
    {"config.http_ca_out", LANDLOCK, NEEDS("a network namespace")},
    {"config.http_inject_ca", LANDLOCK, NEEDS("a network namespace")},
    {"limits.disk", LANDLOCK, NEEDS("a mount namespace")},
    {"limits.memory", LANDLOCK, NEEDS("a cgroup or namespaces")},
    {"limits.cpu", LANDLOCK, NEEDS("a cgroup")},
};

/* A ready profile's overlay is only a warm cache, which it does without. */
static const struct origin *origin_to_refuse(const struct profile *policy, const char *key)
{
    const struct origin *origin = profile_key_origin(policy, key);
    if (!origin || !origin->is_ready || !text_equal(key, "filesystem.overlay"))
        return origin;
    VECTOR_FOREACH (path, &policy->filesystem.overlay)
        if (!path->origin.is_ready)
            return &path->origin;
    return NULL;
}

/* Names all the keys at once, and each reason once for the keys in a row that share it. */
static int refuse_unenforceable(struct translation *t, const struct profile *policy, unsigned way)
{
    const char *last_reason = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(refusals); i++) {
        const char *reason = refusals[i].reason;
        const struct origin *origin =
            refusals[i].ways & way ? origin_to_refuse(policy, refusals[i].key) : NULL;
        if (!origin)
            continue;
        if (!last_reason)
            translation_refuse(t, origin, "%s", reason);
        else if (text_equal(reason, last_reason))
            error_append(t->err, "likewise %s", origin_text(t->arena, origin));
        else
            error_append(t->err, "and %s: %s", origin_text(t->arena, origin), reason);
        last_reason = reason;
    }
    return last_reason ? -1 : 0;
}

profile_list request_profiles(struct arena *arena, const struct translate_request *request)
{
    const struct profile *const given[] = {request->policy, request->narrowing,
                                           request->member_narrowing};
    profile_list profiles = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(given); i++)
        if (given[i])
            VECTOR_PUSH(arena, &profiles, given[i]);
    return profiles;
}

int translate(struct arena *arena, struct host *host, const struct translate_request *request,
              struct translated *result, struct error *err)
{
    const unsigned way = way_in(request);
    *result = (struct translated){0};
    struct translation t = {
        .arena = arena,
        .host = host,
        .request = request,
        .result = result,
        .err = err,
        .mode = mode_of(way),
        .policies = request_profiles(arena, request),
        .mounts = host->mounts(host, err),
        .host_view = view_of_host(arena, host),
    };
    if (!t.mounts)
        return -1;
    VECTOR_FOREACH (policy, &t.policies)
        if (refuse_unenforceable(&t, *policy, way | (*policy == request->policy ? 0 : ANNOTATED)) <
            0)
            return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        if (steps[i].ways & way && steps[i].run(&t) < 0)
            return -1;
    result->config = t.config;
    result->start = t.start;
    return 0;
}
