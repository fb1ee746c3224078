/*
 * A config that is to be edited and passed on, perhaps to another runtime. Unlike oci/config.h,
 * this checks only the types of what is edited, and refuses nothing for being unsupported here.
 */
#pragma once

#include <sched.h>

#include "oci/hooks.h"
#include "oci/mount.h"

struct oci_base {
    const struct json *root_path;
    bool readonly;
    VECTOR(struct oci_mount) mounts; /* as oci_mount_read_as_written gives them */
    const char *cwd;
    string_list args, env;
    int new_namespaces;       /* CLONE_NEW flags */
    const char *network_path; /* of the namespace that it joins, or NULL */
    struct oci_hooks hooks;
};

MUST_USE int oci_base_read(struct arena *arena, const struct json *document, struct oci_base *base,
                           struct error *err);
