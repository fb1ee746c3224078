/* The config that `spec` writes: a shell in ./rootfs, to be edited from there. */
#pragma once

#include "base/error.h"
#include "format/json.h"

/* Parses JSON that is written in the source, with ' for ". */
MUST_USE struct json *oci_parse_literal(struct arena *arena, const char *literal,
                                        struct error *err);

/* A rootless one maps the caller to root in a user namespace, and shares the host's network. */
MUST_USE struct json *oci_example_config(struct arena *arena, bool rootless, struct error *err);
