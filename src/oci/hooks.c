#include "oci/hooks.h"

#include <limits.h>

const char *const hook_stage_names[HOOK_STAGE_COUNT] = {
    [HOOK_PRESTART] = "prestart",
    [HOOK_CREATE_RUNTIME] = "createRuntime",
    [HOOK_CREATE_CONTAINER] = "createContainer",
    [HOOK_START_CONTAINER] = "startContainer",
    [HOOK_POSTSTART] = "poststart",
    [HOOK_POSTSTOP] = "poststop",
};

static struct oci_hook read_hook(struct json_reader *reader, const struct json *item)
{
    const struct json *object = json_read_object(reader, item, NULL);
    struct oci_hook hook = {.path = json_need_path(reader, item, "path")};
    hook.args = json_read_strings(reader, object, "args");
    if (hook.args.count == 0)
        VECTOR_PUSH(reader->arena, &hook.args, hook.path);
    hook.env = json_read_strings(reader, object, "env");
    hook.timeout = (int)json_read_int(reader, object, "timeout", 1, INT_MAX, 0);
    return hook;
}

void oci_hooks_read(struct json_reader *reader, const struct json *object, struct oci_hooks *hooks)
{
    *hooks = (struct oci_hooks){0};
    for (size_t stage = 0; stage < HOOK_STAGE_COUNT; stage++)
        JSON_FOREACH (item, json_read_array(reader, object, hook_stage_names[stage]))
            VECTOR_PUSH(reader->arena, &hooks->stages[stage], read_hook(reader, item));
}
