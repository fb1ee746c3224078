/* `checkpoint` and `restore`, with runc's flags. */
#include <fcntl.h>
#include <limits.h>

#include "cli/create.h"
#include "policy/engine.h"

#define CGROUP_MODES "soft|full|strict|ignore"

struct checkpoint_arguments {
    struct checkpoint_options options;
    const char *cgroups, *empty_namespace, *page_server, *status_fd;
};

#define SHARED_FLAGS(given)                                                                     \
    {"image-path", 0, "DIR", "the checkpoint's folder; by default ./checkpoint",                \
     .value = &(given)->options.image_folder},                                                  \
        {"work-path", 0, "DIR", "put CRIU's log here, and not in that folder",                  \
         .value = &(given)->options.work_folder},                                               \
        {"tcp-established", 0, NULL, "allow open TCP connections",                              \
         .on = &(given)->options.tcp_established},                                              \
        {"ext-unix-sk", 0, NULL, "allow Unix sockets that lead outside",                        \
         .on = &(given)->options.unix_sockets},                                                 \
        {"shell-job", 0, NULL, "allow a terminal and session from outside",                     \
         .on = &(given)->options.shell_job},                                                    \
        {"file-locks", 0, NULL, "allow locks on files", .on = &(given)->options.file_locks},    \
        {"lazy-pages", 0, NULL, "move memory only as it is used",                               \
         .on = &(given)->options.lazy_pages},                                                   \
        {"auto-dedup", 0, NULL, "drop pages from images that no longer need them",              \
         .on = &(given)->options.auto_dedup},                                                   \
        {"manage-cgroups-mode", 0, CGROUP_MODES, "as CRIU's --manage-cgroups; soft by default", \
         .value = &(given)->cgroups},                                                           \
    {                                                                                           \
        "empty-ns", 0, "network", "taken for runc's callers; it always holds",                  \
            .value = &(given)->empty_namespace                                                  \
    }

static int read_shared(struct checkpoint_arguments *given, struct error *err)
{
    static const enum checkpoint_cgroups modes[] = {
        CHECKPOINT_CGROUPS_SOFT, CHECKPOINT_CGROUPS_FULL, CHECKPOINT_CGROUPS_STRICT,
        CHECKPOINT_CGROUPS_IGNORE};
    int mode = argument_choose("manage-cgroups-mode", given->cgroups, CGROUP_MODES, err);
    if (mode < 0 || argument_choose("empty-ns", given->empty_namespace, "network", err) < 0)
        return -1;
    given->options.cgroups = modes[mode];
    given->options.image_folder = given->options.image_folder ?: "checkpoint";
    return 0;
}

static int read_page_server(struct arena *arena, struct checkpoint_arguments *given,
                            struct error *err)
{
    const char *text = given->page_server, *colon = text ? strrchr(text, ':') : NULL;
    if (!text)
        return 0;
    if (!colon || colon == text)
        return argument_reject_value("page-server", "ADDRESS:PORT", text, err);
    bool has_brackets = text[0] == '[' && colon[-1] == ']';
    given->options.page_server =
        text_copy(arena, text + has_brackets, (size_t)(colon - text - 2L * has_brackets));
    return argument_to_uint("page-server", colon + 1, 1, UINT16_MAX, &given->options.page_port,
                            err);
}

static int read_status_fd(struct checkpoint_arguments *given, struct error *err)
{
    unsigned fd = 0;
    if (argument_to_uint("status-fd", given->status_fd, 0, INT_MAX, &fd, err) < 0)
        return -1;
    given->options.status_fd = given->status_fd ? (int)fd : -1;
    /* All of our own are close-on-exec. */
    if (given->status_fd &&
        (fcntl((int)fd, F_GETFD) != 0 || (fcntl((int)fd, F_GETFL) & O_ACCMODE) == O_RDONLY))
        return argument_reject_value("status-fd", "a descriptor that is open for writing",
                                     given->status_fd, err);
    return 0;
}

int command_checkpoint(struct invocation *invocation, struct error *err)
{
    struct checkpoint_arguments given = {0};
    struct checkpoint_options *options = &given.options;
    const struct flag flags[] = {
        SHARED_FLAGS(&given),
        {"leave-running", 0, NULL, "do not end the container", .on = &options->leave_running},
        {"pre-dump", 0, NULL, "save only its memory, and let it run on", .on = &options->pre_dump},
        {"parent-path", 0, "DIR", "save only what differs from this, relative to the checkpoint",
         .value = &options->parent_folder},
        {"tcp-skip-in-flight", 0, NULL, "drop connections that are not yet accepted",
         .on = &options->tcp_skip_in_flight},
        {"link-remap", 0, NULL, "link open files that were removed back in",
         .on = &options->link_remap},
        {"page-server", 0, "ADDRESS:PORT", "send memory to this server",
         .value = &given.page_server},
        {"status-fd", 0, "N", "write a NUL here once lazy pages are served",
         .value = &given.status_fd},
        {0},
    };
    struct container *container = open_named_container(invocation, flags, err);
    if (!container || read_shared(&given, err) < 0 ||
        read_page_server(invocation->arena, &given, err) < 0 || read_status_fd(&given, err) < 0)
        return -1;
    if (options->parent_folder && options->parent_folder[0] == '/')
        return argument_reject_value("parent-path", "a path relative to --image-path",
                                     options->parent_folder, err);
    return engine_checkpoint(container, options, err);
}

int command_restore(struct invocation *invocation, struct error *err)
{
    struct checkpoint_arguments checkpoint = {0};
    struct create_arguments given = {.options.restore = &checkpoint.options};
    const struct flag flags[] = {
        SHARED_FLAGS(&checkpoint),
        CREATE_FLAGS(&given),
        RUN_FLAGS(&given),
        {"tcp-close", 0, NULL, "restore TCP connections as closed",
         .on = &checkpoint.options.tcp_close},
        {"lsm-profile", 0, "TYPE:LABEL", "give its processes this label",
         .value = &checkpoint.options.lsm_profile},
        {"lsm-mount-context", 0, "LABEL", "give its mounts this label",
         .value = &checkpoint.options.lsm_mount_context},
        {0},
    };
    for (int i = 1; i < invocation->argc; i++) /* containerd writes this one with a single dash */
        if (text_equal(invocation->argv[i], "-no-subreaper"))
            invocation->argv[i] = text_duplicate(invocation->arena, "--no-subreaper");
    struct bundle bundle;
    if (create_prepare(invocation, flags, &given, &bundle, err) < 0 ||
        read_shared(&checkpoint, err) < 0)
        return -1;
    if (invocation->learn || invocation->explain)
        return command_reject(invocation, err,
                              "--learn and --explain must watch a container from its start");
    if (given.preserve_fds)
        return command_reject(invocation, err, "--preserve-fds: a restored container has its own");
    return run_container(invocation, &given, &bundle, err);
}
