/* A command's flags, as one table from which both the parser and --help come. */
#pragma once

#include "cli/cli.h"

/*
 * One of `on`, `value` and `values` is set; or the first two, where the value may be left out. With
 * none, it is another runtime's flag, refused with its `help`. A row without a name ends the table.
 */
struct flag {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* for --help: "FILE" */
    const char *help;
    bool *on;
    const char **value;  /* the last one given */
    string_list *values; /* each one given */
};

struct syntax {
    const char *operands; /* for --help: "ID [SIGNAL]" */
    size_t least, most;   /* how many of them */
    const struct flag *flags;
    bool flags_first; /* all from the first operand on is an operand, as where a command follows */
    void (*print_more_help)(void);
};

/* Fills in the flags' targets and `operands`. Given --help, prints it and exits. */
MUST_USE int arguments_parse(const struct invocation *invocation, const struct syntax *syntax,
                             string_list *operands, struct error *err);

/* The value `text` of --`flag` as a number. Leaves `*number` alone where `text` is NULL. */
MUST_USE int argument_to_uint(const char *flag, const char *text, unsigned max, unsigned *number,
                              struct error *err);

/* Which of `choices`, a list that ends in NULL, the value of --`flag` is; 0 where it is NULL. */
MUST_USE int argument_choose(const char *flag, const char *text, const char *const *choices,
                             struct error *err);
