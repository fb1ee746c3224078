/* A job in a container, through the same create, start and delete as any other. */
#include <fcntl.h>
#include <sys/wait.h>

#include "format/log.h"
#include "job/launch.h"
#include "job/streams/streams.h"
#include "network/client.h"
#include "protect/placeholders.h"
#include "workspace/workspace.h"

struct contained_job {
    struct isolation isolation;
    struct container *container;
};

static int start(struct isolation *isolation, struct error *err)
{
    return container_start(((struct contained_job *)isolation)->container, err);
}

/* The kernel lets a pid 1 be reaped only when the rest of its namespace is gone. */
static pid_t reap(struct isolation *isolation, int *status, struct rusage *usage)
{
    return wait4(isolation->init, status, 0, usage);
}

/* A job is a command in its caller's shell, so has the caller's session, files and secrets. */
static struct container *create(struct runtime *runtime, const struct translated *plan,
                                const struct job_options *job, int init_channel, struct error *err)
{
    const struct bundle bundle = {.folder = "/", .config = plan->config, .files = plan->files};
    const struct create_options options = {
        .id = job->name,
        .caller_data = job->profiles,
        .preserve_fds = job->preserve_fds,
        .attached = true,
        .ephemeral = true,
        .keep_session = true,
        .keep_umask = true,
        .keep_pipe_owner = true,
        .no_new_cwd = true,
        .no_stored_env = true,
        .only_needed_cgroups = true,
        .init_may_ptrace = true,
        .nests = plan->nests,
        .init_channel = init_channel,
    };
    return container_create(runtime, &bundle, &options, err);
}

int job_try_container(const struct policy_context *context, const struct translated *plan,
                      struct error *err)
{
    struct runtime runtime = *context->runtime;
    runtime.cgroup_manager = context->machine->cgroup_manager;
    const struct job_options options = {.name = text_format(runtime.arena, "check-%d", getpid())};
    struct container *container = create(&runtime, plan, &options, 0, err);
    return container ? container_delete(container, true, err) : -1;
}

static int create_and_supervise(struct runtime *runtime, const struct translated *plan,
                                const struct job_options *options, struct streams *streams,
                                struct job_outcome *outcome, struct error *err)
{
    AUTO_SUPERVISOR struct supervisor supervisor;
    if (supervisor_open(&supervisor, options, outcome, err) < 0)
        return -1;
    const char *network_folder = network_ask_for_record(runtime, plan->config, options->name);
    streams_substitute(streams);
    struct container *container = create(runtime, plan, options, supervisor.init_end, err);
    streams_restore(streams);
    if (!container)
        return -1;
    /* Only now, as the job would inherit it. A kernel without the file writes no dumps. */
    if (plan->uses_secret_variable)
        (void)!file_set(AT_FDCWD, "/proc/self/coredump_filter", "0", &(struct error){0});

    struct contained_job job = {
        .isolation = {.start = start,
                      .init = container_pid(container),
                      .reap = reap,
                      .cgroup = container_cgroup(container),
                      .watched = plan},
        .container = container,
    };
    int status = supervisor_run(&supervisor, &job.isolation, err);
    outcome->network = network_finish(runtime->arena, network_folder);
    if (status >= 0 && streams_finish(streams, err) < 0)
        status = -1;
    if (status != 0 || options->tells_blocked)
        network_tell_blocked(&outcome->network, options->tells_blocked);
    supervisor_tell_ending(&supervisor);

    /* The program's status matters more, and the next job clears what is left. */
    struct error leftover = {0};
    if (container_delete(container, true, &leftover) < 0)
        log_warning("%s", leftover.message);
    return status;
}

/* The kept changes may hold files that are denied, or lack some that the host has. */
static int build_on_base(const struct policy_context *context, const struct job_options *options,
                         struct workspace *workspace, struct translated *plan, struct error *err)
{
    if (workspace_build_on(workspace, options->base, &plan->workdir.write_through, err) == 0 &&
        policy_translate_again(context, *options->request, plan, err) == 0 &&
        workspace_add_placeholders(workspace, &plan->workdir, &plan->placeholders, err) == 0)
        return 0;
    workspace_abandon(workspace);
    return -1;
}

int job_run_in_container(const struct policy_context *context, const struct translated *given,
                         const struct job_options *options, struct job_outcome *outcome,
                         struct error *err)
{
    struct translated plan = *given;
    struct runtime *runtime = context->runtime;
    runtime->cgroup_manager = context->machine->cgroup_manager;
    const char *state_root = runtime_state_root(runtime, err);
    if (!state_root)
        return -1;

    AUTO_STREAMS struct streams streams = {0};
    if (streams_prepare(&streams, runtime->arena, &plan, options->preserve_fds, err) < 0)
        return -1;
    struct workspace *workspace = NULL;
    if (options->base)
        plan.placeholders.count = 0;
    if (plan.workdir.path &&
        !(workspace = workspace_begin(runtime->arena, context->account.home, state_root,
                                      &plan.workdir, &plan.placeholders, err)))
        return -1;
    if (options->base && build_on_base(context, options, workspace, &plan, err) < 0)
        return -1;
    placeholder_locks locks = {0};
    int status = placeholders_hold(runtime->arena, state_root, &plan.placeholders, &locks, err);
    if (status == 0)
        status = create_and_supervise(runtime, &plan, options, &streams, outcome, err);
    if (workspace)
        status = workspace_end(workspace, &plan.workdir, status,
                               outcome->reported ? &outcome->workspace : NULL, err);
    placeholders_release(state_root, &locks);
    return status;
}
