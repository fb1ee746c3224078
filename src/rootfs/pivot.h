/* Makes a mount the root and working folder of a process that has its own mount namespace. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Detaches all other mounts, none of which may propagate to the host. */
MUST_USE int pivot_into(int root, struct error *err);

/* For a host that runs from its initramfs. The host's mounts stay, covered by the new root. */
MUST_USE int pivot_by_moving(struct arena *arena, int root, struct error *err);
