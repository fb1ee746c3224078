#include "cli/containers.h"

int command_pause(struct invocation *invocation, struct error *err)
{
    struct container *container = open_named_container(invocation, NULL, err);
    return container ? container_set_paused(container, true, err) : -1;
}

int command_resume(struct invocation *invocation, struct error *err)
{
    struct container *container = open_named_container(invocation, NULL, err);
    return container ? container_set_paused(container, false, err) : -1;
}
