#include "cli/containers.h"

int command_start(struct invocation *invocation, struct error *err)
{
    struct container *container = open_named_container(invocation, NULL, err);
    if (!container || container_start(container, err) < 0)
        return -1;
    return container_await_readiness(container, err);
}
