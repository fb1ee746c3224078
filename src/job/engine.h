/* Profiles under an engine: as its runtime, or as podman's hook in front of another. */
#pragma once

#include "job/anchors.h"
#include "runtime/runtime.h"

/*
 * Confines `bundle` by the profile `chosen`, which may be NULL, and by the one that its annotation
 * names. With neither it does nothing, and needs no account. Pass `locks` on to engine_hand_over.
 */
MUST_USE int engine_confine(struct runtime *runtime, const char *chosen, struct bundle *bundle,
                            anchor_locks *locks, struct error *err);

/*
 * Leaves the locks with a small process that ends with the container, and then removes the
 * placeholders. With no container, releases them now.
 */
MUST_USE int engine_hand_over(struct runtime *runtime, const struct container *container,
                              anchor_locks *locks, struct error *err);

/* The same for a stock runtime. Returns the text of the new config. */
MUST_USE const char *engine_precreate(struct runtime *runtime, const char *chosen,
                                      const struct json *config, struct error *err);
