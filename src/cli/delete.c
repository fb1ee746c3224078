#include "cli/containers.h"

int command_delete(struct invocation *invocation, struct error *err)
{
    bool force = false;
    const struct flag flags[] = {
        {"force", 'f', NULL, "kill it first; succeed if it is gone already", .on = &force},
        {0},
    };
    struct container *container = open_named_container(invocation, flags, err);
    if (!container)
        return force && err->code == ENOENT ? 0 : -1;
    return container_delete(container, force, err);
}
