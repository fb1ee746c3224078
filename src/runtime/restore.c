/* Having CRIU make a container's processes from a checkpoint, in place of a first process. */
#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "format/json_text.h"
#include "runtime/criu.h"
#include "runtime/launch.h"

static int inherit_streams(struct criu *criu, struct error *err)
{
    const struct json *streams = json_load(criu->arena, criu->images, STREAMS_FILE, err);
    if (!streams)
        return error_context(err, "read the checkpoint");
    const struct json *stream = json_first(streams);
    for (int number = STDIN_FILENO; stream && number <= STDERR_FILENO;
         number++, stream = stream->next) {
        const char *key = stream->text ?: "";
        bool is_null = text_after(key, NULL_STREAM_PREFIX);
        AUTO_CLOSE int null = is_null ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
        if ((is_null || text_after(key, PIPE_STREAM_PREFIX)) &&
            criu_inherit(criu, key, is_null ? null : number, err) < 0)
            return -1;
    }
    return 0;
}

static int join_namespaces(struct criu *criu, const struct launch *launch, struct error *err)
{
    VECTOR_FOREACH (opened, &launch->namespace_fds) {
        const char *key = criu_namespace_key(opened->types);
        if (key && criu_inherit(criu, key, opened->fd, err) < 0)
            return -1;
        if (!key)
            criu_set_text_pair(criu, CRIU_JOIN_NAMESPACE, oci_namespace_name(opened->types),
                               text_format(criu->arena, "/proc/%d/fd/%d", getpid(), opened->fd));
    }
    return 0;
}

/* What CRIU starts is then in the container's cgroups, so a forced delete finds all of it. */
static int place_criu(void *context, pid_t pid, struct error *err)
{
    const struct launch *launch = context;
    return cgroup_apply(launch->container->cgroup, pid, err);
}

static host_binds list_binds(const struct launch *launch)
{
    return rootfs_list_host_binds(launch->arena, &launch->config.filesystem,
                                  launch->container->cgroup);
}

static int prepare_criu(void *context, struct error *err)
{
    const struct launch *launch = context;
    if (cgroup_enter(launch->container->cgroup, err) < 0 ||
        namespaces_unshare(CLONE_NEWNS, err) < 0)
        return -1;
    /* CRIU 3.17 does not save this flag, but the processes inherit it. */
    if (launch->config.process.no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set no-new-privs");
    host_binds binds = list_binds(launch);
    return rootfs_prepare_restore(launch->rootfs, &binds, err);
}

/* The processes exist, in their namespaces, but have nothing of their own yet. */
static int adopt(struct launch *launch, pid_t pid, struct error *err)
{
    struct container *container = launch->container;
    launch->pidfd = pidfd_open(pid, 0);
    if (launch->pidfd < 0)
        return error_errno(err, "open process %d", pid);
    container->pid = launch->pid = pid;
    if (container_record_process(container, err) < 0 ||
        (launch->config.namespaces.created & CLONE_NEWNET &&
         network_raise_loopback_of(launch->pidfd, err) < 0))
        return -1;
    return launch_run_runtime_hooks(launch, err);
}

static int follow(void *context, const char *event, pid_t pid, int *fd, struct error *err)
{
    if (text_equal(event, "setup-namespaces"))
        return adopt(context, pid, err);
    return text_equal(event, "orphan-pts-master") ? launch_pass_terminal(context, fd, err) : 0;
}

/*
 * In a user namespace, CRIU opens the images as that namespace's root. They hold the processes'
 * memory, so a private folder is opened only to that root's group, and only meanwhile.
 */
static int run_with_images_in_reach(struct criu *criu, const struct launch *launch, int cgroup,
                                    struct error *err)
{
    const struct oci_namespaces *namespaces = &launch->config.namespaces;
    struct stat before;
    if (!namespaces->gids.count || fstat(criu->images, &before) < 0 || before.st_mode & S_IXOTH)
        return criu_run(criu, cgroup, err);
    int result = fchmod(criu->images, (before.st_mode & S_IRWXU) | S_IXGRP) < 0 ||
                         fchown(criu->images, (uid_t)-1, id_map_outside(&namespaces->gids, 0)) < 0
                     ? error_errno(err, "let the container's root read the checkpoint")
                     : criu_run(criu, cgroup, err);
    if (fchown(criu->images, (uid_t)-1, before.st_gid) == 0)
        fchmod(criu->images, before.st_mode & ALLPERMS);
    return result;
}

int launch_restore(struct launch *launch, struct error *err)
{
    struct arena *arena = launch->arena;
    struct container *container = launch->container;
    const struct checkpoint_options *options = launch->options->restore;
    AUTO_CRIU struct criu criu = CRIU(arena, CRIU_RESTORE);
    AUTO_CLOSE int cgroup = -1;
    if (launch->config.namespaces.net_devices.count)
        return error_set(err, "CRIU would not bring back linux.netDevices");
    if (criu_check(&launch->config, err) < 0 ||
        criu_begin(&criu, options, container->cgroup, err) < 0 || inherit_streams(&criu, err) < 0 ||
        join_namespaces(&criu, launch, err) < 0 ||
        cgroup_prepare(container->cgroup, &cgroup, err) < 0)
        return -1;
    launch_give_pipes_to_user(launch);

    host_binds binds = list_binds(launch);
    for (size_t i = 0; i < binds.count; i++)
        criu_set_text_pair(&criu, CRIU_EXTERNAL_MOUNT, binds.items[i].destination,
                           rootfs_staged_bind(arena, i));
    cgroup_folders folders = cgroup_list_folders(container->cgroup);
    VECTOR_FOREACH (folder, &folders)
        criu_set_text_pair(&criu, CRIU_CGROUP_ROOT, folder->controllers, folder->path);
    criu_set_text(&criu, CRIU_ROOT, RESTORE_STAGED_ROOT);
    criu_set_text(&criu, CRIU_LSM_PROFILE, options->lsm_profile);
    criu_set_text(&criu, CRIU_LSM_MOUNT_CONTEXT, options->lsm_mount_context);
    criu_set_number(&criu, CRIU_EVASIVE_DEVICES, true);
    criu_set_number(&criu, CRIU_RESTORE_AS_SIBLING, true); /* so that it is our child */
    criu.context = launch;
    criu.when_forked = place_criu;
    criu.before_execute = prepare_criu;
    criu.notify = follow;
    return run_with_images_in_reach(&criu, launch, cgroup, err);
}
