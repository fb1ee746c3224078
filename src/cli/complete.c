/*
 * `__complete WORD...`, for the scripts in completions/. The words are those after the program's
 * name, up to the cursor. The first line of the answer says what the shell adds by itself: nothing
 * ("words"), "files", "folders", or "command N" for a command line that starts at word N. Each
 * other line is a candidate, with a tab and a description. Of `--flag=VALUE`, they are for VALUE.
 */
#include <ctype.h>
#include <signal.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "policy/policy.h"
#include "workspace/workspace.h"

struct completion {
    struct arena *arena;
    struct runtime *runtime;
    const char *typed; /* the start of the word */
    const char *rest;  /* for the first line */
    string_list lines;
};

/* The state of one syntax after the words before the cursor. */
struct position {
    const struct syntax *syntax;
    string_list operands;
    int first_operand, after_dashes; /* indices of words, or 0 */
    const struct flag *awaits_value;
};

static void offer(struct completion *completion, const char *word, const char *description)
{
    if (text_after(word, completion->typed) &&
        text_equal(word, text_printable(completion->arena, word)))
        VECTOR_PUSH(completion->arena, &completion->lines,
                    text_format(completion->arena, "%s\t%s", word, description));
}

static void offer_all(struct completion *completion, const string_list *words,
                      const char *description)
{
    VECTOR_FOREACH (word, words)
        offer(completion, *word, description);
}

/* A source that fails offers nothing: the command itself will say why. */

static void offer_containers(struct completion *completion)
{
    string_list ids;
    struct error unused;
    if (runtime_list(completion->runtime, &ids, &unused) == 0)
        offer_all(completion, &ids, "container");
}

static void offer_profiles(struct completion *completion)
{
    struct account account;
    string_list names;
    struct error unused;
    if (account_verify(completion->arena, ACCOUNT_FOR_USER, &account, &unused) < 0)
        return;
    const struct profile_owner owner = policy_owner(&account);
    if (profile_list_names(completion->arena, &owner, &names, &unused) == 0)
        offer_all(completion, &names, "profile");
}

static void offer_workspaces(struct completion *completion)
{
    struct account account;
    string_list ids;
    struct error unused;
    if (account_verify(completion->arena, ACCOUNT_FOR_USER, &account, &unused) == 0 &&
        workspace_ids(completion->arena, account.home, &ids, &unused) == 0)
        offer_all(completion, &ids, "workspace");
}

static void offer_signals(struct completion *completion)
{
    for (int signal = 1; signal < SIGRTMIN; signal++)
        if (sigabbrev_np(signal))
            offer(completion, sigabbrev_np(signal), sigdescr_np(signal));
}

static void offer_commands(struct completion *completion)
{
    for (const struct command *command = commands; command->name; command++)
        if (command->summary)
            offer(completion, command->name, command->summary);
}

/* By the name that --help gives to a flag's value or to an operand. */
static const struct {
    const char *name;
    void (*offer)(struct completion *completion);
    const char *rest;
} kinds[] = {
    {"ID", .offer = offer_containers},  {"WORKSPACE", .offer = offer_workspaces},
    {"NAME", .offer = offer_profiles},  {"PROFILE", .offer = offer_profiles, .rest = "files"},
    {"SIGNAL", .offer = offer_signals}, {"TOPIC", .offer = offer_commands},
    {"DIR", .rest = "folders"},         {"FILE", .rest = "files"},
    {"PATH", .rest = "files"},
};

/* `kind` is a name in `kinds`, or words to be taken literally, as in "table|json". */
static void offer_kind(struct completion *completion, const char *kind)
{
    string_list choices = text_split(completion->arena, kind, '|');
    VECTOR_FOREACH (choice, &choices)
        if (islower((unsigned char)**choice))
            offer(completion, *choice, "");
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        if (!text_equal(kinds[i].name, kind))
            continue;
        if (kinds[i].offer)
            kinds[i].offer(completion);
        /* Beside the folder `build`, a shell would add a slash to the profile `build`. */
        if (kinds[i].rest && !completion->lines.count)
            completion->rest = kinds[i].rest;
    }
}

static const struct flag *flag_by_name(const struct syntax *syntax, const char *name, size_t length)
{
    for (const struct flag *flag = syntax->flags; flag && flag->name; flag++)
        if (strlen(flag->name) == length && memcmp(flag->name, name, length) == 0)
            return flag;
    return NULL;
}

/* Notes a flag whose value is the next word. False if this syntax has no such flag. */
static bool read_flag(struct position *position, const char *word)
{
    const struct flag *flag = NULL;
    const char *rest = word + 1;
    if (*rest == '-') {
        size_t length = strcspn(word + 2, "=");
        flag = flag_by_name(position->syntax, word + 2, length);
        rest = word + 2 + length;
    } else {
        do
            flag = flag_by_letter(position->syntax, *rest++);
        while (flag && !flag_needs_value(flag) && *rest);
    }
    position->awaits_value = flag && flag_needs_value(flag) && !*rest ? flag : NULL;
    return flag != NULL;
}

static bool takes_flags(const struct position *position)
{
    return !position->after_dashes && !(position->syntax->flags_first && position->operands.count);
}

/* Reads words `from` to before `to`. False if they do not fit the syntax. */
static bool read_words(struct arena *arena, struct position *position, char **words, int from,
                       int to)
{
    for (int i = from; i < to; i++) {
        if (position->awaits_value) {
            position->awaits_value = NULL;
        } else if (!position->after_dashes && text_equal(words[i], "--")) {
            position->after_dashes = i + 1;
        } else if (takes_flags(position) && words[i][0] == '-' && words[i][1]) {
            if (!read_flag(position, words[i]))
                return false;
        } else {
            position->first_operand = position->first_operand ?: i;
            VECTOR_PUSH(arena, &position->operands, words[i]);
        }
    }
    return true;
}

/* False if the word is no flag, nor a flag's value. */
static bool complete_flag(struct completion *completion, const struct position *position)
{
    const char *word = completion->typed;
    if (position->awaits_value) {
        offer_kind(completion, position->awaits_value->value_name);
        return true;
    }
    if (word[0] != '-' || !takes_flags(position))
        return false;

    const char *equals = text_after(word, "--") ? strchr(word, '=') : NULL;
    if (equals) {
        const struct flag *flag =
            flag_by_name(position->syntax, word + 2, (size_t)(equals - word) - 2);
        completion->typed = equals + 1;
        offer_kind(completion, flag && flag->value_name ? flag->value_name : "");
        completion->typed = word;
        return true;
    }
    offer(completion, "--help", "describe this command");
    for (const struct flag *flag = position->syntax->flags; flag && flag->name; flag++)
        offer(completion, text_format(completion->arena, "--%s", flag->name), flag->help);
    return true;
}

/* Where the operand COMMAND of a form starts among the words; 0 if the cursor is before it. */
static int command_start_index(const struct position *position, const operand_list *form,
                               int cursor)
{
    for (size_t i = 0; i < form->count; i++) {
        if (!text_equal(form->items[i].name, "COMMAND"))
            continue;
        int start = (position->first_operand ?: cursor) + (int)i;
        if (!position->syntax->flags_first || position->after_dashes == start + 1)
            return position->after_dashes;
        return start <= cursor ? start : 0;
    }
    return 0;
}

static void complete_operand(struct completion *completion, const struct position *position,
                             const operand_list *form, int cursor)
{
    size_t count = position->operands.count;
    if (!form->count || (count && islower((unsigned char)form->items[0].name[0]) &&
                         !text_equal(form->items[0].name, position->operands.items[0])))
        return;
    int start = command_start_index(position, form, cursor);
    const struct operand *last = &form->items[form->count - 1];
    if (start)
        completion->rest = text_format(completion->arena, "command %d", start);
    else if (count < form->count || last->repeats)
        offer_kind(completion, count < form->count ? form->items[count].name : last->name);
}

static void complete_arguments(struct completion *completion, const struct command *command,
                               char **words, int from, int cursor)
{
    syntax_list syntaxes = command_syntaxes(completion->arena, command);
    VECTOR_FOREACH (syntax, &syntaxes) {
        struct position position = {.syntax = syntax};
        if (!read_words(completion->arena, &position, words, from, cursor) ||
            complete_flag(completion, &position))
            continue;
        string_list forms = text_split(completion->arena, syntax->operands, '|');
        VECTOR_FOREACH (text, &forms) {
            operand_list form = operands_of_form(completion->arena, *text);
            complete_operand(completion, &position, &form, cursor);
        }
    }
}

/* --root is the only global flag that changes what there is to offer. */
static const char *root_among(char **words, int end)
{
    const char *root = NULL;
    for (int i = 1; i < end; i++)
        root = text_equal(words[i - 1], "--root") ? words[i]
                                                  : text_after(words[i], "--root=") ?: root;
    return root;
}

static void complete_line(struct completion *completion, char **words, int cursor)
{
    syntax_list global = command_syntaxes(completion->arena, &program_command);
    struct position position = {.syntax = global.items};
    if (!read_words(completion->arena, &position, words, 1, cursor))
        return;
    if (!position.operands.count) {
        if (!complete_flag(completion, &position))
            offer_commands(completion);
        return;
    }
    const struct command *command = command_find(position.operands.items[0]);
    completion->runtime->state_root = root_among(words, position.first_operand);
    if (command && command->summary)
        complete_arguments(completion, command, words, position.first_operand + 1, cursor);
}

int command_complete(struct invocation *invocation, struct error *err)
{
    int cursor = invocation->argc - 1;
    if (cursor < 1)
        return error_of_kind(err, ERROR_USAGE, "expected the words to complete");
    struct completion completion = {invocation->arena, &invocation->runtime,
                                    .typed = invocation->argv[cursor], .rest = "words"};
    complete_line(&completion, invocation->argv, cursor);
    string_list_sort(&completion.lines);
    puts(completion.rest);
    VECTOR_FOREACH (line, &completion.lines)
        puts(*line);
    return 0;
}
