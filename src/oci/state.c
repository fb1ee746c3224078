#include "oci/state.h"

#include "oci/version.h"

const char *container_status_name(enum container_status status)
{
    static const char *const names[] = {
        [STATUS_CREATING] = "creating", [STATUS_CREATED] = "created", [STATUS_RUNNING] = "running",
        [STATUS_PAUSED] = "paused",     [STATUS_STOPPED] = "stopped",
    };
    return names[status];
}

struct json *oci_state_to_json(struct arena *arena, const struct oci_state *state,
                               enum container_status status, pid_t pid)
{
    struct json *document = json_object(arena);
    json_add(document, "ociVersion", json_string(arena, OCI_VERSION));
    json_add(document, "id", json_string(arena, state->id));
    json_add(document, "status", json_string(arena, container_status_name(status)));
    /* By then the number may be another process's. */
    json_add(document, "pid", json_int(arena, status == STATUS_STOPPED ? 0 : pid));
    json_add(document, "bundle", json_string(arena, state->bundle));
    json_add(document, "rootfs", json_string(arena, state->rootfs));
    json_add(document, "created", json_string(arena, state->created));
    json_add(document, "owner", json_string(arena, state->owner));
    if (state->annotations)
        json_add(document, "annotations", json_copy(arena, state->annotations));
    return document;
}
