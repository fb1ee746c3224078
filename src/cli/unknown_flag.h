#pragma once

#include "cli/cli.h"

/* Fails, saying what may have been meant by a flag that the command lacks: "--nmae", or "-x". */
MUST_USE int reject_unknown_flag(const struct invocation *invocation, const char *word,
                                 struct error *err);
