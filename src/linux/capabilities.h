/* The capabilities of the calling process. A set has a bit for each. */
#pragma once

#include "oci/process.h"

/* Those that this process could hand on: it holds them, and its bounding set allows them. */
uint64_t capabilities_available(void);
/* Those that the kernel has, all of which a process holds in a user namespace that it enters. */
uint64_t capabilities_known(void);

/* What the kernel will let a process with `available` have of `wanted`. */
struct oci_capabilities capabilities_grantable(const struct oci_capabilities *wanted,
                                               uint64_t available);

MUST_USE int capabilities_limit_bounding(uint64_t bounding, struct error *err);

/* Sets all but the bounding set. `borrowed` stay effective and permitted until the next call. */
MUST_USE int capabilities_set(const struct oci_capabilities *sets, uint64_t borrowed,
                              struct error *err);

/* Makes the permitted ones effective again, as leaving uid 0 empties the effective set. */
MUST_USE int capabilities_make_effective(struct error *err);
