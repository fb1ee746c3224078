#include "cli/arguments.h"
#include "cli/help_text.h"

int command_help(struct invocation *invocation, struct error *err)
{
    struct arena *arena = invocation->arena;
    bool markdown = false;
    const struct flag flags[] = {
        {"markdown", 0, NULL, "print Markdown; with no TOPIC, of every command", .on = &markdown},
        {0},
    };
    string_list topics;
    if (arguments_parse(invocation, &(struct syntax){"[TOPIC]", 0, 1, .flags = flags}, &topics,
                        err) < 0)
        return -1;
    const struct command *command =
        topics.count ? command_require(arena, topics.items[0], err) : &program_command;
    if (!command)
        return -1;
    if (!command->summary)
        return command_reject(invocation, err, "there is no help for %s", command->name);
    if (markdown && !topics.count)
        help_print_reference(arena);
    else
        (markdown ? help_print_markdown : help_print)(arena, command);
    return 0;
}
