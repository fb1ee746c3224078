/* `hook`: what podman calls in front of a stock runtime, and what that runtime calls later. */
#include <stdio.h>

#include "base/path.h"
#include "cli/arguments.h"
#include "format/json_text.h"
#include "format/log.h"
#include "policy/engine.h"
#include "protect/watcher.h"

static int confine_config(struct invocation *invocation, struct error *err)
{
    const struct json *config = json_load_input(invocation->arena, "config.json", err);
    const char *confined =
        config ? engine_precreate(&invocation->runtime, invocation->profile, config, err) : NULL;
    if (!confined)
        return -1;
    fputs(confined, stdout);
    return 0;
}

/* podman never shows a hook's standard error, so the reason is also left in the state folder. */
static int precreate(struct invocation *invocation, struct error *err)
{
    if (confine_config(invocation, err) == 0)
        return 0;
    struct error unlogged;
    const char *folder = runtime_state_root(&invocation->runtime, &unlogged);
    if (!folder ||
        log_error_to(path_join(invocation->arena, folder, ".hook.log"), err, &unlogged) < 0)
        error_advise(err, "this could not be logged: %s", unlogged.message);
    return -1;
}

static int poststart(struct arena *arena, const string_list *operands, struct error *err)
{
    const struct json *state = json_load_input(arena, "state", err);
    struct json_reader reader = {.arena = arena, .err = err, .failed = !state};
    json_require(&reader, json_read_object(&reader, state, NULL), "pid");
    pid_t pid = (pid_t)json_read_int(&reader, state, "pid", 1, INT32_MAX, 0);
    protected_paths paths = {0};
    for (size_t i = 1; i < operands->count && !reader.failed; i++) {
        const char *text = operands->items[i];
        const struct json *path = json_parse(arena, "PATH", text, strlen(text), err);
        reader.failed = !path;
        VECTOR_PUSH(arena, &paths, protected_path_read(&reader, path));
    }
    return reader.failed ? -1 : watcher_start_detached(&paths, pid, err);
}

int command_hook(struct invocation *invocation, struct error *err)
{
    string_list operands;
    int verb =
        arguments_parse_verb(invocation, "precreate|poststart JSON...", NULL, &operands, err);
    if (verb < 0)
        return -1;
    return verb == 0 ? precreate(invocation, err) : poststart(invocation->arena, &operands, err);
}
