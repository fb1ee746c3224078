#include "cli/unknown_flag.h"

#include <fnmatch.h>

#include "base/spelling.h"
#include "cli/commands.h"

#define USE_A_SHELL "write `-- sh -c COMMAND`"
#define NOTHING_TO_DEGRADE "leave it out: namespaces do the work of what an older Landlock lacks"

/* Flags of sandlock's `run` and `learn`. The nearest of ours would mean something else. */
static const struct {
    const char *command, *flag; /* patterns */
    const char *advice;
} sandlock_flags[] = {
    {"learn", "--http-*", "learn the rest, and then find the HTTP rules with `run --net-audit`"},
    {"run", "--allow-degraded", NOTHING_TO_DEGRADE},
    {"run", "--disable", NOTHING_TO_DEGRADE},
    {"run", "--exec-shell", USE_A_SHELL},
    {"run", "-e", USE_A_SHELL},
    {"run", "--image", "run the image with podman, or unpack it and use --chroot"},
    {"run", "--status-fd", "use --report FILE"},
    {"learn", "--env", "set the variable before `learn`, and add it to the profile's program.env"},
    {"learn", "--force-sensitive-collapse", "add that folder to the profile"},
};

static const char *advice_for_sandlock_flag(const struct command *command, const char *word)
{
    for (size_t i = 0; command->name && i < ARRAY_LENGTH(sandlock_flags); i++)
        if (fnmatch(sandlock_flags[i].command, command->name, 0) == 0 &&
            fnmatch(sandlock_flags[i].flag, word, 0) == 0)
            return sandlock_flags[i].advice;
    return NULL;
}

static string_list flag_names(struct arena *arena, const struct command *command)
{
    string_list names = {0};
    VECTOR_PUSH(arena, &names, "help");
    syntax_list syntaxes = command_syntaxes(arena, command);
    VECTOR_FOREACH (syntax, &syntaxes)
        for (const struct flag *flag = syntax->flags; flag && flag->name; flag++)
            VECTOR_PUSH(arena, &names, flag->name);
    string_list_sort(&names);
    return names;
}

/* Those that have `part` as their start, as getopt's abbreviations do, or as a later word. */
static string_list flags_with(struct arena *arena, const string_list *names, const char *part)
{
    string_list found = {0};
    VECTOR_FOREACH (name, names)
        if (*part && (text_after(*name, part) || strstr(*name, text_format(arena, "-%s", part))))
            VECTOR_PUSH(arena, &found, *name);
    return found;
}

static int reject_long_flag(const struct invocation *invocation, const char *word,
                            struct error *err)
{
    struct arena *arena = invocation->arena;
    const char *name = word + 2;
    string_list own = flag_names(arena, invocation->command);
    string_list global = flag_names(arena, &program_command);
    if (string_list_has(&own, name))
        return command_reject(invocation, err, "%s belongs to this command's other form", word);
    if (string_list_has(&global, name))
        return error_of_kind(err, ERROR_USAGE, "%s is a global flag; put it before `%s`", word,
                             invocation->command->name);

    string_list meant = flags_with(arena, &own, name);
    const char *guess = meant.count ? text_join(arena, &meant, " or --") : NULL;
    guess = guess ?: spelling_nearest(&own, name);
    if (!guess)
        return command_reject(invocation, err, "unknown flag %s", word);
    return error_of_kind(err, ERROR_USAGE, "unknown flag %s; did you mean --%s?", word, guess);
}

int reject_unknown_flag(const struct invocation *invocation, const char *word, struct error *err)
{
    const char *bare = text_copy(invocation->arena, word, strcspn(word, "="));
    const char *advice = advice_for_sandlock_flag(invocation->command, bare);
    if (advice)
        return error_of_kind(err, ERROR_USAGE, "%s is not supported; %s", bare, advice);
    if (text_after(bare, "--"))
        return reject_long_flag(invocation, bare, err);
    /* Go's programs take a long flag after one dash. */
    string_list own = flag_names(invocation->arena, invocation->command);
    if (string_list_has(&own, bare + 1))
        return error_of_kind(err, ERROR_USAGE, "unknown flag %s; did you mean -%s?", bare, bare);
    return command_reject(invocation, err, "unknown flag %s", bare);
}
