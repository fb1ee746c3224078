/* A job under --isolation=landlock, which confines itself without namespaces. */
#include <linux/capability.h>

#include "job/launch.h"
#include "job/reaper.h"
#include "linux/capabilities.h"
#include "runtime/store.h"

/* Not by oci_config_read, which refuses a config without namespaces. */
static int read_config(struct arena *arena, const struct json *document, struct oci_config *config,
                       struct error *err)
{
    const struct json *annotations = json_get(document, "annotations");
    int found = confinement_from_annotations(arena, annotations, &config->confinement, err);
    if (found <= 0)
        return found < 0 ? -1 : error_set(err, "the job's config has no rules");
    struct json_reader reader = {.arena = arena, .err = err};
    oci_process_read(&reader, json_get(document, "process"), &config->process);
    /* Where the bounding set cannot be emptied, this keeps execve from drawing on it. */
    config->process.no_new_privileges = true;
    config->seccomp = json_get(json_get(document, "linux"), "seccomp");
    return reader.failed ? -1 : 0;
}

static int compile_filters(struct confine_plan *steps, struct runtime *runtime, struct error *err)
{
    AUTO_CLOSE int cache = store_open_cache(runtime);
    VECTOR_FOREACH (rules, &steps->config->confinement.filters)
        if (!confine_add_filter(steps, *rules, cache, err))
            return -1;
    return confine_add_filter(steps, steps->config->seccomp, cache, err) ? 0 : -1;
}

static int create(struct reaper *reaper, struct runtime *runtime, const struct translated *plan,
                  unsigned preserve_fds, int init_channel, struct error *err)
{
    uint64_t held = capabilities_available();
    struct oci_config config = {0};
    struct confine_plan steps = {
        .arena = runtime->arena,
        .config = &config,
        .options = ON_HOST | WITH_INIT | DIES_WITH_PARENT |
                   (held >> CAP_SETGID & 1 ? 0 : KEEPS_IDS) |
                   (held >> CAP_SETPCAP & 1 ? 0 : KEEPS_BOUNDING_SET),
        .preserve_fds = preserve_fds,
        .start_fifo = -1,
        .init_channel = init_channel,
        .launcher = getpid(),
    };
    if (read_config(runtime->arena, plan->config, &config, err) < 0 ||
        compile_filters(&steps, runtime, err) < 0)
        return -1;
    return reaper_create(reaper, &steps, plan, err);
}

int job_try_landlocked(struct runtime *runtime, const struct translated *plan, struct error *err)
{
    struct reaper reaper;
    if (create(&reaper, runtime, plan, 0, 0, err) < 0)
        return -1;
    reaper.isolation.reap(&reaper.isolation, NULL, NULL);
    return 0;
}

int job_run_landlocked(struct runtime *runtime, const struct translated *plan,
                       const struct job_options *options, struct job_outcome *outcome,
                       struct error *err)
{
    AUTO_SUPERVISOR struct supervisor supervisor;
    struct reaper reaper;
    if (supervisor_open(&supervisor, options, outcome, err) < 0 ||
        create(&reaper, runtime, plan, options->preserve_fds, supervisor.init_end, err) < 0)
        return -1;
    int status = supervisor_run(&supervisor, &reaper.isolation, err);
    supervisor_tell_ending(&supervisor);
    /* No mount hides a program that is not granted, so it is found, and then refused. */
    if (status < 0 && err->kind == ERROR_NOT_EXECUTABLE && err->code == EACCES)
        return error_advise(err, "grant it, and its interpreter or dynamic loader, under "
                                 "filesystem.read");
    return status;
}
