#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "confine/setup.h"
#include "format/json_text.h"
#include "format/log.h"
#include "linux/attributes.h"
#include "linux/descriptors.h"
#include "linux/interfaces.h"
#include "oci/version.h"
#include "runtime/launch.h"

/* Returns the pid of the process that the intermediate forked, which is our child as well. */
static pid_t await_intermediate(struct launch *launch, pid_t intermediate, struct error *err)
{
    pid_t pid = -1;
    int type = message_receive(launch->channel, PAYLOAD(&pid), NULL, SETUP_DIED, err);
    TEMP_FAILURE_RETRY(waitpid(intermediate, NULL, 0));
    return type < 0 ? -1 : pid;
}

static pid_t fork_child(struct launch *launch, struct error *err)
{
    AUTO_CLOSE int cgroup = -1;
    int ends[2];
    if (cgroup_prepare(launch->container->cgroup, &cgroup, err) < 0 ||
        channel_open(&ends[0], &ends[1], err) < 0)
        return -1;

    bool joins = launch->namespace_fds.count > 0;
    pid_t child = namespaces_fork(joins ? 0 : launch_clone_flags(launch), cgroup, err);
    launch->channel = ends[child == 0];
    close(ends[child != 0]);
    if (child != 0)
        return child > 0 && joins ? await_intermediate(launch, child, err) : child;
    close_fd(&cgroup);
    if (joins)
        intermediate_main(launch);
    process_main(launch);
}

int launch_fork(struct launch *launch, struct error *err)
{
    pid_t pid = fork_child(launch, err);
    if (pid < 0)
        return -1;
    /* Nobody can have reaped our child, so the number is still its own. */
    launch->pidfd = pidfd_open(pid, 0);
    if (launch->pidfd < 0) {
        error_errno(err, "open process %d", pid);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return -1;
    }
    launch->pid = pid;
    log_debug("container %s: made process %d", launch->container->state.id, pid);

    if (launch_clone_flags(launch) & CLONE_NEWUSER &&
        namespaces_map_ids(&launch->config.namespaces, launch->procfs, pid, err) < 0)
        return -1;
    return launch->rootfs ? setup_tell(launch->channel, SETUP_MAPPED, err) : 0;
}

/* So that the program can open /dev/stdout. Files and terminals stay the caller's. */
void launch_give_pipes_to_user(const struct launch *launch)
{
    uid_t owner = launch->config.process.user.uid;
    if (launch->namespaces & CLONE_NEWUSER)
        owner = id_map_outside(&launch->config.namespaces.uids, owner);
    if (owner == geteuid() || launch->options->keep_pipe_owner || launch->config.process.terminal)
        return;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat status;
        if (fstat(stream, &status) == 0 && S_ISFIFO(status.st_mode) &&
            fchown(stream, owner, (gid_t)-1) < 0)
            return; /* The streams themselves work all the same. */
    }
}

int launch_place(struct launch *launch, struct error *err)
{
    const struct oci_process *process = &launch->config.process;
    bool inherits_score = launch->namespace_fds.count > 0;
    if ((!inherits_score &&
         attributes_set_oom_score(launch->procfs, launch->pid, process, err) < 0) ||
        attributes_make_room(launch->pid, &process->rlimits, err) < 0 ||
        attributes_set_priorities(launch->pid, process, err) < 0)
        return -1;
    launch_give_pipes_to_user(launch);
    return setup_tell(launch->channel, SETUP_PLACED, err);
}

int launch_run_runtime_hooks(const struct launch *launch, struct error *err)
{
    if (container_run_hooks(launch->container, HOOK_PRESTART, NULL, err) < 0)
        return -1;
    return container_run_hooks(launch->container, HOOK_CREATE_RUNTIME, NULL, err);
}

static int move_devices_and_run_hooks(struct launch *launch, int route, struct error *err)
{
    VECTOR_FOREACH (device, &launch->config.namespaces.net_devices)
        if (interfaces_move(device, launch->pid, route, err) < 0)
            return error_context(err, "linux.netDevices.%s", device->host_name);
    if (launch_run_runtime_hooks(launch, err) < 0)
        return -1;
    return setup_tell(launch->channel, SETUP_HOOKED, err);
}

int launch_pass_terminal(struct launch *launch, int *master, struct error *err)
{
    const char *socket = launch->options->console_socket;
    if (!socket)
        launch->terminal = take_fd(master);
    else if (descriptor_deliver(socket, "/dev/ptmx", *master, err) < 0)
        return error_context(err, "send the terminal to the console socket");
    return 0;
}

static int pass_listener(struct launch *launch, int listener, struct error *err)
{
    struct arena *arena = launch->arena;
    const struct container *container = launch->container;
    const struct seccomp_filter *filter =
        &launch->plan.filters.items[launch->plan.filters.count - 1];
    struct json *document = json_object(arena);
    json_add(document, "ociVersion", json_string(arena, OCI_VERSION));
    json_append(json_add(document, "fds", json_array(arena)), json_string(arena, "seccompFd"));
    json_add(document, "pid", json_int(arena, launch->pid));
    if (filter->listener_metadata)
        json_add(document, "metadata", json_string(arena, filter->listener_metadata));
    json_add(document, "state",
             oci_state_to_json(arena, &container->state, container->reached, container->pid));

    if (descriptor_deliver(filter->listener_path, json_format(arena, document, JSON_COMPACT),
                           listener, err) < 0)
        return error_context(err, "linux.seccomp.listenerPath");
    return 0;
}

int launch_follow(struct launch *launch, struct error *err)
{
    for (;;) {
        AUTO_CLOSE int fd = -1;
        pid_t unused = 0;
        int type = message_receive(launch->channel, PAYLOAD(&unused), &fd, SETUP_DIED, err);
        if (type < 0 || type == SETUP_READY)
            return type < 0 ? -1 : 0;
        if ((type == SETUP_MOUNTED && move_devices_and_run_hooks(launch, fd, err) < 0) ||
            (type == SETUP_TERMINAL && launch_pass_terminal(launch, &fd, err) < 0) ||
            (type == SETUP_LISTENER && pass_listener(launch, fd, err) < 0))
            return -1;
    }
}

int launch_announce(struct launch *launch, struct error *err)
{
    const struct create_options *options = launch->options;
    const char *role = launch->rootfs ? "standard" : "setns"; /* as runc says it */
    if (options->pidfd_socket &&
        descriptor_deliver(options->pidfd_socket, role, launch->pidfd, err) < 0)
        return error_context(err, "send the pidfd");
    const char *pid = text_format(launch->arena, "%d", launch->pid);
    if (options->pid_file &&
        file_replace(AT_FDCWD, options->pid_file, 0644, pid, strlen(pid), err) < 0)
        return error_context(err, "write the pid file");
    return 0;
}
