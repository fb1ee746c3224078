#include "job/launch.h"

#include <sys/prctl.h>

#include "base/random.h"
#include "job/supervise.h"
#include "protect/placeholders.h"
#include "workspace/workspace.h"

/* A pid is not enough: launchers in several pid namespaces may share one state folder. */
static const char *new_name(struct arena *arena, struct error *err)
{
    const char *random = random_digits(arena, 8);
    if (!random) {
        error_errno(err, "name the job");
        return NULL;
    }
    return text_format(arena, "job-%d-%s", getpid(), random);
}

int job_choose_landlock(struct arena *arena, struct translate_request *request, struct error *err)
{
    const char *name = new_name(arena, err);
    if (!name)
        return -1;
    request->landlock_only = true;
    request->scratch_name = text_format(arena, "sandlock-%s", name);
    return 0;
}

static int launch_container(const struct policy_context *context, const struct translated *plan,
                            const struct job_options *options, struct job_outcome *outcome,
                            struct error *err)
{
    struct runtime *runtime = context->runtime;
    runtime->cgroup_manager = context->machine->cgroup_manager;
    const char *name = options->name ?: new_name(runtime->arena, err);
    const char *state_root = name ? runtime_state_root(runtime, err) : NULL;
    if (!state_root)
        return -1;

    const struct create_options create = {.id = name,
                                          .caller_data = options->profiles,
                                          .preserve_fds = options->preserve_fds,
                                          .attached = true,
                                          .job = true};
    AUTO_STREAMS struct streams streams = {0};
    if (streams_prepare(&streams, runtime->arena, plan, options->preserve_fds, err) < 0)
        return -1;
    placeholder_list anchors = plan->placeholders;
    struct workspace *workspace = NULL;
    if (plan->workdir.path &&
        !(workspace = workspace_begin(runtime->arena, context->account.home, state_root,
                                      &plan->workdir, &anchors, err)))
        return -1;
    placeholder_locks locks = {0};
    int status = placeholders_hold(runtime->arena, state_root, &anchors, &locks, err);
    if (status == 0)
        status = job_supervise(runtime, plan, &create, options, &streams, outcome, err);
    if (workspace)
        status = workspace_end(workspace, &plan->workdir, status,
                               outcome->reported ? &outcome->workspace : NULL, err);
    placeholders_release(state_root, &locks);
    return status;
}

int job_launch(const struct policy_context *context, const struct translated *plan,
               const struct job_options *options, struct job_outcome *outcome, struct error *err)
{
    if (plan->landlock_only)
        return job_supervise_landlocked(context->runtime, plan, options, outcome, err);
    int status = launch_container(context, plan, options, outcome, err);
    /* Inside another job, opening the state folder fails first, so suggest the same fix. */
    if (status < 0 && outcome->ending == ENDING_SETUP && err->kind == ERROR_FAILED &&
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return error_advise(err, "inside another job, use --isolation=landlock");
    return status;
}
