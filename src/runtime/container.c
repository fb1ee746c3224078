/* What is recorded of a container, and the status that follows from it. */
#include "runtime/container.h"

#include <inttypes.h>
#include <limits.h>

#include "linux/descriptors.h"
#include "linux/mount_tree.h"
#include "linux/pid.h"

struct container *container_new(struct runtime *runtime, const char *id, struct error *err)
{
    struct container *container = ARENA_NEW(runtime->arena, struct container);
    *container = (struct container){
        .runtime = runtime,
        .arena = runtime->arena,
        .state = {.id = id, .bundle = "", .rootfs = "", .created = "", .owner = ""},
        .pidfd = -1,
        .channel = -1,
        .terminal = -1,
        .notifications = -1,
    };
    return entry_name(runtime, id, &container->entry, err) < 0 ? NULL : container;
}

void container_close(struct container *container)
{
    entry_close(&container->entry);
    close_fd(&container->pidfd);
    close_fd(&container->channel);
    close_fd(&container->terminal);
    close_fd(&container->notifications);
}

int container_record_plan(struct container *container, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct json *plan = oci_state_to_json(&arena, &container->state, STATUS_CREATING, 0);
    json_add(plan, "cgroup", cgroup_to_json(&arena, container->cgroup));
    json_add(plan, "noNewKeyring", json_bool(&arena, container->no_new_keyring));
    if (container->mount_below_root)
        json_add(plan, "mountBelowRoot", json_uint(&arena, container->mount_below_root));
    if (container->hooks)
        json_add(plan, "hooks", json_copy(&arena, container->hooks));
    if (container->notify_socket)
        json_add(plan, "notifySocket", json_string(&arena, container->notify_socket));
    return entry_put(&container->entry, "plan", plan, err);
}

static void load_plan(struct json_reader *reader, const struct json *plan,
                      struct container *container)
{
    container->state.bundle = json_need_string(reader, plan, "bundle");
    container->state.rootfs = json_need_string(reader, plan, "rootfs");
    container->state.created = json_need_string(reader, plan, "created");
    container->state.owner = json_need_string(reader, plan, "owner");
    container->state.annotations = json_read_object(reader, plan, "annotations");
    container->hooks = json_read_object(reader, plan, "hooks");
    container->notify_socket = json_read_string(reader, plan, "notifySocket");
    container->no_new_keyring = json_read_bool(reader, plan, "noNewKeyring");
    container->mount_below_root = json_read_uint(reader, plan, "mountBelowRoot", UINT64_MAX, 0);
    if (json_require(reader, plan, "cgroup") && !reader->failed) {
        container->cgroup = cgroup_from_json(reader->arena, json_get(plan, "cgroup"), reader->err);
        reader->failed = !container->cgroup;
    }
}

int container_record_process(struct container *container, struct error *err)
{
    struct arena *arena = container->arena;
    const char *start_stamp = pid_start_stamp(arena, container->pid, err);
    if (!start_stamp)
        return -1;
    struct json *process = json_object(arena);
    json_add(process, "pid", json_int(arena, container->pid));
    json_add(process, "birthmark", json_string(arena, start_stamp));
    return entry_put(&container->entry, "process", process, err);
}

static void load_process(struct json_reader *reader, const struct json *process,
                         struct container *container)
{
    json_require(reader, process, "pid");
    container->pid = (pid_t)json_read_int(reader, process, "pid", 1, INT_MAX, 0);
    const char *start_stamp = json_need_string(reader, process, "birthmark");
    if (process && !reader->failed)
        reader->failed = pid_find(container->pid, start_stamp, &container->pidfd, reader->err) < 0;
}

static const char *name_stream(struct arena *arena, int stream)
{
    struct file_identity file;
    if (identify(stream, &file) < 0)
        return "";
    if (S_ISFIFO(file.mode))
        return text_format(arena, PIPE_STREAM_PREFIX "%" PRIu64 "]", file.inode);
    if (!is_null_device(&(struct stat){.st_mode = file.mode, .st_rdev = file.node_number}))
        return "";
    return text_format(arena, NULL_STREAM_PREFIX "%" PRIx64 ":%" PRIx64 "]", file.mount_id,
                       file.inode);
}

int container_record_streams(struct container *container, struct error *err)
{
    struct arena *arena = container->arena;
    struct json *streams = json_array(arena);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        json_append(streams, json_string(arena, name_stream(arena, stream)));
    return entry_put(&container->entry, "streams", streams, err);
}

int container_record_status(struct container *container, enum container_status status,
                            struct error *err)
{
    container->reached = status;
    return entry_put(&container->entry, "status",
                     json_string(container->arena, container_status_name(status)), err);
}

int container_load(struct container *container, struct error *err)
{
    static const struct named_value statuses[] = {
        {"created", STATUS_CREATED}, {"running", STATUS_RUNNING}, {0}};
    struct entry *entry = &container->entry;
    struct json *plan = NULL;
    struct json *process = NULL;
    struct json *status = NULL;
    if (entry_read(entry, err) < 0 ||
        (!container->cgroup && entry_get(entry, "plan", &plan, err) < 0) ||
        entry_get(entry, "process", &process, err) < 0 ||
        entry_get(entry, "status", &status, err) < 0)
        return -1;

    struct json_reader reader = {container->arena, err, false};
    if (plan)
        load_plan(&reader, plan, container);
    if (container->cgroup) {
        if (!container->pid)
            load_process(&reader, process, container);
        container->reached = (enum container_status)json_read_named(&reader, status, NULL, statuses,
                                                                    STATUS_CREATING);
    }
    return reader.failed ? error_context(err, "read %s", entry->path) : 0;
}

struct container *container_open(struct runtime *runtime, const char *id, struct error *err)
{
    struct container *container = container_new(runtime, id, err);
    if (!container)
        return NULL;
    if (entry_open(&container->entry, err) == 0 && container_load(container, err) == 0)
        return container;
    container_close(container);
    return NULL;
}

int container_lock(struct container *container, struct error *err)
{
    if (entry_lock(&container->entry, err) < 0)
        return -1;
    return container->ours ? 0 : container_load(container, err);
}

struct json *container_config(const struct container *container, struct error *err)
{
    struct json *config = NULL;
    if (entry_get(&container->entry, "config", &config, err) == 0 && !config)
        error_set(err, "container %s was not fully created", container->state.id);
    return config;
}

int container_caller_data(const struct container *container, struct json **data, struct error *err)
{
    return entry_get(&container->entry, "memo", data, err);
}

bool container_has_ended(const struct container *container, int milliseconds)
{
    return pidfd_has_ended(container->pidfd, milliseconds);
}

enum container_status container_status(const struct container *container)
{
    if (!container->pid)
        return entry_is_locked_by_another(&container->entry) ? STATUS_CREATING : STATUS_STOPPED;
    if (container_has_ended(container, 0))
        return STATUS_STOPPED;
    if (container->reached != STATUS_CREATING && cgroup_is_frozen(container->cgroup))
        return STATUS_PAUSED;
    return container->reached;
}

int container_require(const struct container *container, unsigned allowed, const char *verb,
                      struct error *err)
{
    enum container_status status = container_status(container);
    if (STATUS_BIT(status) & allowed)
        return 0;
    /* Engines know a container that has finished by these words. */
    return error_set(err, "cannot %s container %s: it is %s%s", verb, container->state.id,
                     container_status_name(status),
                     status == STATUS_STOPPED ? " (container not running: no such process)" : "");
}

struct json *container_state(const struct container *container)
{
    return oci_state_to_json(container->arena, &container->state, container_status(container),
                             container->pid);
}

pid_t container_pid(const struct container *container)
{
    return container->pid;
}

struct cgroup *container_cgroup(const struct container *container)
{
    return container->cgroup;
}

bool container_is_ephemeral(const struct container *container)
{
    return entry_is_ephemeral(&container->entry);
}
