/* A host for the translator that is nothing but a table of files. */
#pragma once

#include "translate/host.h"

/* What it answers to `can_limit`. */
extern bool has_cgroups;

/* One at a time: its answers live in the arena that was given last. */
struct host made_up_host(struct arena *memory, int landlock_abi);
