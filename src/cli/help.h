#pragma once

#include "cli/commands.h"

/* What --help shows. */
void help_print(struct arena *arena, const struct command *command);
