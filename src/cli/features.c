#include "oci/features.h"
#include "cli/containers.h"

int command_features(struct invocation *invocation, struct error *err)
{
    if (arguments_parse_flags(invocation, NULL, err) < 0)
        return -1;
    print_json(oci_features(invocation->arena), JSON_INDENTED);
    return 0;
}
