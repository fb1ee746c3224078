/* The helper's lookups. Each may wait for a name server, so each has a thread. */
#pragma once

#include "network/requests.h"
#include "network/sandbox.h"

/* Takes `pipe`, and closes it after the answer; or at once, if too many are under way. */
void lookup_start(const struct sandbox *sandbox, const char *resolver_file,
                  const struct question *question, int pipe);

/* The addresses that the host has for a name. Returns as getaddrinfo does. */
int lookup_on_host(struct arena *arena, const char *name, subnet_list *addresses);
