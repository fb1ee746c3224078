/*
 * Reads containers.conf as podman 5 does, since podman cannot be asked harmlessly. `podman info`
 * leaves out hooks_dir, creates the storage and, rootless, leaves a process running. `podman
 * --help` has both settings, but only in its prose, and rootless it makes folders or fails without
 * a home.
 */
#pragma once

#include "base/text.h"

struct podman_settings {
    const char *runtime; /* without its folder; "" if none is set */
    string_list hook_folders;
    bool appends; /* an item {append = true} of hooks_dir holds for later files too */
};

/* A file that cannot be read or parsed is skipped. */
struct podman_settings podman_settings_read(struct arena *arena, const char *home);
