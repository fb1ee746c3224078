/* The kernel opens a program's interpreter itself, so no system call tells of it. */
#pragma once

#include "base/text.h"

/* What the `#!` line or the ELF header of the file at `path` names, or NULL. */
const char *interpreter_of(struct arena *arena, const char *path);
