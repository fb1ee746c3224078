/* From inside a container's root: what the program is, and where it starts. */
#pragma once

#include "oci/process.h"

/*
 * Opens a file that the container controls: without blocking, and through no link of /proc that
 * leads to the host. Returns -1 with errno set.
 */
MUST_USE int container_file_open(const char *path, int flags);

/* Makes the folder `path`, and those above it, as far as they are missing and can be made. */
void program_make_folder(const char *path);

/* Changes the working directory, and fails if that leads out of the root. */
MUST_USE int program_enter_folder(const char *path, struct error *err);

/* The home of `uid` in /etc/passwd, or "/". */
const char *program_home(struct arena *arena, uid_t uid);

/*
 * The file that the process's first argument names, if we may execute it. Engines tell a missing
 * program from one that cannot be executed by the words of this error.
 */
MUST_USE const char *program_find(struct arena *arena, const struct oci_process *process,
                                  struct error *err);

/* Returns only on failure. */
MUST_USE int program_execute(const char *path, const string_list *args, const string_list *env,
                             struct error *err);
