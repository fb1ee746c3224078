/* The hook by which a translated config runs sandlock-network. */
#pragma once

#include "translate/translate.h"

/* `hook` is an entry of a config's list of hooks, or NULL. */
bool is_network_hook(const struct json *hook);

/* Whether the plan's names resolve, and pasta is there if it is needed. Sets up no network. */
MUST_USE int network_check(struct arena *arena, const struct translated *plan, struct error *err);
