/* The `hooks` object of a config. */
#pragma once

#include "format/json_reader.h"

enum hook_stage {
    HOOK_PRESTART,
    HOOK_CREATE_RUNTIME,
    HOOK_CREATE_CONTAINER,
    HOOK_START_CONTAINER,
    HOOK_POSTSTART,
    HOOK_POSTSTOP,
    HOOK_STAGE_COUNT,
};

extern const char *const hook_stage_names[HOOK_STAGE_COUNT];

struct oci_hook {
    const char *path;
    string_list args; /* never empty */
    string_list env;
    int timeout; /* in seconds; 0 for none */
};

struct oci_hooks {
    VECTOR(struct oci_hook) stages[HOOK_STAGE_COUNT];
};

void oci_hooks_read(struct json_reader *reader, const struct json *object, struct oci_hooks *hooks);
