/* `learn`: writes the profile that a run needs, or adds to one. */
#include "cli/arguments.h"
#include "learn/target.h"

enum {
    USUAL_COLLAPSE = 4,
};

static int learn(struct invocation *invocation, const struct learn_options *options,
                 struct learn_target *target, struct error *err)
{
    struct policy_context context;
    if (policy_begin(&context, &invocation->runtime, ACCOUNT_FOR_USER, err) < 0 ||
        learn_target_prepare(&context, target, err) < 0)
        return -1;
    struct observation *seen = NULL;
    int status = learn_watch(&context, options, &seen, err);
    return status < 0 || learn_target_save(&context, target, seen, status, err) < 0 ? -1 : status;
}

int command_learn(struct invocation *invocation, struct error *err)
{
    struct learn_options options = {0};
    const char *output = NULL, *merge = NULL, *collapse = NULL, *timeout = NULL;
    bool collapses = false, force = false;
    string_list parents = {0};
    const struct flag flags[] = {
        {"extends", 'p', "PROFILE", "start from this profile, and write only what it lacks",
         .values = &parents},
        {"output", 'o', "FILE", "write the profile here, not to standard output", .value = &output},
        {"force", 'f', NULL, "let -o replace a file that exists", .on = &force},
        {"merge", 0, "FILE", "add what this profile lacks", .value = &merge},
        {"collapse", 0, "[=N]", "grant a folder once N of its entries were used; 4 by default",
         .on = &collapses, .value = &collapse},
        {"collapse-prefix", 0, "DIR", "grant this folder for whatever is read in it",
         .values = &options.prefixes},
        {"timeout", 't', "SECONDS", "end the command after this time, and exit 124",
         .value = &timeout},
        {0},
    };
    const struct syntax syntax = {"-- COMMAND...", 1, SIZE_MAX, flags, .flags_first = true};
    if (arguments_parse(invocation, &syntax, &options.command, err) < 0)
        return -1;
    uint64_t stray = 0;
    if (collapses && !collapse && text_to_uint(options.command.items[0], INT32_MAX, &stray))
        return error_of_kind(err, ERROR_USAGE, "write --collapse=%s, with the equals sign",
                             options.command.items[0]);
    options.collapse = collapses ? USUAL_COLLAPSE : 0;
    if (argument_to_uint("collapse", collapse, 2, INT32_MAX, &options.collapse, err) < 0 ||
        argument_to_uint("timeout", timeout, 1, INT32_MAX, &options.timeout, err) < 0)
        return -1;
    if (output && merge)
        return error_of_kind(err, ERROR_USAGE,
                             "-o writes a new profile and --merge adds to one; "
                             "give only one of them");
    if (merge && parents.count)
        return error_of_kind(
            err, ERROR_USAGE,
            "--extends is for a new profile; write `extends` in the one of --merge");
    if (force && !output)
        return error_of_kind(err, ERROR_USAGE,
                             "--force is for the file of -o; give both or neither");
    if (invocation->profile)
        return error_of_kind(err, ERROR_USAGE,
                             "`learn` confines nothing, so it takes no "
                             "--profile; to add to one, use --merge");

    struct learn_target target = {
        .name = merge ?: output, .merges = merge != NULL, .force = force, .parents = parents};
    if (output && text_equal(output, "-"))
        target.name = NULL;
    options.output_to_stderr = !target.name;
    return learn(invocation, &options, &target, err);
}
