/* Gives effect to a confinement, alike in our own runtime and in sandlock-init. */
#pragma once

#include "oci/confinement.h"

/*
 * Applies the file rules, `no_huge_pages` and `cpus` to the calling process, which is inside the
 * container's root and has no-new-privs or CAP_SYS_ADMIN. `filters` go through linux/seccomp.h.
 */
MUST_USE int confine_process(struct arena *arena, const struct confinement *confinement,
                             struct error *err);

/*
 * Where `init` is set, forks. Returns in the child, which goes on to execute the program. The
 * caller closes every descriptor but 0 to 2, becomes the init, and ends with the program's status.
 */
MUST_USE int confine_under_init(const struct confinement *confinement, struct error *err);
