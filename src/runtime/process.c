/* From a fresh child to a process in its container. The table at the end gives the order. */
#include "confine/setup.h"
#include "linux/credentials.h"
#include "linux/interfaces.h"
#include "linux/labels.h"
#include "linux/program.h"
#include "linux/terminal.h"
#include "runtime/launch.h"

static int await_maps(struct launch *launch, struct error *err)
{
    return setup_await(launch->channel, SETUP_MAPPED, err);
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
    return setup_await(launch->channel, SETUP_PLACED, err);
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
        (setup_hand_over(launch->channel, SETUP_MOUNTED, route, err) < 0 ||
         setup_await(launch->channel, SETUP_HOOKED, err) < 0))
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
    if (!launch->options->no_new_cwd) /* engines count on it */
        program_make_folder(launch->config.process.cwd);
    return 0;
}

/* Without the caller's controlling terminal, the program cannot push input into it. */
static int start_session(struct launch *launch, struct error *err)
{
    const struct oci_process *process = &launch->config.process;
    if ((!launch->options->keep_session || process->terminal) && setsid() < 0)
        return error_errno(err, "start a session");
    if (!process->terminal)
        return 0;
    AUTO_CLOSE int master = terminal_create(process, err);
    if (master < 0 ||
        (launch->rootfs && rootfs_bind_console(launch->rootfs, STDIN_FILENO, err) < 0))
        return -1;
    return setup_hand_over(launch->channel, SETUP_TERMINAL, master, err);
}

static int seal_root(struct launch *launch, struct error *err)
{
    return rootfs_seal(launch->rootfs, err);
}

enum {
    FIRST = 1 << 0, /* the container's first process, not an `exec` */
    USER_NAMESPACE = 1 << 1,
    HIDES = 1 << 2,
};

static const struct {
    int (*run)(struct launch *launch, struct error *err);
    unsigned only_if; /* all of these hold */
} setup_steps[] = {
    {hide, HIDES},
    {await_maps, FIRST},
    {make_namespaces, FIRST}, /* while the launcher makes the cgroups */
    {await_placement, 0},
    {enter_cgroup, FIRST}, /* with the launcher's ids, which own its files */
    {become_root, USER_NAMESPACE},
    {hide, HIDES | USER_NAMESPACE},
    {build_root, FIRST},
    {enter_network, FIRST},
    {run_create_hooks, FIRST},
    {write_to_procfs, FIRST}, /* the host's procfs: the container's may be fake, or absent */
    {enter_root, FIRST},
    {start_session, 0},
    {seal_root, FIRST},
};

/* startContainer hooks come from the image, so they are confined as the program is. */
static int run_start_hooks(void *context, struct error *err)
{
    const struct launch *launch = context;
    return container_run_hooks(launch->container, HOOK_START_CONTAINER, &launch->config.process.env,
                               err);
}

void process_main(struct launch *launch)
{
    struct confine_plan *plan = &launch->plan;
    unsigned conditions = (launch->rootfs ? FIRST : 0) | (plan->options & HIDDEN ? HIDES : 0) |
                          (launch->namespaces & CLONE_NEWUSER ? USER_NAMESPACE : 0);
    struct error err = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(setup_steps); i++)
        if (!(setup_steps[i].only_if & ~conditions) && setup_steps[i].run(launch, &err) < 0)
            channel_exit(launch->channel, &err);

    plan->channel = launch->channel;
    plan->start_fifo = launch->start_fifo;
    plan->before_execute = launch->rootfs ? run_start_hooks : NULL;
    plan->context = launch;
    confine_and_execute(plan);
}
