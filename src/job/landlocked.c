#include "job/landlocked.h"

#include <sys/capability.h>
#include <sys/prctl.h>

#include "confine/confine.h"
#include "confine/init.h"
#include "linux/attributes.h"
#include "linux/credentials.h"
#include "linux/descriptors.h"
#include "linux/program.h"
#include "runtime/channel.h"
#include "runtime/store.h"

static int add_filter(struct landlocked *job, const struct json *rules, int cache,
                      struct error *err)
{
    struct seccomp_filter filter;
    if (seccomp_filter_compile(job->arena, rules, cache, &filter, err) < 0)
        return -1;
    VECTOR_PUSH(job->arena, &job->filters, filter);
    return 0;
}

/* Not by oci_config_read, which refuses a config without namespaces. */
static int read_config(struct landlocked *job, const struct json *config, struct error *err)
{
    const struct json *annotations = json_get(config, "annotations");
    int found = confinement_from_annotations(job->arena, annotations, &job->confinement, err);
    if (found <= 0)
        return found < 0 ? -1 : error_set(err, "the job's config has no rules");
    struct json_reader reader = {.arena = job->arena, .err = err};
    oci_process_read(&reader, json_get(config, "process"), &job->process);
    return reader.failed ? -1 : 0;
}

int landlocked_plan(struct landlocked *job, struct runtime *runtime, const struct json *config,
                    struct error *err)
{
    job->arena = runtime->arena;
    job->launcher = getpid();
    if (read_config(job, config, err) < 0)
        return -1;
    AUTO_CLOSE int cache = store_open_cache(runtime, ".seccomp");
    VECTOR_FOREACH (rules, &job->confinement.filters)
        if (add_filter(job, *rules, cache, err) < 0)
            return -1;
    return add_filter(job, json_get(json_get(config, "linux"), "seccomp"), cache, err);
}

static int sweep_descriptors(struct landlocked *job, struct error *err)
{
    const int keep[] = {job->channel, job->supervisor};
    return descriptors_sweep(job->preserve_fds, keep, ARRAY_LENGTH(keep), err);
}

static int lead_group(struct landlocked *job, struct error *err)
{
    (void)job;
    return setpgid(0, 0) < 0 ? error_errno(err, "give the job a process group") : 0;
}

static int enter_folder(struct landlocked *job, struct error *err)
{
    return program_enter_folder(job->process.cwd, err);
}

/* Where the bounding set cannot be emptied, no-new-privs keeps execve from drawing on it. */
static int drop_privileges(struct landlocked *job, struct error *err)
{
    uint64_t held = capabilities_available();
    if (credentials_new_keyring(err) < 0 ||
        (held >> CAP_SETGID & 1 && credentials_become_user(&job->process.user, err) < 0) ||
        (held >> CAP_SETPCAP & 1 && capabilities_limit_bounding(0, err) < 0) ||
        capabilities_set(&(struct oci_capabilities){0}, 0, err) < 0)
        return -1;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? error_errno(err, "set no-new-privs") : 0;
}

/* For when the keeper itself is killed. */
static int die_with_parent(struct landlocked *job, struct error *err)
{
    (void)job;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return error_errno(err, "tie the job to its keeper");
    return 0;
}

static int find_program(struct landlocked *job, struct error *err)
{
    job->program = program_find(job->arena, &job->process, err);
    return job->program ? 0 : -1;
}

static int await_start(struct landlocked *job, struct error *err)
{
    if (channel_report(job->channel, MESSAGE_READY, getpid(), err) < 0)
        return -1;
    return channel_await(job->channel, MESSAGE_START, err);
}

static int take_remaining_steps(void *job)
{
    landlocked_main(job);
}

static int become_init(struct landlocked *job, struct error *err)
{
    return init_become_subreaper(&job->confinement, job->supervisor, job->launcher,
                                 (struct program_start){take_remaining_steps, job}, err);
}

static int restrict_files(struct landlocked *job, struct error *err)
{
    return confine_process(job->arena, &job->confinement, err);
}

static int set_rlimits(struct landlocked *job, struct error *err)
{
    return attributes_set_rlimits(&job->process.rlimits, err);
}

static int load_filters(struct landlocked *job, struct error *err)
{
    int no_listener = -1;
    VECTOR_FOREACH (filter, &job->filters)
        if (seccomp_filter_load(filter, &no_listener, err) < 0)
            return -1;
    return 0;
}

/* A program that is not granted can be found here all the same. */
static int execute(struct landlocked *job, struct error *err)
{
    const struct oci_process *process = &job->process;
    if (program_execute(job->program, &process->args, &process->env, err) < 0 &&
        err->code == EACCES)
        return error_advise(err, "grant it, and its interpreter or dynamic loader, under "
                                 "filesystem.read");
    return -1;
}

/* clang-format off */
static int (*const steps[])(struct landlocked *job, struct error *err) = {
    sweep_descriptors,
    lead_group,
    enter_folder,
    drop_privileges,
    die_with_parent,
    find_program,
    await_start,
    become_init, /* its child goes on, so the init is outside the Landlock domain and out of reach */
    die_with_parent,
    restrict_files,
    set_rlimits,
    load_filters,
    execute,
};
/* clang-format on */

void landlocked_main(struct landlocked *job)
{
    struct error err = {0};
    while (job->next_step < ARRAY_LENGTH(steps))
        if (steps[job->next_step++](job, &err) < 0)
            break;
    channel_fail(job->channel, &err);
}
