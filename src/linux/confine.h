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
 * caller, which must be pid 1, becomes the init (linux/init.h) and ends with the program's status.
 * It comes before confine_process and the filters, which could deny what the init needs.
 * `supervisor` is create_options.supervisor, or 0.
 */
MUST_USE int confine_under_init(const struct confinement *confinement, int supervisor,
                                struct error *err);
