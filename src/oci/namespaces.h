/* A config's namespaces, and the settings that belong to one of them. */
#pragma once

#include <sched.h>
#include <time.h>

#include "base/id_map.h"
#include "format/json_reader.h"

/* Each type's name in a config, with its CLONE_NEW flag. */
extern const struct named_value oci_namespace_types[];

struct oci_joined_namespace {
    int type;
    const char *path;
};

struct oci_time_offset {
    clockid_t clock;
    struct timespec offset;
};

struct oci_sysctl {
    const char *name;
    const char *path; /* below /proc */
    const char *value;
};

struct oci_net_device {
    const char *host_name;
    const char *name; /* may end in %d */
};

struct oci_namespaces {
    int created; /* CLONE_NEW flags */
    VECTOR(struct oci_joined_namespace) joined;
    int needed; /* those that the settings below would change, so must not be the host's */

    id_extents uids, gids;
    VECTOR(struct oci_time_offset) time_offsets;
    const char *hostname, *domainname;
    VECTOR(struct oci_sysctl) sysctls;
    VECTOR(struct oci_net_device) net_devices;
};

/* A config without a new mount namespace is refused. */
void oci_namespaces_read(struct json_reader *reader, const struct json *config,
                         struct oci_namespaces *namespaces);

/* uidMappings or gidMappings, of `linux` or of a mount. */
id_extents oci_id_mappings_read(struct json_reader *reader, const struct json *object,
                                const char *key);
const char *oci_namespace_name(int type);
