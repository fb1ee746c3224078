#include "cli/arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/spelling.h"
#include "cli/help_text.h"
#include "cli/unknown_flag.h"

/* What getopt_long returns for an operand, and for row N of the table by its long name. */
enum {
    OPERAND = 1,
    FIRST_ROW = 256,
};

/* The table lives on its command's stack, as do its targets. Refused flags are left out. */
static struct syntax copy_syntax(struct arena *arena, struct syntax syntax)
{
    VECTOR(struct flag) copy = {0};
    for (const struct flag *flag = syntax.flags; flag && flag->name; flag++)
        if (flag->on || flag->value || flag->values)
            VECTOR_PUSH(
                arena, &copy,
                (struct flag){flag->name, flag->letter, flag->value_name, .help = flag->help});
    syntax.flags = copy.items;
    syntax.before_dashes = NULL;
    return syntax;
}

struct getopt_tables {
    struct buffer letters;
    VECTOR(struct option) names;
};

static struct getopt_tables make_tables(struct arena *arena, const struct syntax *syntax)
{
    struct getopt_tables tables = {0};
    /* A leading "+" or "-" keeps getopt from reordering argv, which may be executed again. */
    buffer_add_text(arena, &tables.letters, syntax->flags_first ? "+:h" : "-:h");
    VECTOR_PUSH(arena, &tables.names, (struct option){"help", optional_argument, NULL, 'h'});
    for (const struct flag *flag = syntax->flags; flag && flag->name; flag++) {
        int row = FIRST_ROW + (int)(flag - syntax->flags);
        /* Go's flag package, which runc's callers write for, also takes --flag=false. */
        int takes = flag->on ? optional_argument : required_argument;
        VECTOR_PUSH(arena, &tables.names, (struct option){flag->name, takes, NULL, row});
        if (flag->letter)
            buffer_add(arena, &tables.letters, (char[]){flag->letter, ':'}, flag->on ? 1 : 2);
    }
    return tables;
}

const struct flag *flag_by_letter(const struct syntax *syntax, int letter)
{
    for (const struct flag *flag = syntax->flags; flag && flag->name; flag++)
        if (flag->letter == letter)
            return flag;
    return NULL;
}

static int store(struct arena *arena, const struct flag *flag, const char *text, struct error *err)
{
    if (flag->values) {
        VECTOR_PUSH(arena, flag->values, text);
    } else if (flag->value) {
        *flag->value = text;
        if (flag->on)
            *flag->on = true;
    } else if (!flag->on) {
        return error_set(err, "--%s is %s", flag->name, flag->help);
    } else {
        int choice = argument_choose(flag->name, text, "true|false", err);
        if (choice < 0)
            return -1;
        *flag->on = choice == 0;
    }
    return 0;
}

/* What the flag sets to one value: itself, or a name as in NAME=VALUE. NULL if it only adds. */
static const char *setting_of(struct arena *arena, const struct flag *flag, const char *text)
{
    if (!flag->values)
        return text_format(arena, "--%s", flag->name);
    const char *separator = strpbrk(flag->value_name, "=:");
    if (!separator)
        return NULL;
    return text_format(arena, "--%s %.*s", flag->name, (int)(strchrnul(text, *separator) - text),
                       text);
}

/* A second value would replace the first, which may be the stricter of the two. */
static int check_repeat(struct arena *arena, struct map *settings, const struct flag *flag,
                        const char *text, struct error *err)
{
    const char *setting = setting_of(arena, flag, text);
    if (!setting)
        return 0;
    const char *earlier = map_get(settings, setting);
    if (earlier && !text_equal(earlier, text))
        return error_of_kind(err, ERROR_USAGE,
                             "%s is given twice, with different values; give only one", setting);
    map_put(arena, settings, setting, text_duplicate(arena, text));
    return 0;
}

/* Acts on what getopt_long found in `word`. `settings` holds what earlier flags have set. */
static int take_flag(const struct invocation *invocation, const struct syntax *syntax,
                     struct map *settings, int found, const char *word, struct error *err)
{
    if (found == 'h') {
        help_print(invocation->arena, invocation->command);
        exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (found == ':')
        return command_reject(invocation, err, "a value must follow %s", word);
    const struct flag *flag =
        found >= FIRST_ROW ? &syntax->flags[found - FIRST_ROW] : flag_by_letter(syntax, found);
    if (!flag)
        return reject_unknown_flag(invocation, word, err);
    if (check_repeat(invocation->arena, settings, flag, optarg ?: "true", err) < 0)
        return -1;
    return store(invocation->arena, flag, optarg, err);
}

static int check_count(const struct invocation *invocation, const struct syntax *syntax,
                       const string_list *operands, struct error *err)
{
    if (operands->count < syntax->least)
        return command_reject(invocation, err, "expected %s", syntax->operands);
    if (operands->count > syntax->most)
        return command_reject(invocation, err, "unexpected argument \"%s\"",
                              operands->items[syntax->most]);
    return 0;
}

int arguments_parse(const struct invocation *invocation, const struct syntax *syntax,
                    string_list *operands, struct error *err)
{
    struct arena *arena = invocation->arena;
    if (invocation->described) {
        *invocation->described = copy_syntax(arena, *syntax);
        return -1;
    }
    struct getopt_tables tables = make_tables(arena, syntax);
    *operands = (string_list){0};
    struct map settings = {0};
    optind = 0;
    for (int found, word = 1;
         (found = getopt_long(invocation->argc, invocation->argv, tables.letters.data,
                              tables.names.items, NULL)) != -1;
         word = optind) {
        if (found == OPERAND)
            VECTOR_PUSH(arena, operands, optarg);
        else if (take_flag(invocation, syntax, &settings, found, invocation->argv[word], err) < 0)
            return -1;
    }
    if (syntax->before_dashes)
        *syntax->before_dashes = operands->count;
    for (int i = optind; i < invocation->argc; i++)
        VECTOR_PUSH(arena, operands, invocation->argv[i]);
    return check_count(invocation, syntax, operands, err);
}

int arguments_parse_flags(const struct invocation *invocation, const struct flag *flags,
                          struct error *err)
{
    string_list none;
    return arguments_parse(invocation, &(struct syntax){"", .flags = flags}, &none, err);
}

operand_list operands_of_form(struct arena *arena, const char *form)
{
    operand_list operands = {0};
    string_list words = text_split(arena, form, ' ');
    VECTOR_FOREACH (word, &words) {
        const char *name = *word + strspn(*word, "[-");
        if (*name)
            VECTOR_PUSH(arena, &operands,
                        (struct operand){text_copy(arena, name, strcspn(name, ".]")),
                                         .optional = strchr(name, ']'),
                                         .repeats = strchr(name, '.')});
    }
    return operands;
}

/* "a, b or c" */
static const char *any_of(struct arena *arena, const string_list *words)
{
    const char *text = "";
    for (size_t i = 0; i < words->count; i++) {
        const char *separator = i + 1 < words->count ? ", " : " or ";
        text = text_format(arena, "%s%s%s", text, i ? separator : "", words->items[i]);
    }
    return text;
}

static int reject_verb(const struct invocation *invocation, const string_list *verbs,
                       const string_list *operands, struct error *err)
{
    const char *expected = any_of(invocation->arena, verbs);
    if (!operands->count)
        return command_reject(invocation, err, "expected %s", expected);
    const char *nearest = spelling_nearest(verbs, operands->items[0]);
    if (!nearest)
        return command_reject(invocation, err, "expected %s, found \"%s\"", expected,
                              operands->items[0]);
    return error_of_kind(err, ERROR_USAGE, "unknown command \"%s %s\"; did you mean %s?",
                         invocation->command->name, operands->items[0], nearest);
}

int arguments_parse_verb(const struct invocation *invocation, const char *forms,
                         const struct flag *flags, string_list *operands, struct error *err)
{
    struct arena *arena = invocation->arena;
    if (arguments_parse(invocation, &(struct syntax){forms, 0, SIZE_MAX, .flags = flags}, operands,
                        err) < 0)
        return -1;
    string_list texts = text_split(arena, forms, '|');
    string_list verbs = {0};
    VECTOR_FOREACH (text, &texts) {
        const char *verb = text_copy(arena, *text, strcspn(*text, " "));
        VECTOR_PUSH(arena, &verbs, verb);
        if (!operands->count || !text_equal(verb, operands->items[0]))
            continue;
        operand_list form = operands_of_form(arena, *text);
        struct syntax chosen = {*text, .most = form.count};
        VECTOR_FOREACH (operand, &form) {
            chosen.least += !operand->optional;
            chosen.most = operand->repeats ? SIZE_MAX : chosen.most;
        }
        return check_count(invocation, &chosen, operands, err) < 0 ? -1 : (int)(text - texts.items);
    }
    return reject_verb(invocation, &verbs, operands, err);
}

int argument_to_uint(const char *flag, const char *text, unsigned min, unsigned max,
                     unsigned *number, struct error *err)
{
    uint64_t wide = *number;
    if (text && (!text_to_uint(text, max, &wide) || wide < min)) {
        AUTO_ARENA struct arena arena = {0};
        return argument_reject_value(
            flag, text_format(&arena, "a whole number from %u to %u", min, max), text, err);
    }
    *number = (unsigned)wide;
    return 0;
}

int argument_choose(const char *flag, const char *text, const char *choices, struct error *err)
{
    if (!text)
        return 0;
    AUTO_ARENA struct arena arena = {0};
    string_list known = text_split(&arena, choices, '|');
    VECTOR_FOREACH (choice, &known)
        if (text_equal(text, *choice))
            return (int)(choice - known.items);
    return argument_reject_value(flag, any_of(&arena, &known), text, err);
}
