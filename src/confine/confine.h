/* Gives effect to a confinement, alike in our own runtime and in sandlock-init. */
#pragma once

#include "oci/confinement.h"

/*
 * Applies the file rules, `no_huge_pages`, `no_randomize_memory` and `cpus` to the calling process,
 * which is inside the container's root and has no-new-privs or CAP_SYS_ADMIN. `filters` go through
 * linux/seccomp.h.
 */
MUST_USE int confine_process(struct arena *arena, const struct confinement *confinement,
                             struct error *err);
