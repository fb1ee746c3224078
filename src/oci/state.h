/* The state document, which `state` prints and hooks are given. */
#pragma once

#include <sys/types.h>

#include "format/json.h"

enum container_status {
    STATUS_CREATING,
    STATUS_CREATED,
    STATUS_RUNNING,
    STATUS_PAUSED,
    STATUS_STOPPED,
};

const char *container_status_name(enum container_status status);

struct oci_state {
    const char *id, *bundle;
    const char *rootfs, *created, *owner; /* as runc adds them */
    const struct json *annotations;       /* or NULL */
};

struct json *oci_state_to_json(struct arena *arena, const struct oci_state *state,
                               enum container_status status, pid_t pid);
