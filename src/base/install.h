/* Where this program and the files installed with it are. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/*
 * A process that runs from a sealed copy of the program (see linux/sealed_exe.h) has no path in
 * /proc/self/exe, and says here where it came from.
 */
void install_set_program(const char *path);

/* Absolute paths, or NULL. */
MUST_USE const char *install_program(struct arena *arena, struct error *err);
MUST_USE const char *install_helper(struct arena *arena, const char *name, struct error *err);
MUST_USE const char *install_data(struct arena *arena, const char *name, struct error *err);
