/* Reads the global flags, runs one command, prints its error and chooses the exit status. */
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/arguments.h"

static const struct command {
    const char *name;
    command_function *run;
    const char *summary; /* NULL keeps it out of --help */
} commands[] = {
    {"run", command_run, "run a command under a profile, or a bundle's container"},
    {"learn", command_learn, "watch a command, and write the profile that it needs"},
    {"convert", command_convert, "write a profile as a config.json, or as a bundle"},
    {"check", command_check, "say whether profiles can be run here, or what can be enforced"},
    {"profile", command_profile, "list, show or delete the profiles that have names"},
    {"inspect", command_inspect, "show the policy of a job or container"},
    {"workspace", command_workspace, "list, commit or drop copy-on-write changes that were kept"},
    {"hook", command_hook, "apply a container's profile in front of crun or runc"},
    {"create", command_create, "create a container from a bundle"},
    {"start", command_start, "start the program of a created container"},
    {"exec", command_exec, "run another process in a container"},
    {"state", command_state, "show a container's state"},
    {"kill", command_kill, "send a signal to a container"},
    {"delete", command_delete, "remove a container"},
    {"list", command_list, "list the containers"},
    {"ps", command_ps, "list a container's processes"},
    {"pause", command_pause, "freeze a container's processes"},
    {"resume", command_resume, "thaw a container's processes"},
    {"update", command_update, "change a container's resource limits"},
    {"events", command_events, "show a container's use of resources"},
    {"features", command_features, "show what a config may ask of this runtime"},
    {"spec", command_spec, "write an example config.json"},
    {"checkpoint", command_checkpoint, NULL},
    {"restore", command_checkpoint, NULL},
    {"version", command_version, "show the version"},
};

static void print_commands(void)
{
    printf("\nCommands:\n");
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        if (commands[i].summary)
            printf("  %-10s %s\n", commands[i].name, commands[i].summary);
    printf("\n`" PACKAGE_NAME " COMMAND --help` lists a command's flags.\n");
}

/*
 * A file opened later must not land on 0, 1 or 2, where messages would be written into it. The
 * stand-ins are close-on-exec, so the container's program finds the streams closed, as we did.
 */
static int fill_closed_streams(struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return error_errno(err, "open /dev/null in place of closed descriptor %d", fd);
    return 0;
}

/* Engines do not remember a runtime's flags, but they do keep its name: sandlock-oci@PROFILE. */
static const char *profile_in_name(const char *program)
{
    const char *slash = strrchr(program, '/');
    const char *at = strchr(slash ? slash : program, '@');
    return at ? at + 1 : NULL;
}

struct global_flags {
    const char *log, *log_format, *log_level, *cgroup_manager, *rootless;
    bool systemd_cgroup, debug, version;
};

static int apply_global_flags(struct invocation *invocation, const struct global_flags *given,
                              struct error *err)
{
    static const char *const formats[] = {
        [LOG_FORMAT_TEXT] = "text", [LOG_FORMAT_JSON] = "json", NULL};
    static const char *const managers[] = {
        [CGROUP_MANAGER_CGROUPFS] = "cgroupfs",
        [CGROUP_MANAGER_SYSTEMD] = "systemd",
        [CGROUP_MANAGER_DISABLED] = "disabled",
        NULL,
    };
    int format = argument_choose("log-format", given->log_format, formats, err);
    if (format < 0 || log_open(given->log, format, err) < 0)
        return -1;
    int manager = argument_choose("cgroup-manager", given->cgroup_manager, managers, err);
    if (manager < 0)
        return -1;
    bool systemd = given->systemd_cgroup && !given->cgroup_manager;
    invocation->runtime.cgroup_manager = systemd ? CGROUP_MANAGER_SYSTEMD : manager;
    return 0;
}

/* Leaves the command and its arguments in `invocation`. */
static int read_global_flags(struct invocation *invocation, struct error *err)
{
    static char *version_command[] = {"version", NULL};
    struct global_flags given = {0};
    const struct flag flags[] = {
        {"profile", 0, "NAME", "confine new containers by this profile",
         .value = &invocation->profile},
        {"root", 0, "DIR", "keep containers' state here", .value = &invocation->runtime.state_root},
        {"log", 0, "FILE", "append errors and warnings to this file", .value = &given.log},
        {"log-format", 0, "FORMAT", "text or json", .value = &given.log_format},
        {"cgroup-manager", 0, "NAME", "cgroupfs, systemd or disabled",
         .value = &given.cgroup_manager},
        {"systemd-cgroup", 0, NULL, "the same as --cgroup-manager=systemd",
         .on = &given.systemd_cgroup},
        {"debug", 0, NULL, "taken for runc's callers; adds no output", .on = &given.debug},
        {"log-level", 0, "LEVEL", "taken for crun's callers; adds no output",
         .value = &given.log_level},
        {"rootless", 0, "WHETHER", "taken for runc's callers; this is always detected",
         .value = &given.rootless},
        {"version", 'v', NULL, "show the version", .on = &given.version},
        {0},
    };
    const struct syntax syntax = {"COMMAND [ARGUMENT...]", 0, SIZE_MAX, flags, true,
                                  print_commands};
    string_list rest;
    if (arguments_parse(invocation, &syntax, &rest, err) < 0)
        return -1;

    invocation->argv =
        given.version ? version_command : invocation->argv + invocation->argc - rest.count;
    invocation->argc = given.version ? 1 : (int)rest.count;
    return apply_global_flags(invocation, &given, err);
}

static int dispatch(struct invocation *invocation, struct error *err)
{
    if (fill_closed_streams(err) < 0 || read_global_flags(invocation, err) < 0)
        return -1;
    if (invocation->argc == 0)
        return error_of_kind(err, ERROR_USAGE, "expected a command; see `" PACKAGE_NAME " --help`");

    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        if (!text_equal(commands[i].name, invocation->argv[0]))
            continue;
        int status = commands[i].run(invocation, err);
        if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
            return error_errno(err, "write to standard output");
        return status;
    }
    return error_of_kind(err, ERROR_USAGE, "unknown command \"%s\"; see `" PACKAGE_NAME " --help`",
                         invocation->argv[0]);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return 2;
    /* Where the caller ignores it, the kernel discards our children's exit statuses. */
    signal(SIGCHLD, SIG_DFL);
    /* Memory that was given back would only be faulted in again. */
    mallopt(M_TRIM_THRESHOLD, INT_MAX);

    static struct arena arena; /* freed by exiting */
    struct invocation invocation = {
        .arena = &arena,
        .runtime = {.arena = &arena},
        .profile = profile_in_name(argv[0]),
        .argc = argc,
        .argv = argv,
        .whole_argv = argv,
    };
    struct error err = {0};
    int status = dispatch(&invocation, &err);
    if (status >= 0)
        return status;
    log_error(&err);
    return error_exit_status(&err, invocation.is_job);
}
