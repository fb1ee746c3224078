#include "cli/create.h"
#include "format/log.h"
#include "linux/signals.h"

static int run_detached(struct container *container, struct error *err)
{
    return container_start(container, err) < 0 ? -1 : container_await_readiness(container, err);
}

int run_container(struct invocation *invocation, struct create_arguments *given,
                  const struct bundle *bundle, struct error *err)
{
    /* From here on a signal is for the program, and must not keep us from clearing up. */
    given->options.attached = !given->detach;
    if (!given->detach)
        signals_hold();
    struct container *container = create_container(invocation, bundle, &given->options, err);
    if (!container)
        return -1;
    if (given->detach && given->options.restore)
        return 0;

    int status =
        given->detach ? run_detached(container, err) : container_run_attached(container, err);
    struct error leftover = {0};
    if ((status < 0 || (!given->detach && !given->keep)) &&
        container_delete(container, true, &leftover) < 0)
        log_warning("%s", leftover.message);
    return status;
}

int command_run_bundle(struct invocation *invocation, struct error *err)
{
    struct create_arguments given = {0};
    const struct flag flags[] = {CREATE_FLAGS(&given), RUN_FLAGS(&given), {0}};
    struct bundle bundle;
    if (create_prepare(invocation, flags, &given, &bundle, err) < 0)
        return -1;
    return run_container(invocation, &given, &bundle, err);
}
