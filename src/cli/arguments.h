/* Parses a command's arguments by its syntax. */
#pragma once

#include "cli/commands.h"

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

/* arguments_parse for a command that takes no operand. `flags` may be NULL. */
MUST_USE int arguments_parse_flags(const struct invocation *invocation, const struct flag *flags,
                                   struct error *err);

/* arguments_parse for operands whose forms start with a verb. Returns the form's index. */
MUST_USE int arguments_parse_verb(const struct invocation *invocation, const char *forms,
                                  const struct flag *flags, string_list *operands,
                                  struct error *err);

/* Fails with a usage error: "--FLAG: expected EXPECTED, found "TEXT"" */
#define argument_reject_value(flag, expected, text, err) \
    error_of_kind(err, ERROR_USAGE, "--%s: expected %s, found \"%s\"", flag, expected, text)

/* The value `text` of --`flag` as a number. Leaves `*number` alone where `text` is NULL. */
MUST_USE int argument_to_uint(const char *flag, const char *text, unsigned min, unsigned max,
                              unsigned *number, struct error *err);

/* Which of `choices`, such as "table|json", the value of --`flag` is; 0 where it is NULL. */
MUST_USE int argument_choose(const char *flag, const char *text, const char *choices,
                             struct error *err);
