#include "oci/features.h"
#include "cli/containers.h"

int command_features(struct invocation *invocation, struct error *err)
{
    string_list operands;
    if (arguments_parse(invocation, &(struct syntax){.operands = ""}, &operands, err) < 0)
        return -1;
    print_json(oci_features(invocation->arena), JSON_INDENTED);
    return 0;
}
