#include "cli/help_text.h"

#include <stdio.h>

enum {
    WIDTH = 80,
    COMMAND_COLUMN = 13,
    FLAG_COLUMN = 30,
};

/* "sandlock-oci kill [FLAG...] ID [SIGNAL]", for each form. */
static string_list usages(struct arena *arena, const struct command *command,
                          const syntax_list *syntaxes)
{
    string_list lines = {0};
    VECTOR_FOREACH (syntax, syntaxes) {
        string_list forms = text_split(arena, syntax->operands, '|');
        VECTOR_FOREACH (form, &forms)
            VECTOR_PUSH(arena, &lines,
                        text_format(arena, "%s%s%s%s", command_title(arena, command),
                                    syntax->flags ? " [FLAG...]" : "", **form ? " " : "", *form));
    }
    return lines;
}

static const char *flags_heading(const syntax_list *syntaxes, const struct syntax *syntax)
{
    if (syntaxes->count == 1)
        return "Flags";
    return syntax == syntaxes->items ? "Flags of the first form" : "Flags of the second form";
}

/* "--bundle DIR" */
static const char *long_form(struct arena *arena, const struct flag *flag)
{
    return text_format(arena, "--%s%s%s", flag->name, flag_needs_value(flag) ? " " : "",
                       flag->value_name ?: "");
}

/* Prints `label`, then `text` in a column that starts at `indent`. */
static void print_wrapped(const char *label, int indent, const char *text)
{
    int column = printf("%s", label);
    if (*label && column + 2 > indent) {
        putchar('\n');
        column = 0;
    }
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column < indent ? indent - column : column > 0;
        column += printf("%*s%.*s", gap, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_flags(struct arena *arena, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        const char *letter = flag->letter ? text_format(arena, "-%c,", flag->letter) : "";
        print_wrapped(text_format(arena, "  %-3s %s", letter, long_form(arena, flag)), FLAG_COLUMN,
                      flag->help);
    }
}

static void print_commands(struct arena *arena)
{
    printf("\nCommands:\n");
    for (const struct command *command = commands; command->name; command++)
        if (command->summary)
            print_wrapped(text_format(arena, "  %s", command->name), COMMAND_COLUMN,
                          command->summary);
}

void help_print(struct arena *arena, const struct command *command)
{
    syntax_list syntaxes = command_syntaxes(arena, command);
    string_list usage = usages(arena, command, &syntaxes);
    printf("%s: %s\n\nUsage: %s\n", command->name ?: PACKAGE_NAME, command->summary,
           text_join(arena, &usage, "\n       "));

    string_list paragraphs = text_split(arena, command->description, '\n');
    VECTOR_FOREACH (paragraph, &paragraphs) {
        putchar('\n');
        print_wrapped("", 0, *paragraph);
    }
    if (!command->name)
        print_commands(arena);
    VECTOR_FOREACH (syntax, &syntaxes) {
        if (!syntax->flags)
            continue;
        printf("\n%s:\n", flags_heading(&syntaxes, syntax));
        print_flags(arena, syntax->flags);
    }
    string_list examples = text_split(arena, command->examples, '\n');
    printf("\nExamples:\n  %s\n", text_join(arena, &examples, "\n  "));
}

static void print_markdown_flags(struct arena *arena, const struct flag *flags)
{
    printf("| Flag | Meaning |\n| --- | --- |\n");
    for (const struct flag *flag = flags; flag->name; flag++) {
        string_list choices = text_split(arena, long_form(arena, flag), '|');
        printf("| %s`%s` | %s |\n", flag->letter ? text_format(arena, "`-%c`, ", flag->letter) : "",
               text_join(arena, &choices, "\\|"), flag->help);
    }
}

static void print_markdown_commands(void)
{
    printf("\n### Commands\n\n| Command | Does |\n| --- | --- |\n");
    for (const struct command *command = commands; command->name; command++)
        if (command->summary)
            printf("| [`%s`](#" PACKAGE_NAME "-%s) | %s |\n", command->name, command->name,
                   command->summary);
}

/* man/man.am cuts a man page out of each of these sections. */
void help_print_markdown(struct arena *arena, const struct command *command)
{
    syntax_list syntaxes = command_syntaxes(arena, command);
    string_list usage = usages(arena, command, &syntaxes);
    string_list paragraphs = text_split(arena, command->description, '\n');
    printf("\n## %s\n\n%s\n\n### Synopsis\n\n```text\n%s\n```\n\n### Description\n\n%s\n",
           command_title(arena, command), command->summary, text_join(arena, &usage, "\n"),
           text_join(arena, &paragraphs, "\n\n"));
    if (!command->name)
        print_markdown_commands();
    VECTOR_FOREACH (syntax, &syntaxes) {
        if (!syntax->flags)
            continue;
        printf("\n### %s\n\n", flags_heading(&syntaxes, syntax));
        print_markdown_flags(arena, syntax->flags);
    }
    printf("\n### Examples\n\n```sh\n%s\n```\n", command->examples);
}

void help_print_reference(struct arena *arena)
{
    printf("# Commands\n\nThis page holds the `--help` of each command. `make update-commands` "
           "writes it from the\nprogram's tables, and the man pages are made from it.\n");
    help_print_markdown(arena, &program_command);
    for (const struct command *command = commands; command->name; command++)
        if (command->summary)
            help_print_markdown(arena, command);
}
