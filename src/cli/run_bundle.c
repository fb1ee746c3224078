#include "cli/create.h"
#include "format/log.h"
#include "linux/signals.h"
#include "policy/engine.h"

static int run_detached(struct container *container, struct error *err)
{
    return container_start(container, err) < 0 ? -1 : container_await_readiness(container, err);
}

int command_run_bundle(struct invocation *invocation, struct error *err)
{
    struct create_arguments given = {0};
    bool detach = false;
    bool keep = false;
    const struct flag flags[] = {
        CREATE_FLAGS(&given),
        {"detach", 'd', NULL, "return once the program runs", .on = &detach},
        {"keep", 0, NULL, "do not delete the container when it ends", .on = &keep},
        {0},
    };
    struct bundle bundle;
    if (create_prepare(invocation, flags, &given, &bundle, err) < 0)
        return -1;

    /* From here on a signal is for the program, and must not keep us from clearing up. */
    given.options.attached = !detach;
    if (!detach)
        signals_hold();
    struct container *container =
        engine_create(&invocation->runtime, invocation->profile, &bundle, &given.options, err);
    if (!container)
        return -1;

    int status = detach ? run_detached(container, err) : container_run_attached(container, err);
    struct error leftover = {0};
    if ((status < 0 || (!detach && !keep)) && container_delete(container, true, &leftover) < 0)
        log_warning("%s", leftover.message);
    return status;
}
