/* Profiles under an engine: as its runtime, or as podman's hook in front of another. */
#pragma once

#include "runtime/runtime.h"

/*
 * container_create, under the profile `chosen`, which may be NULL, and under the one that the
 * config's annotation names. With neither, no account is needed.
 */
MUST_USE struct container *engine_create(struct runtime *runtime, const char *chosen,
                                         const struct bundle *bundle,
                                         const struct create_options *options, struct error *err);

/* Applies the same profiles to `config`, for crun or runc. Returns the text of the new config. */
MUST_USE const char *engine_precreate(struct runtime *runtime, const char *chosen,
                                      const struct json *config, struct error *err);
