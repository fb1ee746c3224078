/* What a container's root is built from. */
#pragma once

#include "cgroup/cgroup.h"
#include "linux/new_network.h"
#include "oci/bundle.h"
#include "oci/filesystem.h"

struct rootfs_request {
    const struct bundle *bundle;
    const struct oci_filesystem *filesystem;
    const struct cgroup *cgroup;                   /* what a mount of type cgroup shows */
    struct new_network *network;                   /* entered before a mount that belongs to it */
    bool new_user_namespace, new_cgroup_namespace; /* or a joined one: not the launcher's */
    bool exact_mounts;                             /* see struct confinement */
    bool no_pivot;
    bool in_launchers_mounts; /* it has no mount namespace of its own */
    bool nests;               /* see struct create_options */
};
