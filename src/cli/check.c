/* `check`: whether profiles can be run here, or with none, what this machine can enforce. */
#include <stdio.h>

#include "cli/grant_flags.h"
#include "job/machine_check.h"
#include "policy/engine.h"

static int check_profile(const struct policy_context *context, const char *argument,
                         bool for_container, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct translate_request request = {
        .target = TARGET_OWN, .policy = policy_load_one(context, argument, PROFILE_CHOSEN, err)};
    VECTOR_PUSH(arena, &request.command, "/bin/true"); /* a profile need not name one */
    struct translated plan;
    if (!request.policy ||
        (for_container ? engine_check(context, request.policy, &plan, err)
                       : policy_translate(context, request, &plan, err)) < 0 ||
        policy_check_network(arena, &plan, err) < 0)
        return -1;

    VECTOR_FOREACH (remark, &plan.remarks)
        printf("%s\n", text_printable(arena, *remark));
    printf("%s: ok\n", text_printable(arena, request.policy->file ?: argument));
    return 0;
}

/* A failed lookup is reported, and the rest is checked for an account with no home. */
static int check_machine(struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct policy_context context;
    struct error unverified = {0};
    if (policy_begin(&context, &invocation->runtime, ACCOUNT_FOR_USER, &unverified) == 0) {
        print_account(arena, &context.account);
    } else {
        printf("account: %s\n", text_printable(arena, unverified.message));
        context.account = (struct account){"nobody", "/nonexistent", "", .uid = getuid()};
        machine_set_account(context.machine, &context.account);
    }

    struct machine_report report = machine_check(&context);
    VECTOR_FOREACH (line, &report.lines)
        printf("%-3s %-14s %s\n", line->works ? "yes" : "no", line->subject,
               text_printable(arena, line->text));
    return *unverified.message ? EXIT_ACCOUNT : !report.runs_jobs;
}

int command_check(struct invocation *invocation, struct error *err)
{
    bool for_container = false;
    const struct flag flags[] = {
        {"container", 0, NULL, "read each as an engine would, with the paths of an image",
         .on = &for_container},
        {0},
    };
    const struct syntax syntax = {"[PROFILE...]", .most = SIZE_MAX, .flags = flags};
    string_list profiles;
    struct policy_context context;
    if (arguments_parse(invocation, &syntax, &profiles, err) < 0)
        return -1;
    if (!profiles.count && for_container)
        return command_reject(invocation, err, "--container: expected a profile");
    if (!profiles.count)
        return check_machine(invocation);
    if (policy_begin(&context, &invocation->runtime, ACCOUNT_FOR_USER, err) < 0)
        return -1;

    print_account(invocation->arena, &context.account);
    VECTOR_FOREACH (profile, &profiles)
        if (check_profile(&context, *profile, for_container, err) < 0)
            return -1;
    return 0;
}
