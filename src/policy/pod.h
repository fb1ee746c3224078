/* What an engine's config says of the pod that a container is in, as far as that can be trusted. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "format/json.h"

struct pod_member {
    bool is_in_pod;
    bool is_pause;       /* it only holds the pod's namespaces */
    bool is_under_cri;   /* so no annotation comes from an image */
    pid_t network_owner; /* the process whose network it joins, or 0 */
    const char *profile; /* that an annotation names for this container alone, or NULL */
};

MUST_USE int pod_member_read(struct arena *arena, const struct json *config, const char *id,
                             struct pod_member *member, struct error *err);
