/* The commands. Each parses its arguments and prints; none holds policy. */
#pragma once

#include "runtime/runtime.h"

struct invocation {
    struct arena *arena;
    struct runtime runtime;
    const struct command *command;
    struct syntax *described; /* if set, the command only tells its syntax: see arguments_parse */
    const char *profile;      /* from --profile, or from a program name of sandlock-oci@NAME */
    int argc;                 /* argv[0] is the command's name */
    char **argv;
    char **whole_argv; /* as main got it */
    bool is_job;       /* set by a command whose failure exits 125 rather than 1 */
};

/*
 * A command returns the exit status, or -1 with an error for main to print. It does nothing before
 * arguments_parse has succeeded.
 */
typedef int command_function(struct invocation *invocation, struct error *err);

command_function command_run, command_convert, command_check, command_hook;
command_function command_inspect, command_profile, command_version;
command_function command_learn;
command_function command_create, command_run_bundle, command_start, command_exec;
command_function command_kill, command_delete, command_pause, command_resume, command_update;
command_function command_state, command_list, command_ps, command_events;
command_function command_features, command_spec, command_checkpoint;
command_function command_workspace, command_help, command_complete;
command_function read_global_flags;
