/* From a fresh child to the container's program. The table at the end gives the order. */
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "confine/confine.h"
#include "confine/init.h"
#include "linux/attributes.h"
#include "linux/credentials.h"
#include "linux/descriptors.h"
#include "linux/interfaces.h"
#include "linux/labels.h"
#include "linux/landlock.h"
#include "linux/program.h"
#include "linux/signals.h"
#include "linux/terminal.h"
#include "runtime/channel.h"
#include "runtime/launch.h"

static int await_maps(struct launch *launch, struct error *err)
{
    return channel_await(launch->channel, MESSAGE_MAPPED, err);
}

static int hide(struct launch *launch, struct error *err)
{
    (void)launch;
    return credentials_hide_process(err);
}

/* A cgroup namespace starts at the cgroup that we are in, and message queues belong to our ids. */
static int late_namespaces(const struct launch *launch)
{
    return CLONE_NEWCGROUP | (launch->namespaces & CLONE_NEWUSER ? CLONE_NEWIPC : 0);
}

static int make_namespaces(struct launch *launch, struct error *err)
{
    const struct oci_namespaces *namespaces = &launch->config.namespaces;
    /* First, as only a task that shares its memory with no other can enter it. */
    if (namespaces->created & CLONE_NEWTIME &&
        namespaces_enter_new_time(namespaces, launch->procfs, err) < 0)
        return -1;
    if (namespaces->created & CLONE_NEWNET)
        new_network_begin(launch->arena, &launch->network);
    int others = CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWTIME | CLONE_NEWNET;
    return namespaces_unshare(namespaces->created & ~(others | late_namespaces(launch)), err);
}

static int await_placement(struct launch *launch, struct error *err)
{
    return channel_await(launch->channel, MESSAGE_PLACED, err);
}

static int enter_cgroup(struct launch *launch, struct error *err)
{
    return cgroup_enter(launch->container->cgroup, err);
}

static int become_root(struct launch *launch, struct error *err)
{
    return credentials_become_root(&launch->config.process.user, err);
}

static int build_root(struct launch *launch, struct error *err)
{
    if (namespaces_unshare(launch->config.namespaces.created & late_namespaces(launch), err) < 0)
        return -1;
    return rootfs_build(launch->rootfs, err);
}

static int enter_network(struct launch *launch, struct error *err)
{
    return new_network_enter(&launch->network, err);
}

static int run_create_hooks(struct launch *launch, struct error *err)
{
    const struct oci_config *config = &launch->config;
    bool moves_devices = config->namespaces.net_devices.count > 0;
    AUTO_CLOSE int route = moves_devices ? interfaces_open(err) : -1;
    if (moves_devices && route < 0)
        return -1;
    if ((moves_devices || launch->container->hooks) &&
        (channel_hand_over(launch->channel, MESSAGE_MOUNTED, route, err) < 0 ||
         channel_await(launch->channel, MESSAGE_HOOKED, err) < 0))
        return -1;
    launch->container->pid = getpid(); /* as the hooks that run in here see it */
    return container_run_hooks(launch->container, HOOK_CREATE_CONTAINER, NULL, err);
}

static int write_to_procfs(struct launch *launch, struct error *err)
{
    AUTO_CLOSE int procfs = take_fd(&launch->procfs);
    if (namespaces_configure(&launch->config.namespaces, procfs, err) < 0)
        return -1;
    return labels_set(procfs, &launch->config.process, err);
}

static int enter_root(struct launch *launch, struct error *err)
{
    if (rootfs_enter(launch->rootfs, err) < 0)
        return -1;
    /* Engines count on it. A job's folders are the user's own. */
    if (!launch->options->job)
        program_make_folder(launch->config.process.cwd);
    return 0;
}

/* Without the caller's controlling terminal, the program cannot push input into it. */
static int start_session(struct launch *launch, struct error *err)
{
    const struct oci_process *process = &launch->config.process;
    if ((!launch->options->job || process->terminal) && setsid() < 0)
        return error_errno(err, "start a session");
    if (!process->terminal)
        return 0;
    AUTO_CLOSE int master = terminal_create(process, err);
    if (master < 0 ||
        (launch->rootfs && rootfs_bind_console(launch->rootfs, STDIN_FILENO, err) < 0))
        return -1;
    return channel_hand_over(launch->channel, MESSAGE_TERMINAL, master, err);
}

static int seal_root(struct launch *launch, struct error *err)
{
    return rootfs_seal(launch->rootfs, err);
}

static int sweep_descriptors(struct launch *launch, struct error *err)
{
    const int keep[] = {launch->channel, launch->start_fifo, launch->options->supervisor};
    return descriptors_sweep(launch->options->preserve_fds, keep, ARRAY_LENGTH(keep), err);
}

static int set_surroundings(struct launch *launch, struct error *err)
{
    struct oci_process *process = &launch->config.process;
    if (!environment_get(&process->env, "HOME"))
        VECTOR_PUSH(
            launch->arena, &process->env,
            text_format(launch->arena, "HOME=%s", program_home(launch->arena, process->user.uid)));
    if (process->user.umask >= 0 || !launch->options->job)
        umask(process->user.umask >= 0 ? (mode_t)process->user.umask : 0022);
    if (!launch->container->no_new_keyring && credentials_new_keyring(err) < 0)
        return -1;
    return attributes_set_domain(&launch->config, err);
}

static int become_user(struct launch *launch, struct error *err)
{
    return credentials_become_user(&launch->config.process.user, err);
}

/* Without no-new-privs, the kernel takes a filter or Landlock rules only from CAP_SYS_ADMIN. */
static bool borrows_admin(const struct launch *launch)
{
    const struct oci_config *config = &launch->config;
    return !config->process.no_new_privileges && (launch->filters.count > 0 || config->confined);
}

static int drop_privileges(struct launch *launch, struct error *err)
{
    uint64_t borrowed = borrows_admin(launch) ? UINT64_C(1) << CAP_SYS_ADMIN : 0;
    /* For the init, to measure processes that are not dumpable. The program's execve drops it. */
    if (launch->options->job && launch->config.confinement.memory)
        borrowed |= capabilities_available() & UINT64_C(1) << CAP_SYS_PTRACE;
    if (capabilities_limit_bounding(launch->capabilities.bounding, err) < 0 ||
        capabilities_set(&launch->capabilities, borrowed, err) < 0)
        return -1;
    if (launch->config.process.no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set no-new-privs");
    return 0;
}

static int enter_folder(struct launch *launch, struct error *err)
{
    return program_enter_folder(launch->config.process.cwd, err);
}

/* If the launcher has died already, the next message fails. */
static int die_with_launcher(struct launch *launch, struct error *err)
{
    (void)launch;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return error_errno(err, "tie the job to its launcher");
    return 0;
}

static int find_program(struct launch *launch, struct error *err)
{
    launch->program = program_find(launch->arena, &launch->config.process, err);
    return launch->program ? 0 : -1;
}

static int restrict_files(struct launch *launch, struct error *err)
{
    return confine_process(launch->arena, &launch->config.confinement, err);
}

static int set_rlimits(struct launch *launch, struct error *err)
{
    return attributes_set_rlimits(&launch->config.process.rlimits, err);
}

static int reset_signals(struct launch *launch, struct error *err)
{
    (void)launch;
    (void)err;
    signals_reset();
    return 0;
}

static int load_filters(struct launch *launch, struct error *err)
{
    VECTOR_FOREACH (filter, &launch->filters) {
        AUTO_CLOSE int listener = -1;
        if (seccomp_filter_load(filter, &listener, err) < 0 ||
            (listener >= 0 &&
             channel_hand_over(launch->channel, MESSAGE_LISTENER, listener, err) < 0))
            return -1;
    }
    return 0;
}

static int return_admin(struct launch *launch, struct error *err)
{
    if (capabilities_set(&launch->capabilities, 0, err) < 0)
        return error_advise(
            err, "linux.seccomp must allow capset, unless process.noNewPrivileges is true");
    return 0;
}

static int await_start(struct launch *launch, struct error *err)
{
    if (channel_report(launch->channel, MESSAGE_READY, 0, err) < 0)
        return -1;
    if (launch->start_fifo >= 0) {
        close_fd(&launch->channel);
        launch->channel = launch->start_fifo;
    }
    return channel_await(launch->channel, MESSAGE_START, err);
}

static int run_start_hooks(struct launch *launch, struct error *err)
{
    return container_run_hooks(launch->container, HOOK_START_CONTAINER, &launch->config.process.env,
                               err);
}

static int take_remaining_steps(void *launch)
{
    process_main(launch);
}

static int become_init(struct launch *launch, struct error *err)
{
    return init_become(&launch->config.confinement, launch->options->supervisor,
                       (struct program_start){take_remaining_steps, launch}, err);
}

static int scope_signals(struct launch *launch, struct error *err)
{
    (void)launch;
    return landlock_scope_signals(err);
}

static int address_sockets(struct launch *launch, struct error *err)
{
    (void)err;
    environment_set(launch->arena, &launch->config.process.env,
                    text_format(launch->arena, "LISTEN_PID=%d", getpid()));
    return 0;
}

static int execute(struct launch *launch, struct error *err)
{
    const struct oci_process *process = &launch->config.process;
    return program_execute(launch->program, &process->args, &process->env, err);
}

enum circumstance {
    FIRST = 1 << 0, /* the container's first process, not an `exec` */
    JOB = 1 << 1,
    USER_NAMESPACE = 1 << 2,
    HIDDEN = 1 << 3,
    EXPOSED = 1 << 4,
    BORROWS_ADMIN = 1 << 5,
    /* The filters come as late as they can: then they need allow nothing of ours but execve. */
    FILTERS_EARLY = 1 << 6,
    FILTERS_LATE = 1 << 7,
    INIT = 1 << 8,
    NO_INIT = 1 << 9,
    ACTIVATED = 1 << 10,
};

static const struct {
    int (*run)(struct launch *launch, struct error *err);
    unsigned only_if; /* all of these hold */
} steps[] = {
    {hide, HIDDEN},
    {await_maps, FIRST},
    {make_namespaces, FIRST}, /* while the launcher makes the cgroups */
    {await_placement, 0},
    {enter_cgroup, FIRST}, /* with the launcher's ids, which own its files */
    {become_root, USER_NAMESPACE},
    {hide, HIDDEN | USER_NAMESPACE},
    {build_root, FIRST},
    {enter_network, FIRST},
    {run_create_hooks, FIRST},
    {write_to_procfs, FIRST}, /* the host's: the container's may be fake, or absent */
    {enter_root, FIRST},
    {start_session, 0},
    {seal_root, FIRST},
    {sweep_descriptors, 0}, /* before a path of the config can lead through /proc/self/fd */
    {set_surroundings, 0},
    {become_user, 0},
    {hide, HIDDEN},
    {enter_folder, 0}, /* images count on starting where their user may not go */
    {drop_privileges, 0},
    {die_with_launcher, JOB}, /* a change of ids would undo it */
    {find_program, 0},

    {restrict_files, FILTERS_EARLY},
    {reset_signals, FILTERS_EARLY | NO_INIT},
    {set_rlimits, FILTERS_EARLY | NO_INIT},
    {load_filters, FILTERS_EARLY},
    {return_admin, BORROWS_ADMIN},

    {await_start, 0},
    {hide, EXPOSED},
    {become_init, INIT}, /* its child goes on from here */
    {scope_signals, INIT},
    {address_sockets, ACTIVATED},
    {set_rlimits, FILTERS_EARLY | INIT}, /* they could starve the init */

    {restrict_files, FILTERS_LATE},
    {reset_signals, FILTERS_LATE | NO_INIT},
    {set_rlimits, FILTERS_LATE},
    {load_filters, FILTERS_LATE},
    {run_start_hooks, FIRST}, /* from the image, so confined as the program is */
    {execute, 0},
};

static unsigned circumstances(const struct launch *launch)
{
    bool first = launch->rootfs != NULL;
    size_t filters = launch->filters.count;
    /* Only the launcher can pass a listener on, and it may be gone by `start`. */
    bool listens = filters > 0 && launch->filters.items[filters - 1].listener_path;
    return (first ? FIRST : 0) | (launch->options->job ? JOB : 0) |
           (launch->options->activated ? ACTIVATED : 0) |
           (launch->namespaces & CLONE_NEWUSER ? USER_NAMESPACE : 0) |
           (launch->hidden_throughout ? HIDDEN : EXPOSED) |
           (borrows_admin(launch) ? BORROWS_ADMIN : 0) |
           (borrows_admin(launch) || listens ? FILTERS_EARLY : FILTERS_LATE) |
           (first && launch->config.confinement.init ? INIT : NO_INIT);
}

void process_main(struct launch *launch)
{
    unsigned holding = circumstances(launch);
    struct error err = {0};
    while (launch->next_step < ARRAY_LENGTH(steps)) {
        size_t i = launch->next_step++;
        if (!(steps[i].only_if & ~holding) && steps[i].run(launch, &err) < 0)
            break;
    }
    channel_fail(launch->channel, &err);
}
