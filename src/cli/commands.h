/* The one table of commands, from which dispatch, --help, the manual and completion come. */
#pragma once

#include "cli/cli.h"

struct command {
    const char *name; /* NULL for the program itself */
    command_function *run;
    command_function *run_other_form; /* a second syntax, to which `run` may hand over */
    const char *summary;              /* NULL keeps it out of the help and of completion */
    const char *description;          /* Markdown, a paragraph a line */
    const char *examples;             /* shell lines, which the tests run */
};

/* A row without a name ends it. */
extern const struct command commands[];

/* Its `run` reads the global flags, and leaves a command and its arguments in the invocation. */
extern const struct command program_command;

/* NULL if there is none. */
const struct command *command_find(const char *name);

/* As command_find, but fails with the name that may have been meant. */
MUST_USE const struct command *command_require(struct arena *arena, const char *name,
                                               struct error *err);

/* "sandlock-oci kill" */
const char *command_title(struct arena *arena, const struct command *command);

/* Fails with a usage error: "MESSAGE; see `sandlock-oci COMMAND --help`" */
#define command_reject(invocation, err, ...)                                                 \
    (error_format(err, ERROR_USAGE, 0, __VA_ARGS__), command_point_to_help(invocation, err), \
     error_result())
void command_point_to_help(const struct invocation *invocation, struct error *err);

typedef VECTOR(struct syntax) syntax_list;

/* The command's one or two syntaxes, without running it. The flags have no targets. */
syntax_list command_syntaxes(struct arena *arena, const struct command *command);
