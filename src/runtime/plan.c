/* What is decided about a process before there is one. */
#include "format/log.h"
#include "linux/capabilities.h"
#include "linux/labels.h"
#include "linux/procfs.h"
#include "oci/seccomp_rules.h"
#include "runtime/launch.h"

struct launch launch_new(struct container *container, const struct create_options *options)
{
    return (struct launch){
        .arena = container->arena,
        .container = container,
        .options = options,
        .procfs = -1,
        .channel = -1,
        .start_fifo = -1,
        .pidfd = -1,
        .terminal = -1,
    };
}

void launch_close(struct launch *launch)
{
    namespace_fds_close(&launch->namespace_fds);
    close_fd(&launch->procfs);
    close_fd(&launch->channel);
    close_fd(&launch->start_fifo);
    close_fd(&launch->pidfd);
    close_fd(&launch->terminal);
}

uint64_t launch_clone_flags(const struct launch *launch)
{
    return launch->rootfs ? launch->config.namespaces.created & (CLONE_NEWUSER | CLONE_NEWPID) : 0;
}

static int check_terminal(const struct launch *launch, struct error *err)
{
    const struct create_options *options = launch->options;
    if (launch->config.process.terminal && !options->attached && !options->console_socket)
        return error_for_reason(REASON_CONSOLE_SOCKET_MISSING, err,
                                "process.terminal is true, but nothing would hold the terminal");
    if (!launch->config.process.terminal && options->console_socket)
        return error_for_reason(REASON_CONSOLE_SOCKET_UNUSED, err, "process.terminal is not true");
    return 0;
}

/* Warns of the capabilities that cannot be granted; the OCI spec wants no failure for them. */
static void warn_of_capabilities(struct arena *arena, const struct oci_process *process,
                                 const struct oci_capabilities *granted)
{
    const struct oci_capabilities *wanted = &process->capabilities;
    uint64_t lost = (wanted->bounding ^ granted->bounding) |
                    (wanted->permitted ^ granted->permitted) |
                    (wanted->inheritable ^ granted->inheritable);
    /* Root has no use for ambient ones, and `runc spec` lists some that the kernel would refuse. */
    if (process->user.uid != 0)
        lost |= wanted->ambient ^ granted->ambient;

    string_list names = {0};
    VECTOR_EXTEND(arena, &names, &process->unknown_capabilities);
    for (int number = 0; lost; number++, lost >>= 1)
        if (lost & 1)
            VECTOR_PUSH(arena, &names, oci_capability_name(arena, number));
    if (names.count > 0)
        log_warning("process.capabilities: cannot grant %s", text_join(arena, &names, ", "));
}

/* Adds a seccomp filter from the annotation, which an image can forge and so may only restrict. */
static int add_annotated_filter(struct launch *launch, const struct json *rules, int cache,
                                struct error *err)
{
    const struct seccomp_filter *filter = confine_add_filter(&launch->plan, rules, cache, err);
    if (!filter)
        return -1;
    /* A listener would name a host socket; errno 0 could fake the loading of the next filter. */
    if (filter->listener_path || filter->fakes_success)
        return error_set(err, "a filter in the annotation " CONFINEMENT_ANNOTATION " cannot %s",
                         filter->listener_path ? "have a listener" : "have an errno of 0");
    return 0;
}

static int add_own_filters(struct launch *launch, int cache, struct error *err)
{
    struct arena *arena = launch->arena;
    struct seccomp_filter filter;
    if (seccomp_filter_compile(arena, launch->config.seccomp, cache, &filter, err) < 0)
        return -1;
    /* Engines' filters may be newer than we are, and crun and runc pass over such a name. */
    if (seccomp_filter_check_names(arena, &filter, err) < 0) {
        if (launch->config.confined)
            return -1;
        log_warning("%s", err->message);
    }
    const struct json *dropped = seccomp_dropped_denials(arena, launch->config.seccomp);
    if (dropped && !confine_add_filter(&launch->plan, dropped, cache, err))
        return error_context(err, "linux.seccomp, among its denials by argument");
    VECTOR_PUSH(arena, &launch->plan.filters, filter);
    return 0;
}

/* The config's own comes last, as it is the one that may deny loading another. */
static int compile_filters(struct launch *launch, struct error *err)
{
    const struct oci_config *config = &launch->config;
    if (!config->seccomp && config->confinement.filters.count == 0)
        return 0;
    AUTO_CLOSE int cache = store_open_cache(launch->container->runtime);
    VECTOR_FOREACH (rules, &config->confinement.filters)
        if (add_annotated_filter(launch, *rules, cache, err) < 0)
            return -1;
    return config->seccomp ? add_own_filters(launch, cache, err) : 0;
}

static unsigned confine_options(const struct launch *launch, bool first, int joined)
{
    const struct create_options *options = launch->options;
    /*
     * An ordinary user can neither write the id maps of a non-dumpable child nor, for a hook or a
     * network helper, open its namespaces. Alone in its container, that child hides at `start`.
     */
    bool hidden = geteuid() == 0 || !first || joined & CLONE_NEWPID;
    return IN_OUR_CONTAINER | (hidden ? HIDDEN : 0) |
           (first && launch->config.confinement.init ? WITH_INIT : 0) |
           (options->init_may_ptrace ? INIT_MAY_PTRACE : 0) | (options->nests ? MAY_MOUNT : 0) |
           (options->ephemeral ? DIES_WITH_PARENT : 0) |
           (options->activated ? SOCKET_ACTIVATED : 0) |
           (launch->container->no_new_keyring ? KEEPS_KEYRING : 0);
}

int launch_plan(struct launch *launch, bool first, struct error *err)
{
    struct oci_process *process = &launch->config.process;
    int joined = namespace_fds_types(&launch->namespace_fds);
    launch->namespaces = joined | (first ? launch->config.namespaces.created : 0);
    launch->plan = (struct confine_plan){
        .arena = launch->arena,
        .config = &launch->config,
        .options = confine_options(launch, first, joined),
        .preserve_fds = launch->options->preserve_fds,
        .init_channel = launch->options->init_channel,
    };
    if (process->user.umask < 0 && !launch->options->keep_umask)
        process->user.umask = 0022;
    if (check_terminal(launch, err) < 0 || labels_check(&launch->config, err) < 0 ||
        compile_filters(launch, err) < 0)
        return -1;

    uint64_t available =
        launch->namespaces & CLONE_NEWUSER ? capabilities_known() : capabilities_available();
    launch->plan.capabilities = capabilities_grantable(&process->capabilities, available);
    warn_of_capabilities(launch->arena, process, &launch->plan.capabilities);

    launch->procfs = procfs_open(err);
    return launch->procfs < 0 ? -1 : 0;
}
