/* The value of determinism.time_start. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Reads seconds since 1970, or a date as TOML writes it. One without an offset is in UTC. */
MUST_USE int instant_parse(const char *text, int64_t *nanoseconds, struct error *err);
