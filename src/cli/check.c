/* `check`: whether profiles can be run here, without running anything. */
#include <stdio.h>

#include "cli/grant_flags.h"

static int check_profile(const struct policy_context *context, const char *argument,
                         struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct translate_request request = {
        .target = TARGET_OWN, .policy = policy_load(context, argument, POLICY_CHOSEN, err)};
    VECTOR_PUSH(arena, &request.command, "true"); /* a profile need not name one */
    struct translated plan;
    if (!request.policy || policy_translate(context, request, &plan, err) < 0)
        return -1;

    VECTOR_FOREACH (dead, &plan.dead_grants)
        printf("%s\n", text_printable(arena, *dead));
    printf("%s: ok\n", text_printable(arena, request.policy->file ?: argument));
    return 0;
}

int command_check(struct invocation *invocation, struct error *err)
{
    const struct syntax syntax = {"PROFILE...", 1, SIZE_MAX, NULL, false, NULL};
    string_list profiles;
    struct policy_context context;
    if (arguments_parse(invocation, &syntax, &profiles, err) < 0 ||
        policy_begin(&context, &invocation->runtime, ACCOUNT_FOR_USER, err) < 0)
        return -1;

    print_account(invocation->arena, &context.account);
    VECTOR_FOREACH (profile, &profiles)
        if (check_profile(&context, *profile, err) < 0)
            return -1;
    return 0;
}
