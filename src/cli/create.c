#include "cli/create.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "learn/container.h"
#include "linux/attributes.h"
#include "linux/sealed_exe.h"
#include "network/pod_parent.h"
#include "oci/process.h"

/* The one place where a bundle on disk becomes what the runtime is given. */
static int load_bundle(struct invocation *invocation, const struct create_arguments *given,
                       struct bundle *bundle, struct error *err)
{
    struct arena *arena = invocation->arena;
    const char *named = given->bundle && *given->bundle ? given->bundle : ".";
    char folder[PATH_MAX];
    if (named[0] != '/' && !realpath(named, folder))
        return error_errno(err, "find the bundle %s", named);

    *bundle = (struct bundle){.folder = path_join(arena, "/", named[0] == '/' ? named : folder)};
    const char *config =
        given->config ? given->config : path_join(arena, bundle->folder, "config.json");
    bundle->config = json_load(arena, AT_FDCWD, config, err);
    if (!bundle->config && err->code == ENOENT)
        return error_advise(err, "name the bundle with --bundle, or make one with `" PACKAGE_NAME
                                 " spec`; to confine a command, write `run -p PROFILE -- COMMAND`");
    return bundle->config ? 0 : -1;
}

static bool variable_is_number(const char *name, uint64_t *number)
{
    const char *text = getenv(name);
    return text && text_to_uint(text, INT_MAX, number);
}

/* sd_listen_fds(3): sockets that were opened for us go to the container's first process. */
static int pass_on_activation(struct arena *arena, struct json *config,
                              struct create_options *options, struct error *err)
{
    uint64_t count = 0;
    uint64_t addressee = 0;
    if (!variable_is_number("LISTEN_FDS", &count) ||
        !variable_is_number("LISTEN_PID", &addressee) || addressee != (uint64_t)getpid())
        return 0;
    struct json *process = json_get(config, "process");
    const char *names = getenv("LISTEN_FDNAMES");
    options->activated = true;
    oci_process_add_env(arena, process, text_format(arena, "LISTEN_FDS=%u", (unsigned)count));
    if (names)
        oci_process_add_env(arena, process, text_format(arena, "LISTEN_FDNAMES=%s", names));
    return add_preserved_fds(getenv("LISTEN_FDS"), options, err) < 0
               ? error_context(err, "LISTEN_FDS")
               : 0;
}

int create_prepare(struct invocation *invocation, const struct flag *flags,
                   struct create_arguments *given, struct bundle *bundle, struct error *err)
{
    struct create_options *options = &given->options;
    string_list operands;
    if (arguments_parse(invocation, &(struct syntax){"NEW-ID", 1, 1, .flags = flags}, &operands,
                        err) < 0 ||
        add_preserved_fds(given->preserve_fds, options, err) < 0 ||
        sealed_exe_ensure(invocation->whole_argv, err) < 0)
        return -1;
    attributes_reset_affinity();
    const char *notify_socket = getenv("NOTIFY_SOCKET");
    options->notify_socket = notify_socket && *notify_socket ? notify_socket : NULL;
    options->id = operands.items[0];
    if (load_bundle(invocation, given, bundle, err) < 0)
        return -1;
    return pass_on_activation(invocation->arena, bundle->config, options, err);
}

static int start_pod_parent(struct runtime *runtime, const struct pod_member *pod, pid_t pid,
                            struct error *err)
{
    const char *folder = NULL;
    if (pod->is_pause && !pod->is_under_cri && engine_pod_folder(runtime, pid, &folder, err) < 0)
        return -1;
    return folder ? pod_parent_start(runtime->arena, folder, pid, err) : 0;
}

struct container *create_container(struct invocation *invocation, const struct bundle *bundle,
                                   const struct create_options *options, struct error *err)
{
    struct runtime *runtime = &invocation->runtime;
    struct engine_plan plan;
    struct container_watch watch = {invocation->explain, .target.name = invocation->learn};
    if (engine_plan(runtime, invocation->profile, bundle, options->id, &plan, err) < 0 ||
        container_watch_prepare(&watch, runtime, &plan, bundle, options->id, err) < 0)
        return NULL;
    struct container *container = engine_create(runtime, &plan, bundle, options, err);
    if (!container) {
        container_watch_explain_failure(&watch, err);
        return NULL;
    }
    if (container_watch_start(&watch, container_pid(container), err) < 0 ||
        start_pod_parent(runtime, &plan.pod, container_pid(container), err) < 0)
        return container_abandon(container, err);
    /* On the container's standard error, since Kubernetes shows no runtime's log. */
    if (plan.pod.is_in_pod)
        VECTOR_FOREACH (note, &plan.translated.notes)
            fprintf(stderr, PACKAGE_NAME ": note: %s\n", text_printable(invocation->arena, *note));
    return container;
}

int command_create(struct invocation *invocation, struct error *err)
{
    struct create_arguments given = {0};
    const struct flag flags[] = {CREATE_FLAGS(&given), {0}};
    struct bundle bundle;
    if (create_prepare(invocation, flags, &given, &bundle, err) < 0)
        return -1;
    return create_container(invocation, &bundle, &given.options, err) ? 0 : -1;
}
