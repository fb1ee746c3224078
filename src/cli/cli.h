/* The commands. Each parses its arguments and prints; none holds policy. */
#pragma once

#include "runtime/runtime.h"

/*
 * A row of a command's table of flags, from which the parser, --help and completion come.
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

struct invocation {
    struct arena *arena;
    struct runtime runtime;
    const struct command *command;
    struct syntax *described; /* if set, the command only tells its syntax: see arguments_parse */
    const char *profile;      /* from --profile, or from a program name of sandlock-oci@NAME */
    const char *learn;        /* the file of --learn, or NULL */
    bool explain;
    int argc; /* argv[0] is the command's name */
    char **argv;
    char **whole_argv;  /* as main got it */
    bool is_job;        /* set by a command whose failure exits 125 rather than 1 */
    int failure_status; /* in place of 1, unless it is 0 */
};

/*
 * A command returns the exit status, or -1 with an error for main to print. It does nothing before
 * arguments_parse has succeeded.
 */
typedef int command_function(struct invocation *invocation, struct error *err);

command_function command_run, command_convert, command_check, command_hook;
command_function command_inspect, command_profile, command_version, command_learn;
command_function command_create, command_run_bundle, command_start, command_exec;
command_function command_kill, command_delete, command_pause, command_resume, command_update;
command_function command_state, command_list, command_ps, command_events;
command_function command_features, command_spec, command_checkpoint, command_restore;
command_function command_workspace, command_help, command_complete, read_global_flags;
