#include <linux/sched.h>

#include "confine/setup.h"
#include "linux/attributes.h"
#include "linux/credentials.h"
#include "linux/descriptors.h"
#include "linux/labels.h"
#include "runtime/launch.h"

/*
 * A running container sees the new process from its first moment, so all that takes the host's
 * files is done here, and inherited.
 */
static int prepare_exec(struct launch *launch, struct error *err)
{
    const struct oci_process *process = &launch->config.process;
    if (cgroup_enter(launch->container->cgroup, err) < 0 ||
        attributes_set_affinity(process->final_cpus, err) < 0)
        return -1;
    if (labels_set(launch->procfs, process, err) < 0)
        return -1;
    /* Otherwise the root comes with the mount namespace. */
    const char *root = text_format(launch->arena, "/proc/%d/root", launch->container->pid);
    if (!(launch->namespaces & CLONE_NEWNS) && (chroot(root) < 0 || chdir("/") < 0))
        return error_errno(err, "enter the container's root");
    return 0;
}

static int hide(const struct launch *launch, struct error *err)
{
    return launch->plan.options & HIDDEN ? credentials_hide_process(err) : 0;
}

static int fork_process(struct launch *launch, struct error *err)
{
    bool first = launch->rootfs != NULL;
    if (attributes_set_oom_score(launch->procfs, 0, &launch->config.process, err) < 0 ||
        (!first && prepare_exec(launch, err) < 0))
        return -1;
    /* Joining a user namespace can make a process dumpable again. */
    if (hide(launch, err) < 0 || namespaces_join(&launch->namespace_fds, err) < 0 ||
        hide(launch, err) < 0)
        return -1;
    if (!first && descriptors_sweep(launch->options->preserve_fds, &launch->channel, 1, err) < 0)
        return -1;

    pid_t pid = namespaces_fork(CLONE_PARENT | launch_clone_flags(launch), -1, err);
    if (pid == 0)
        process_main(launch);
    if (pid > 0 && message_write(launch->channel, SETUP_FORKED, PAYLOAD(&pid)) < 0)
        return error_errno(err, "write to the launcher");
    return pid < 0 ? -1 : 0;
}

void intermediate_main(struct launch *launch)
{
    struct error err = {0};
    if (fork_process(launch, &err) < 0)
        channel_exit(launch->channel, &err);
    _exit(0);
}
