#include "job/launch.h"

#include <sys/prctl.h>

#include "base/random.h"
#include "job/wording.h"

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

int job_launch(const struct policy_context *context, const struct translated *plan,
               const struct job_options *options, struct job_outcome *outcome, struct error *err)
{
    if (plan->landlock_only)
        return job_run_landlocked(context->runtime, plan, options, outcome, err);
    struct job_options named = *options;
    named.name = options->name ?: new_name(context->runtime->arena, err);
    int status = named.name ? job_run_in_container(context, plan, &named, outcome, err) : -1;
    /*
     * No-new-privs suggests that we are inside another job. There the state folder may fail before
     * the namespaces do, whose error would have given this advice.
     */
    if (status < 0 && outcome->ending == ENDING_SETUP && err->kind == ERROR_FAILED &&
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return error_advise(err, "inside another job, use --isolation=landlock");
    if (status < 0)
        job_word_no_namespaces(err);
    return status;
}
