#include "cli/arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

/* What getopt_long returns for an operand, and for row N of the table by its long name. */
enum {
    OPERAND = 1,
    FIRST_ROW = 256,
};

/* "sandlock-oci kill", or the program alone while its own flags are read. */
static const char *command_line_start(const struct invocation *invocation)
{
    if (invocation->argv == invocation->whole_argv)
        return PACKAGE_NAME;
    return text_format(invocation->arena, PACKAGE_NAME " %s", invocation->argv[0]);
}

_Noreturn static void print_help(const struct invocation *invocation, const struct syntax *syntax)
{
    printf("Usage: %s [FLAG...] %s\n\nFlags:\n", command_line_start(invocation), syntax->operands);
    for (const struct flag *flag = syntax->flags; flag && flag->name; flag++) {
        const char *letter =
            flag->letter ? text_format(invocation->arena, "-%c,", flag->letter) : "";
        const char *name = text_format(invocation->arena, flag->on ? "--%s%s" : "--%s %s",
                                       flag->name, flag->value_name ? flag->value_name : "");
        printf("  %-3s %-26s %s\n", letter, name, flag->help);
    }
    printf("  %-3s %-26s %s\n", "-h,", "--help", "show this help");
    if (syntax->print_more_help)
        syntax->print_more_help();
    exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int reject(const struct invocation *invocation, const char *problem, const char *subject,
                  struct error *err)
{
    return error_of_kind(err, ERROR_USAGE, "%s %s; see `%s --help`", problem, subject,
                         command_line_start(invocation));
}

struct getopt_tables {
    struct buffer letters;
    VECTOR(struct option) names;
};

static struct getopt_tables make_tables(struct arena *arena, const struct syntax *syntax)
{
    struct getopt_tables tables = {0};
    /* Either mark keeps getopt from reordering argv, which may yet be executed again. */
    buffer_add_text(arena, &tables.letters, syntax->flags_first ? "+:h" : "-:h");
    VECTOR_PUSH(arena, &tables.names, (struct option){"help", no_argument, NULL, 'h'});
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

static const struct flag *find_flag(const struct syntax *syntax, int found)
{
    if (found >= FIRST_ROW)
        return &syntax->flags[found - FIRST_ROW];
    for (const struct flag *flag = syntax->flags; flag && flag->name; flag++)
        if (flag->letter == found)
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
        int choice =
            argument_choose(flag->name, text, (const char *[]){"true", "false", NULL}, err);
        if (choice < 0)
            return -1;
        *flag->on = choice == 0;
    }
    return 0;
}

int arguments_parse(const struct invocation *invocation, const struct syntax *syntax,
                    string_list *operands, struct error *err)
{
    struct arena *arena = invocation->arena;
    struct getopt_tables tables = make_tables(arena, syntax);
    *operands = (string_list){0};
    optind = 0;
    for (int found, word = 1;
         (found = getopt_long(invocation->argc, invocation->argv, tables.letters.data,
                              tables.names.items, NULL)) != -1;
         word = optind) {
        const struct flag *flag = find_flag(syntax, found);
        if (found == 'h')
            print_help(invocation, syntax);
        if (found == OPERAND)
            VECTOR_PUSH(arena, operands, optarg);
        else if (!flag)
            return reject(invocation, found == ':' ? "a value must follow" : "unknown flag",
                          invocation->argv[word], err);
        else if (store(arena, flag, optarg, err) < 0)
            return -1;
    }
    for (int i = optind; i < invocation->argc; i++)
        VECTOR_PUSH(arena, operands, invocation->argv[i]);

    if (operands->count < syntax->least)
        return reject(invocation, "expected", syntax->operands, err);
    if (operands->count > syntax->most)
        return reject(invocation, "unexpected argument", operands->items[syntax->most], err);
    return 0;
}

int argument_to_uint(const char *flag, const char *text, unsigned max, unsigned *number,
                     struct error *err)
{
    uint64_t wide = *number;
    if (text && !text_to_uint(text, max, &wide))
        return error_of_kind(err, ERROR_USAGE,
                             "--%s must be a whole number from 0 to %u, not \"%s\"", flag, max,
                             text);
    *number = (unsigned)wide;
    return 0;
}

int argument_choose(const char *flag, const char *text, const char *const *choices,
                    struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    string_list known = {0};
    for (int i = 0; choices[i]; i++) {
        if (!text || text_equal(text, choices[i]))
            return i;
        VECTOR_PUSH(&arena, &known, choices[i]);
    }
    return error_of_kind(err, ERROR_USAGE, "--%s must be one of %s, not \"%s\"", flag,
                         text_join(&arena, &known, ", "), text);
}
