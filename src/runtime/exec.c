#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/map.h"
#include "confine/setup.h"
#include "confine/usage/usage.h"
#include "linux/attributes.h"
#include "linux/signals.h"
#include "runtime/launch.h"

static void inherit_rlimits(struct arena *arena, oci_rlimits *limits, const oci_rlimits *first,
                            bool bound)
{
    VECTOR_FOREACH (inherited, first) {
        struct oci_rlimit *own = NULL;
        VECTOR_FOREACH (candidate, limits)
            own = candidate->resource == inherited->resource ? candidate : own;
        if (!own)
            VECTOR_PUSH(arena, limits, *inherited);
        else if (bound && own->limit.rlim_max > inherited->limit.rlim_max)
            own->limit.rlim_max = inherited->limit.rlim_max;
        if (own && own->limit.rlim_cur > own->limit.rlim_max)
            own->limit.rlim_cur = own->limit.rlim_max;
    }
}

static void mark_for_init(struct arena *arena, oci_rlimits *limits)
{
    struct rlimit ours;
    VECTOR_FOREACH (limit, limits)
        if (limit->resource == RLIMIT_RSS)
            return;
    if (getrlimit(RLIMIT_RSS, &ours) == 0 && ours.rlim_max == RLIM_INFINITY)
        VECTOR_PUSH(arena, limits,
                    (struct oci_rlimit){.name = "RLIMIT_RSS",
                                        .resource = RLIMIT_RSS,
                                        .limit = {USAGE_EXEC_MARK, RLIM_INFINITY}});
}

/* Caps each set at `bounding`: an engine builds an exec's process from the unconfined config. */
static void bound_capabilities(struct oci_capabilities *sets, uint64_t bounding)
{
    sets->bounding &= bounding;
    sets->permitted &= bounding;
    sets->effective &= bounding;
    sets->inheritable &= bounding;
    sets->ambient &= bounding;
}

static void fix_variables(struct arena *arena, string_list *env, const struct oci_config *config)
{
    struct map fixed = {0};
    VECTOR_FOREACH (name, &config->confinement.fixed_variables)
        map_put(arena, &fixed, *name, name);
    string_list result = {0};
    VECTOR_FOREACH (variable, env)
        if (!map_get(&fixed, environment_name(arena, *variable)))
            VECTOR_PUSH(arena, &result, *variable);
    VECTOR_FOREACH (variable, &config->process.env)
        if (map_get(&fixed, environment_name(arena, *variable)))
            VECTOR_PUSH(arena, &result, *variable);
    *env = result;
}

/* Fills in from the first process, so that an exec cannot escape a limit by omitting its field. */
static void inherit(struct arena *arena, struct oci_process *process, const struct json *document,
                    const struct oci_config *config)
{
    const struct oci_process *first = &config->process;
    if (!json_get(document, "capabilities"))
        process->capabilities = first->capabilities;
    if (config->confined)
        bound_capabilities(&process->capabilities, first->capabilities.bounding);
    inherit_rlimits(arena, &process->rlimits, &first->rlimits, config->confined);
    if (config->confinement.processes || config->confinement.memory)
        mark_for_init(arena, &process->rlimits);
    fix_variables(arena, &process->env, config);
    process->user.keeps_groups = first->user.keeps_groups;
    process->no_new_privileges |= first->no_new_privileges;
    if (!process->apparmor_profile)
        process->apparmor_profile = first->apparmor_profile;
    if (!process->selinux_label)
        process->selinux_label = first->selinux_label;
    if (!process->oom_score_adj)
        process->oom_score_adj = first->oom_score_adj;
    if (!json_get(document, "execCPUAffinity")) {
        process->initial_cpus = first->initial_cpus;
        process->final_cpus = first->final_cpus;
    }
}

static int read_config(struct launch *launch, const struct json *document, struct error *err)
{
    const struct json *config = container_config(launch->container, err);
    if (!config || oci_config_read(launch->arena, config, &launch->config, err) < 0)
        return -1;

    if (determinism_is_wanted(&launch->config.confinement.determinism))
        return error_set(err,
                         "cannot exec in container %s: its chosen clock, seed or order of folders "
                         "holds only for what its own program starts",
                         launch->container->state.id);

    struct json_reader reader = {launch->arena, err, false};
    struct oci_process process;
    json_require(&reader, document, NULL);
    oci_process_read(&reader, json_read_object(&reader, document, NULL), &process);
    oci_config_check_user(&reader, &launch->config, document, &process.user);
    if (reader.failed)
        return error_context(err, "the process to execute");
    inherit(launch->arena, &process, document, &launch->config);
    launch->config.process = process;
    return 0;
}

/* The first child of `parent`, or 0. */
static pid_t first_child(struct arena *arena, pid_t parent)
{
    enum {
        LIST_LIMIT = 1024 * 1024
    };
    uint64_t child = 0;
    const char *path = text_format(arena, "/proc/%d/task/%d/children", parent, parent);
    struct buffer list = file_read_or_empty(arena, AT_FDCWD, path, LIST_LIMIT);
    return text_to_uint(strsep(&list.data, " "), INT32_MAX, &child) ? (pid_t)child : 0;
}

static int open_namespaces(struct launch *launch, struct error *err)
{
    const struct container *container = launch->container;
    if (geteuid() == 0 || !launch->config.confinement.init)
        return namespaces_open_process(launch->arena, container->pid, container->pidfd,
                                       &launch->namespace_fds, err);

    /* An init is non-dumpable, which shuts out an ordinary user. Its program is not. */
    pid_t program = first_child(launch->arena, container->pid);
    AUTO_CLOSE int pidfd = program ? pidfd_open(program, 0) : -1;
    if (pidfd < 0 || first_child(launch->arena, container->pid) != program ||
        container_has_ended(container, 0))
        return error_set(err, "the program of container %s has ended", container->state.id);
    return namespaces_open_process(launch->arena, program, pidfd, &launch->namespace_fds, err);
}

static int run(struct launch *launch, struct error *err)
{
    if (attributes_set_affinity(launch->config.process.initial_cpus, err) < 0 ||
        launch_fork(launch, err) < 0 || launch_place(launch, err) < 0 ||
        launch_follow(launch, err) < 0)
        return -1;

    struct console console;
    console_open(&console, launch->terminal);
    int status = -1;
    if (setup_start(launch->channel, err) == 0 && launch_announce(launch, err) == 0)
        status = launch->options->attached
                     ? foreground_wait(launch->container, launch->pid, &console, err)
                     : 0;
    console_close(&console);
    return status;
}

int container_exec(struct container *container, const struct json *process,
                   const struct create_options *options, struct error *err)
{
    /* As launch_plan says, an ordinary user's container must stay empty until it is started. */
    unsigned allowed =
        STATUS_BIT(STATUS_RUNNING) | (geteuid() == 0 ? STATUS_BIT(STATUS_CREATED) : 0);
    if (options->ignore_paused && allowed & STATUS_BIT(container->reached))
        allowed |= STATUS_BIT(STATUS_PAUSED);
    AUTO_LAUNCH struct launch launch = launch_new(container, options);
    if (container_require(container, allowed, "exec in", err) < 0 ||
        read_config(&launch, process, err) < 0 || open_namespaces(&launch, err) < 0 ||
        launch_plan(&launch, false, err) < 0)
        return -1;

    if (options->attached)
        signals_hold();
    int status = run(&launch, err);
    if (status < 0 && launch.pid) {
        pidfd_send_signal(launch.pidfd, SIGKILL, NULL, 0);
        waitpid(launch.pid, NULL, 0);
    }
    return status;
}
