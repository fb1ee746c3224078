#include <seccomp.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "oci/version.h"

int command_version(struct invocation *invocation, struct error *err)
{
    if (arguments_parse_flags(invocation, NULL, err) < 0)
        return -1;

    const struct scmp_version *seccomp = seccomp_version();
    printf(PACKAGE_NAME " version " PACKAGE_VERSION "\nspec: " OCI_VERSION
                        "\nlibseccomp: %u.%u.%u\n",
           seccomp->major, seccomp->minor, seccomp->micro);
    return 0;
}
