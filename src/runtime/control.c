/* Listing, signalling, pausing and deleting a container's processes. */
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "format/log.h"
#include "linux/pid.h"
#include "oci/config.h"
#include "rootfs/rootfs.h"
#include "runtime/container.h"

enum {
    /* In milliseconds. */
    USUAL_DEATH = 100,
    DEATH_TIMEOUT = 10 * 1000,
};

static bool has_cgroup(const struct container *container)
{
    return container->cgroup && cgroup_list_folders(container->cgroup).count > 0;
}

static int signal_first_process(struct container *container, int signal, struct error *err)
{
    if (pidfd_send_signal(container->pidfd, signal, NULL, 0) < 0)
        return error_errno(err, "signal container %s", container->state.id);
    /* On cgroup v1, a frozen process cannot even die. */
    if (signal == SIGKILL && cgroup_is_frozen(container->cgroup))
        return cgroup_set_frozen(container->cgroup, false, err);
    return 0;
}

static int read_confinement(const struct container *container, struct confinement *confinement,
                            struct error *err)
{
    return confinement_from_annotations(container->arena, container->state.annotations, confinement,
                                        err);
}

static bool has_init(const struct container *container)
{
    struct confinement confinement;
    struct error unread;
    return read_confinement(container, &confinement, &unread) > 0 && confinement.init;
}

/* Once empty, its cgroup can be removed, as systemd does, and the path given to another. */
static bool has_lost_cgroup(const struct container *container)
{
    return container_has_ended(container, 0) && !cgroup_is_ours(container->cgroup);
}

int container_list_processes(const struct container *container, pid_list *pids, struct error *err)
{
    *pids = (pid_list){0};
    if (!container->cgroup)
        return container_require(container, STATUS_ALIVE, "list the processes of", err);
    if (has_cgroup(container) && has_lost_cgroup(container))
        return 0;
    return cgroup_list_processes(container->cgroup, pids, err);
}

/* One that is shared does not end with the container's first process. */
static bool has_own_pid_namespace(const struct container *container)
{
    struct error unread;
    struct json_reader reader = {container->arena, &unread, false};
    const struct json *config = container_config(container, &unread);
    struct oci_namespaces namespaces = {.created = CLONE_NEWPID};
    if (config)
        oci_namespaces_read(&reader, config, &namespaces);
    return namespaces.created & CLONE_NEWPID;
}

int container_kill(struct container *container, int signal, bool all, struct error *err)
{
    /* Without a pid namespace, others outlive the first process, and engines clear up with this. */
    all = all || (signal == SIGKILL && !has_own_pid_namespace(container));
    if (all && has_cgroup(container))
        return has_lost_cgroup(container) ? 0 : cgroup_signal_all(container->cgroup, signal, err);
    if (all && signal != SIGKILL)
        return error_for_reason(REASON_CANNOT_SIGNAL_ALL, err,
                                "container %s has no cgroup by which to find all its processes",
                                container->state.id);
    if (container_require(container, STATUS_ALIVE, "signal", err) < 0)
        return -1;
    if (signal == SIGSTOP && has_init(container))
        return error_set(err,
                         "STOP would stop only the init of %s, and the program would run on "
                         "unwatched; send TSTP, or use `pause`",
                         container->state.id);
    return signal_first_process(container, signal, err);
}

int container_set_paused(struct container *container, bool paused, struct error *err)
{
    unsigned allowed = paused ? STATUS_BIT(STATUS_CREATED) | STATUS_BIT(STATUS_RUNNING)
                              : STATUS_BIT(STATUS_PAUSED);
    int result = -1;
    if (container_lock(container, err) == 0 &&
        container_require(container, allowed, paused ? "pause" : "resume", err) == 0)
        result = cgroup_set_frozen(container->cgroup, paused, err);
    entry_unlock(&container->entry);
    return result;
}

int container_update(struct container *container, const struct json *resources, struct error *err)
{
    int result = -1;
    struct confinement bounds;
    if (container_lock(container, err) == 0 &&
        container_require(container, STATUS_ALIVE, "update", err) == 0 &&
        read_confinement(container, &bounds, err) >= 0)
        result = cgroup_update(container->cgroup, resources, &bounds, err);
    entry_unlock(&container->entry);
    return result;
}

static int kill_first_process(struct container *container, struct error *err)
{
    if (container_has_ended(container, 0) || signal_first_process(container, SIGKILL, err) == 0)
        return 0;
    return err->code == ESRCH ? 0 : -1;
}

int container_destroy(struct container *container, struct error *err)
{
    if (kill_first_process(container, err) < 0)
        return -1;
    /* An empty cgroup is quicker to remove; but a frozen one within it may hold the process up. */
    container_has_ended(container, USUAL_DEATH);
    if (container->cgroup && cgroup_destroy(container->cgroup, err) < 0)
        return -1;
    if (!container_has_ended(container, DEATH_TIMEOUT))
        return error_set(
            err,
            "process %d of container %s does not die; try again once what it waits for has ended",
            container->pid, container->state.id);
    pidfd_reap(container->pidfd);
    rootfs_detach(container->state.rootfs, container->mount_below_root);
    if (entry_remove(&container->entry, err) < 0)
        return -1;

    /* Unlock first: a poststop hook may run this runtime again. */
    entry_unlock(&container->entry);
    return container->pid ? container_run_hooks(container, HOOK_POSTSTOP, NULL, err) : 0;
}

int container_delete(struct container *container, bool force, struct error *err)
{
    /* First, since a `create` or a `start` that waits for the process holds the lock. */
    if (force && kill_first_process(container, err) < 0)
        return -1;
    int result = -1;
    if (container_lock(container, err) < 0)
        result = err->code == ENOENT ? 0 : -1;
    /* With the lock ours, a container that is still "creating" has lost its creator. */
    else if (force || container_has_ended(container, 0))
        result = container_destroy(container, err);
    else
        error_for_reason(REASON_STILL_ALIVE, err, "cannot delete container %s: it is %s",
                         container->state.id, container_status_name(container_status(container)));
    entry_unlock(&container->entry);
    return result;
}

struct container *container_abandon(struct container *container, struct error *err)
{
    struct error leftover;
    if (container_delete(container, true, &leftover) < 0)
        error_append(err, "%s", leftover.message);
    return NULL;
}

void runtime_remove_abandoned(struct runtime *runtime)
{
    struct error err = {0};
    string_list ids = {0};
    if (runtime_list(runtime, &ids, &err) < 0)
        return;
    VECTOR_FOREACH (id, &ids) {
        struct container *container = container_new(runtime, *id, &err);
        if (!container)
            continue;
        if (entry_lock_if_abandoned(&container->entry) &&
            (container_load(container, &err) < 0 || container_destroy(container, &err) < 0))
            log_warning("clear up after container %s: %s", *id, err.message);
        container_close(container);
    }
}
