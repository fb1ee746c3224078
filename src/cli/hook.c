/* `hook precreate`: what podman calls in front of a stock runtime. */
#include <stdio.h>

#include "base/file.h"
#include "base/json_text.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/arguments.h"
#include "job/engine.h"

static int filter_config(struct invocation *invocation, struct error *err)
{
    struct buffer text;
    if (fd_read_all(invocation->arena, STDIN_FILENO, "the config", JSON_SIZE_LIMIT, &text, err) < 0)
        return -1;
    const struct json *config =
        json_parse(invocation->arena, "config.json", text.data, text.length, err);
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
    if (filter_config(invocation, err) == 0)
        return 0;
    struct error unlogged;
    const char *folder = runtime_state_root(&invocation->runtime, &unlogged);
    if (!folder ||
        log_error_to(path_join(invocation->arena, folder, ".hook.log"), err, &unlogged) < 0)
        error_advise(err, "this could not be logged: %s", unlogged.message);
    return -1;
}

int command_hook(struct invocation *invocation, struct error *err)
{
    string_list operands;
    if (arguments_parse_verb(invocation, "precreate", NULL, &operands, err) < 0)
        return -1;
    return precreate(invocation, err);
}
