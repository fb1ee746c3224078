/* A command's flags, as one table from which the parser, --help and completion come. */
#pragma once

#include "cli/cli.h"

/*
 * One of `on`, `value` and `values` is set; or the first two, where the value may be left out. With
 * none, it is another runtime's flag, refused with its `help`. A row without a name ends the table.
 */
struct flag {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* "FILE" or "table|json"; complete.c has those that it knows */
    const char *help;
    bool *on;
    const char **value;  /* a second, different one is refused */
    string_list *values; /* each one given; of the form "A=B" or "A:B", only one for each A */
};

static inline bool flag_needs_value(const struct flag *flag)
{
    return flag->value_name && flag->value_name[0] != '['; /* as in "[=N]" */
}

struct syntax {
    const char *operands; /* "ID [SIGNAL]", or forms that start with a verb: "list|show NAME" */
    size_t least, most;   /* how many of them */
    const struct flag *flags;
    bool flags_first; /* all from the first operand on is an operand, as where a command follows */
    size_t *before_dashes; /* if set, gets the number of operands that came before `--` */
};

/* NULL if there is none. */
const struct flag *flag_by_letter(const struct syntax *syntax, int letter);

struct operand {
    const char *name;
    bool optional, repeats;
};
typedef VECTOR(struct operand) operand_list;

/* Reads one form of a syntax's operands. A `--` in it is no operand. */
operand_list operands_of_form(struct arena *arena, const char *form);

/*
 * Fills in the flags' targets and `operands`. Given --help, prints it and exits. Where the
 * invocation has `described`, copies the syntax there and fails with no error.
 */
MUST_USE int arguments_parse(const struct invocation *invocation, const struct syntax *syntax,
                             string_list *operands, struct error *err);

/* The same where the operands have forms that start with a verb. Returns the form's index. */
MUST_USE int arguments_parse_verb(const struct invocation *invocation, const char *forms,
                                  const struct flag *flags, string_list *operands,
                                  struct error *err);

/* Fails as a wrong call: "MESSAGE; see `sandlock-oci COMMAND --help`" */
#define arguments_reject(invocation, err, ...)                                                 \
    (error_format(err, ERROR_USAGE, 0, __VA_ARGS__), arguments_point_to_help(invocation, err), \
     error_result())
void arguments_point_to_help(const struct invocation *invocation, struct error *err);

/* Fails as a wrong call: "--FLAG: expected EXPECTED, found "TEXT"" */
#define argument_reject_value(flag, expected, text, err) \
    error_of_kind(err, ERROR_USAGE, "--%s: expected %s, found \"%s\"", flag, expected, text)

/* The value `text` of --`flag` as a number. Leaves `*number` alone where `text` is NULL. */
MUST_USE int argument_to_uint(const char *flag, const char *text, unsigned min, unsigned max,
                              unsigned *number, struct error *err);

/* Which of `choices`, such as "table|json", the value of --`flag` is; 0 where it is NULL. */
MUST_USE int argument_choose(const char *flag, const char *text, const char *choices,
                             struct error *err);
