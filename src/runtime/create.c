#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/path.h"
#include "format/log.h"
#include "runtime/launch.h"
#include "runtime/notify.h"

static void describe(struct container *container, const struct bundle *bundle,
                     const struct launch *launch)
{
    struct arena *arena = container->arena;
    const struct json *hooks = json_get(bundle->config, "hooks");
    container->ours = true;
    container->state.bundle = bundle->folder;
    container->state.rootfs = path_absolute(arena, bundle->folder, launch->config.filesystem.root);
    container->state.created = text_timestamp(arena);
    container->state.owner = text_format(arena, "%u", geteuid());
    container->state.annotations = json_get(bundle->config, "annotations");
    container->hooks = json_first(hooks) ? hooks : NULL;
    container->no_new_keyring = launch->options->no_new_keyring;
}

static int plan(struct launch *launch, const struct bundle *bundle, struct error *err)
{
    struct container *container = launch->container;
    const struct create_options *options = launch->options;
    container->notify_socket = options->notify_socket;
    notify_add_to_config(container, bundle->config);
    if (oci_config_read(launch->arena, bundle->config, &launch->config, err) < 0)
        return -1;
    describe(container, bundle, launch);

    const struct cgroup_request request = {
        .manager = container->runtime->cgroup_manager,
        .id = options->id,
        .config = bundle->config,
        .limits_only = options->only_needed_cgroups,
        .ephemeral = options->ephemeral,
        .makes_nodes = launch->config.process.capabilities.bounding & UINT64_C(1) << CAP_MKNOD &&
                       !(launch->config.namespaces.created & CLONE_NEWUSER),
    };
    container->cgroup = cgroup_plan(launch->arena, &request, err);
    if (!container->cgroup ||
        namespaces_open(launch->arena, &launch->config.namespaces, &launch->namespace_fds, err) <
            0 ||
        launch_plan(launch, true, err) < 0)
        return -1;

    bool has_our_mounts = !(launch->namespaces & CLONE_NEWNS);
    container->mount_below_root = has_our_mounts ? rootfs_mount_id(container->state.rootfs) : 0;
    launch->rootfs = rootfs_plan(launch->arena,
                                 &(struct rootfs_request){
                                     .bundle = bundle,
                                     .filesystem = &launch->config.filesystem,
                                     .cgroup = container->cgroup,
                                     .network = &launch->network,
                                     .new_user_namespace = launch->namespaces & CLONE_NEWUSER,
                                     .new_cgroup_namespace = launch->namespaces & CLONE_NEWCGROUP,
                                     .exact_mounts = launch->config.confinement.exact_mounts,
                                     .no_pivot = options->no_pivot,
                                     .in_launchers_mounts = has_our_mounts,
                                     .nests = options->nests,
                                 },
                                 err);
    return launch->rootfs ? 0 : -1;
}

/* O_RDWR, so that the open does not block and the FIFO's reader sees no end of file. */
static int make_start_fifo(struct launch *launch, struct error *err)
{
    const struct entry *entry = &launch->container->entry;
    if (mkfifoat(entry->folder, START_FIFO, 0600) == 0)
        launch->start_fifo = openat(entry->folder, START_FIFO, O_RDWR | O_CLOEXEC);
    return launch->start_fifo < 0 ? error_errno(err, "make %s/" START_FIFO, entry->path) : 0;
}

/* Stores what `exec` and a checkpoint read later, and the caller's data. */
static int record_config(struct launch *launch, struct json *config, struct error *err)
{
    struct json *process = json_get(config, "process");
    struct json *env = launch->options->no_stored_env ? json_get(process, "env") : NULL;
    if (env)
        json_set(process, "env", json_array(launch->arena));
    int result = entry_put(&launch->container->entry, "config", config, err);
    if (env)
        json_set(process, "env", env);
    if (result == 0 && !launch->options->ephemeral)
        result = container_record_streams(launch->container, err);
    const struct json *data = launch->options->caller_data;
    return result < 0 || !data ? result : entry_put(&launch->container->entry, "memo", data, err);
}

/*
 * The process goes on only once it is recorded, and until then ends if we do. So whenever we are
 * killed, a forced delete finds all that there is.
 */
static int make(struct launch *launch, const struct bundle *bundle, struct error *err)
{
    struct container *container = launch->container;
    if (!launch->options->attached && make_start_fifo(launch, err) < 0)
        return -1;

    int forked = launch_fork(launch, err);
    container->pid = launch->pid;
    if (forked < 0 || cgroup_apply(container->cgroup, launch->pid, err) < 0 ||
        container_record_process(container, err) < 0 || launch_place(launch, err) < 0)
        return -1;

    /* Meanwhile the process builds its root, which takes longer: on a shared core it is first. */
    sched_yield();
    if (record_config(launch, bundle->config, err) < 0 ||
        rootfs_assist(launch->rootfs, launch->pid, err) < 0)
        return -1;
    if (launch_follow(launch, err) < 0 ||
        container_record_status(container, STATUS_CREATED, err) < 0)
        return -1;
    return launch_announce(launch, err);
}

static int restore(struct launch *launch, const struct bundle *bundle, struct error *err)
{
    struct container *container = launch->container;
    if (record_config(launch, bundle->config, err) < 0 || launch_restore(launch, err) < 0 ||
        container_record_status(container, STATUS_RUNNING, err) < 0 ||
        launch_announce(launch, err) < 0)
        return error_context(err, "cannot restore container %s", container->state.id);
    return 0;
}

static int create(struct container *container, const struct bundle *bundle,
                  const struct create_options *options, struct error *err)
{
    AUTO_LAUNCH struct launch launch = launch_new(container, options);
    if (plan(&launch, bundle, err) < 0)
        return -1;
    if (options->ephemeral)
        runtime_remove_abandoned(container->runtime);
    if (entry_claim(&container->entry, options->ephemeral, err) < 0)
        return -1;

    int result = -1;
    if (container_record_plan(container, err) == 0 && notify_make_folder(container, err) == 0)
        result = (options->restore ? restore : make)(&launch, bundle, err);
    container->pidfd = take_fd(&launch.pidfd);
    container->terminal = take_fd(&launch.terminal);
    if (options->attached)
        container->channel = take_fd(&launch.channel);

    struct error leftover = {0};
    if (result < 0 && container_destroy(container, &leftover) < 0)
        log_warning("%s", leftover.message);
    entry_unlock(&container->entry);
    return result;
}

struct container *container_create(struct runtime *runtime, const struct bundle *bundle,
                                   const struct create_options *options, struct error *err)
{
    struct container *container = container_new(runtime, options->id, err);
    if (!container || create(container, bundle, options, err) == 0)
        return container;
    container_close(container);
    return NULL;
}
