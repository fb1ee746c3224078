#include "cli/cli.h"

int command_checkpoint(struct invocation *invocation, struct error *err)
{
    return error_set(err, "%s is not supported; use crun or runc for containers that need it",
                     invocation->argv[0]);
}
