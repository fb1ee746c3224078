/* `convert`: a profile as a config.json, or as a whole bundle, for any OCI runtime. */
#include <fcntl.h>
#include <stdio.h>

#include "base/path.h"
#include "cli/grant_flags.h"
#include "format/json_text.h"
#include "format/log.h"
#include "policy/export.h"

/* Takes the profile off the front of the operands, and leaves what followed `--`. */
static int take_profile(string_list *operands, size_t before_dashes, struct arena *arena,
                        string_list *profiles, struct error *err)
{
    if (before_dashes == 0)
        return 0;
    if (before_dashes > 1)
        return error_of_kind(err, ERROR_USAGE,
                             "unexpected argument \"%s\"; a command goes after `--`",
                             operands->items[1]);
    VECTOR_PUSH(arena, profiles, operands->items[0]);
    *operands = (string_list){operands->items + 1, operands->count - 1, operands->count - 1};
    return 0;
}

static const char *absolute(const struct policy_context *context, const char *path)
{
    return path_absolute(context->runtime->arena, context->machine->host.directory ?: "/", path);
}

static int load_base(const struct policy_context *context, const char *file,
                     struct translate_request *request, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    request->base = json_load(arena, AT_FDCWD, file, err);
    request->base_folder = path_parent(arena, absolute(context, file));
    return request->base ? 0 : -1;
}

static int print_config(struct arena *arena, const struct translate_request *request,
                        const struct translated *plan, struct error *err)
{
    const char *config = export_config(arena, plan, err);
    if (!config)
        return -1;
    if (request->base && plan->files.count)
        log_note("this config names files in " BUNDLE_FILES "/, which only `-o DIR` writes");
    fputs(config, stdout);
    return 0;
}

int command_convert(struct invocation *invocation, struct error *err)
{
    struct arena *arena = invocation->arena;
    const char *output = NULL;
    const char *base = NULL;
    string_list profiles = {0}, more = {0};
    const struct flag own[] = {
        {"profile", 'p', "PROFILE", "add this profile to it", .values = &more},
        {"output", 'o', "DIR", "write a bundle there, and print nothing", .value = &output},
        {"base", 0, "FILE", "confine the container of this config.json", .value = &base},
        {0},
    };
    struct grant_flags flags = grant_flags_new(arena, own);
    size_t before_dashes = 0;
    const struct syntax syntax = {"PROFILE [-- COMMAND...]", 1, SIZE_MAX, .flags = flags.table,
                                  .before_dashes = &before_dashes};
    struct translate_request request = {.target = TARGET_STOCK};
    if (invocation->profile)
        VECTOR_PUSH(arena, &profiles, invocation->profile);
    struct policy_context context;
    if (arguments_parse(invocation, &syntax, &request.command, err) < 0 ||
        take_profile(&request.command, before_dashes, arena, &profiles, err) < 0 ||
        policy_begin(&context, &invocation->runtime, ACCOUNT_FOR_USER, err) < 0)
        return -1;

    VECTOR_EXTEND(arena, &profiles, &more);
    request.policy = grant_flags_load(&flags, &context, &profiles, err);
    if (!request.policy || (base && load_base(&context, base, &request, err) < 0))
        return -1;
    if (output) /* or the job could rewrite its own config */
        VECTOR_PUSH(arena, &request.unwritable, absolute(&context, output));
    struct translated plan;
    if ((output ? policy_translate_to_run : policy_translate)(&context, request, &plan, err) < 0 ||
        policy_check_network(arena, &plan, err) < 0)
        return -1;

    VECTOR_FOREACH (note, &plan.notes)
        log_note("%s", *note);
    return output ? export_bundle(arena, output, &plan, err)
                  : print_config(arena, &request, &plan, err);
}
