/* Shows the CA in a container whose mounts are made, and whose root is not yet its root. */
#pragma once

#include "network/settings.h"

/* `member` is a pidfd of a process in its namespaces. The work is done in a child. */
MUST_USE int trust_show(const struct settings *settings, const char *ca_pem, int member,
                        struct error *err);
