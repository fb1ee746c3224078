#include "cli/containers.h"

int command_state(struct invocation *invocation, struct error *err)
{
    const struct container *container = open_named_container(invocation, NULL, err);
    if (!container)
        return -1;
    print_json(container_state(container), JSON_INDENTED);
    return 0;
}
