/* The table of commands and their flags, laid out for a terminal or as Markdown. */
#pragma once

#include "cli/commands.h"

void help_print(struct arena *arena, const struct command *command);
void help_print_markdown(struct arena *arena, const struct command *command);
/* The Markdown of every command. */
void help_print_reference(struct arena *arena);
