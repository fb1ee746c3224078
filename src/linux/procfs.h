/* Writing to /proc, such that a fake one, or a mount on top of a file, cannot take the write. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The root of a real procfs, for the caller to close before it enters a container's root. */
MUST_USE int procfs_open(struct error *err);

/* In one write, as the kernel wants. */
MUST_USE int procfs_write(int procfs, const char *path, const char *value, struct error *err);

/* The number after `label`, such as "\nPPid:", in the text of a file of /proc; 0 without one. */
uint64_t proc_number(const char *text, const char *label);
