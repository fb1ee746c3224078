#include "job/launch.h"

#include <sys/random.h>

#include "job/anchors.h"
#include "job/supervise.h"
#include "job/workspace.h"

/* A pid is not enough: launchers in several pid namespaces may share one state folder. */
static const char *new_name(struct arena *arena, struct error *err)
{
    unsigned random = 0;
    if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0) {
        error_errno(err, "name the job");
        return NULL;
    }
    return text_format(arena, "job-%d-%08x", getpid(), random);
}

int job_launch(const struct policy_context *context, const struct translated *plan,
               const struct job_options *options, struct job_outcome *outcome, struct error *err)
{
    struct runtime *runtime = context->runtime;
    runtime->cgroup_manager = context->machine->cgroup_manager;
    const char *name = options->name ?: new_name(runtime->arena, err);
    const char *state_root = name ? runtime_state_root(runtime, err) : NULL;
    if (!state_root)
        return -1;

    const struct bundle bundle = {.folder = "/", .config = plan->config, .files = plan->files};
    const struct create_options create = {.id = name,
                                          .memo = options->profiles,
                                          .preserve_fds = options->preserve_fds,
                                          .attached = true,
                                          .job = true};
    anchor_list anchors = plan->anchors;
    struct workspace *workspace = NULL;
    if (plan->workdir.path &&
        !(workspace = workspace_begin(runtime->arena, context->account.home, state_root,
                                      &plan->workdir, &anchors, err)))
        return -1;
    anchor_locks locks = {0};
    int status = anchors_hold(runtime->arena, state_root, &anchors, &locks, err);
    if (status == 0)
        status = job_supervise(runtime, &bundle, &create, options, outcome, err);
    if (workspace)
        status = workspace_end(workspace, &plan->workdir, status, outcome, err);
    anchors_release(state_root, &locks);
    return status;
}
