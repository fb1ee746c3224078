/* Saving a running container through CRIU. */
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "format/json_text.h"
#include "linux/in_root.h"
#include "rootfs/rootfs.h"
#include "runtime/container.h"
#include "runtime/criu.h"

/* CRIU knows a mount by its real path. A restore looks it up by the path that the config gives. */
static void leave_out_mounts(struct criu *criu, const struct container *container,
                             const struct oci_filesystem *filesystem, int process)
{
    struct arena *arena = criu->arena;
    AUTO_CLOSE int root = openat(process, "root", O_PATH | O_CLOEXEC);
    host_binds binds = rootfs_list_host_binds(arena, filesystem, container->cgroup);
    VECTOR_FOREACH (bind, &binds) {
        AUTO_CLOSE int point = in_root_open(root, bind->destination, LINKS_FOLLOWED);
        const char *real = link_read(arena, AT_FDCWD, path_of_descriptor(arena, point));
        criu_set_text_pair(criu, CRIU_EXTERNAL_MOUNT, bind->destination, bind->destination);
        if (real && !text_equal(real, bind->destination))
            criu_set_text_pair(criu, CRIU_EXTERNAL_MOUNT, real, bind->destination);
    }
}

static int leave_out_namespaces(struct criu *criu, const struct oci_namespaces *namespaces,
                                int process, struct error *err)
{
    VECTOR_FOREACH (joined, &namespaces->joined) {
        const char *key = criu_namespace_key(joined->type);
        const char *name = joined->type == CLONE_NEWNET ? "net" : "pid";
        struct stat status;
        if (!key)
            continue;
        if (fstatat(process, text_format(criu->arena, "ns/%s", name), &status, 0) < 0)
            return error_errno(err, "examine its %s namespace", name);
        criu_set_text(criu, CRIU_EXTERNAL,
                      text_format(criu->arena, "%s[%ju]:%s", name, (uintmax_t)status.st_ino, key));
    }
    return 0;
}

static int save_streams(struct criu *criu, const struct container *container, struct error *err)
{
    struct json *streams = NULL;
    if (entry_get(&container->entry, "streams", &streams, err) < 0)
        return -1;
    if (!streams)
        return error_set(err, "its standard streams were not recorded; start it anew");
    JSON_FOREACH (stream, streams)
        if (text_after(stream->text ?: "", NULL_STREAM_PREFIX))
            criu_set_text(criu, CRIU_EXTERNAL, stream->text);
    const char *text = json_format(criu->arena, streams, JSON_COMPACT);
    return file_replace(criu->images, STREAMS_FILE, 0600, text, strlen(text), err);
}

// NOLINTNEXTLINE(readability-non-const-parameter): other listeners take the descriptor
static int tell_when_pages_are_served(void *context, const char *event, pid_t pid, int *fd,
                                      struct error *err)
{
    (void)pid;
    (void)fd;
    int *status_fd = context;
    if (*status_fd < 0 || !text_equal(event, "status-ready"))
        return 0;
    AUTO_CLOSE int status = take_fd(status_fd);
    return fd_write_all(status, "", 1) < 0 ? error_errno(err, "write to descriptor %d", status) : 0;
}

static int dump(struct container *container, const struct checkpoint_options *options,
                struct error *err)
{
    struct arena *arena = container->arena;
    struct oci_config config;
    const struct json *document = container_config(container, err);
    AUTO_CRIU struct criu criu = CRIU(arena, options->pre_dump ? CRIU_PRE_DUMP : CRIU_DUMP);
    if (!document || oci_config_read(arena, document, &config, err) < 0 ||
        criu_check(&config, err) < 0 || criu_begin(&criu, options, container->cgroup, err) < 0)
        return -1;
    if (options->parent_folder && faccessat(criu.images, options->parent_folder, X_OK, 0) < 0)
        return error_errno(err, "find %s from %s", options->parent_folder, options->image_folder);

    AUTO_CLOSE int process =
        open(text_format(arena, "/proc/%d", container->pid), O_PATH | O_CLOEXEC);
    if (leave_out_namespaces(&criu, &config.namespaces, process, err) < 0 ||
        save_streams(&criu, container, err) < 0)
        return -1;
    leave_out_mounts(&criu, container, &config.filesystem, process);

    /* In any other hierarchy it is in the caller's cgroup, which is not its own to save. */
    cgroup_folders folders = cgroup_list_folders(container->cgroup);
    VECTOR_FOREACH (folder, &folders)
        criu_set_text(&criu, CRIU_ONLY_CONTROLLER, folder->controllers);
    criu_set_text(&criu, CRIU_FREEZE_CGROUP, cgroup_freezer_folder(container->cgroup));
    criu_set_number(&criu, CRIU_PID, (uint64_t)container->pid);
    criu_set_text(&criu, CRIU_ROOT, container->state.rootfs);
    criu_set_text(&criu, CRIU_PARENT_IMAGES, options->parent_folder);
    criu_set_number(&criu, CRIU_TRACK_MEMORY, options->parent_folder || options->pre_dump);
    if (options->page_server)
        criu_set_text_and_number(&criu, CRIU_PAGE_SERVER, options->page_server, options->page_port);
    criu.notify = tell_when_pages_are_served;
    criu.context = &(int){options->status_fd};
    return criu_run(&criu, -1, err);
}

int container_checkpoint(struct container *container, const struct checkpoint_options *options,
                         struct error *err)
{
    unsigned allowed = STATUS_BIT(STATUS_RUNNING) | STATUS_BIT(STATUS_PAUSED);
    int result = -1;
    if (container_lock(container, err) == 0 &&
        container_require(container, allowed, "checkpoint", err) == 0) {
        result = dump(container, options, err);
        if (result < 0)
            error_prepend(err, "cannot checkpoint container %s", container->state.id);
        else if (!options->leave_running && !options->pre_dump)
            result = container_destroy(container, err);
    }
    entry_unlock(&container->entry);
    return result;
}
