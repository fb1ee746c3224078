/* Where pasta is, as the network helper and `check` both see it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The path of a pasta that only root could have changed, if it can run here; or NULL. */
MUST_USE const char *pasta_program_find(struct arena *arena, struct error *err);
