#include "cli/commands.h"

#include "base/spelling.h"

/* After a change here or to a flag, run `make update-commands` to bring the manual up to date. */

const struct command program_command = {
    .run = read_global_flags,
    .summary = "confine programs and containers by a short profile",
    .description =
        "A profile is a TOML file that lists the paths, hosts and resources that a program may "
        "use; all else is denied. `run` confines one command, as a job. `convert` writes the same "
        "for crun and runc. The commands from `create` to `spec` are those of an OCI runtime, with "
        "runc's flags, for podman and containerd to call.\n"
        "A link to this program that is named `sandlock-oci@NAME` acts as `--profile NAME`.\n"
        "The exit status is 0 on success, 1 on failure, 2 for a wrong command line, and 77 if the "
        "account cannot be verified. `run`, `exec` and `learn` pass on that of their program.",
    .examples = "# Build in the current folder, with no other file to write and no network\n"
                "sandlock-oci run -p c -- make -j4\n"
                "# Show the flags and examples of one command\n"
                "sandlock-oci help run",
};

const struct command commands[] = {
    {"run", command_run, command_run_bundle,
     .summary = "run a command under a profile, or a bundle's container",
     .description =
         "With `--` or any flag of the first form, it runs a job: COMMAND, or else the profile's "
         "`program.exec`, which sees only what is granted. Each further profile, and then each "
         "flag, adds to the lists and "
         "replaces the single values.\n"
         "A job exits with its program's status, or 128 plus its signal. Otherwise 124 is a "
         "timeout, 125 a wrong flag or a failure to set it up, 126 a program that cannot be "
         "executed and 127 one that was not found.\n"
         "The second form is the OCI command. It creates and starts the container of a bundle, "
         "waits for it, and deletes it.",
     .examples = "# Under the profile that is named build\n"
                 "sandlock-oci run -p build -- make -j4\n"
                 "# With flags alone\n"
                 "sandlock-oci run -r /usr -r /bin -r /lib -r /lib64 -w . -- ls\n"
                 "# Find out what a job lacks\n"
                 "sandlock-oci run -p ./build.toml --explain -- make check\n"
                 "# The container of the bundle in the folder box\n"
                 "sandlock-oci run --bundle box once"},
    {"learn", command_learn, .summary = "watch a command, and write the profile that it needs",
     .description = "COMMAND runs UNCONFINED, so learn only from one that you trust. The profile "
                    "grants the files, hosts and resources that this one run used: read it before "
                    "you rely on it. The exit status is the command's.",
     .examples = "# Learn a build, add what its tests need, and build confined\n"
                 "sandlock-oci learn --collapse -o build.toml -- make\n"
                 "sandlock-oci learn --merge build.toml -- make check\n"
                 "sandlock-oci run -p build.toml"},
    {"convert", command_convert, .summary = "write a profile as a config.json, or as a bundle",
     .description = "Prints the OCI config that confines COMMAND, or else the profile's "
                    "`program.exec`. With `-o` it writes a bundle that crun and runc run as it is, "
                    "for this account on this machine. The grant flags are those of `run`.",
     .examples = "# Write a bundle, and run it with crun\n"
                 "sandlock-oci convert build -o bundle -- make -j4\n"
                 "crun run --bundle bundle my-build"},
    {"check", command_check,
     .summary = "say whether profiles can be run here, or what can be enforced",
     .description = "Reads each PROFILE as `run` would, runs nothing, and stops at the first that "
                    "cannot be run. With none, it lists what this machine can enforce and how to "
                    "get the rest, and exits 1 if no job can run.",
     .examples = "sandlock-oci check\n"
                 "sandlock-oci check build.toml python\n"
                 "sandlock-oci check --container web"},
    {"profile", command_profile, .summary = "list, show or delete the profiles that have names",
     .description = "A name stands for the first `NAME.toml` in `~/.config/sandlock/profiles`, "
                    "`/etc/sandlock/profiles` and the installed profiles. `delete` removes only "
                    "those of the first folder.",
     .examples = "sandlock-oci profile list\n"
                 "# A ready profile as it is written, and with all that it extends\n"
                 "sandlock-oci profile show python\n"
                 "sandlock-oci profile show --resolved python"},
    {"inspect", command_inspect, .summary = "show the policy of a job or container",
     .description = "Prints, as JSON, its state, its forwarded ports and the profiles that it runs "
                    "under, with the flags that were added. `list` shows the ids.",
     .examples = "sandlock-oci inspect server\n"
                 "# Save a running job's policy and command as a profile\n"
                 "sandlock-oci inspect --toml server >again.toml"},
    {"workspace", command_workspace,
     .summary = "review, commit or drop copy-on-write changes that were kept",
     .description = "A job with `--workdir` changes a copy of that folder. The changes stay as a "
                    "workspace if `keep` was asked for, or if they could not be committed. `list` "
                    "shows the workspaces, or the changes in one. `diff` prints them as a patch "
                    "for `git apply`. `commit` applies them to the "
                    "folder, and `drop` discards them. With PATH, which starts at that folder, "
                    "`diff` and `commit` take only the changes at or below it.",
     .examples = "# Keep a job's changes, review them, and apply them\n"
                 "sandlock-oci run -p build --workdir . --on-exit keep -- ./migrate\n"
                 "sandlock-oci workspace list\n"
                 "sandlock-oci workspace list 3fa9c01b\n"
                 "sandlock-oci workspace diff 3fa9c01b\n"
                 "sandlock-oci workspace commit 3fa9c01b"},
    {"hook", command_hook, .summary = "apply a container's profile in front of crun or runc",
     .description = "podman calls this where its `hooks_dir` is set. It reads a config.json from "
                    "standard input and prints it, confined by the profile that the annotation "
                    "`io.sandlock.profile` names. Such a config, like a converted one, has the "
                    "runtime call `poststart`, which watches the container's protected paths.",
     .examples = "# See what the hook makes of a config\n"
                 "sandlock-oci hook precreate <box/config.json"},
    {"create", command_create, .summary = "create a container from a bundle",
     .description = "Sets up the container, and leaves its process waiting for `start` with this "
                    "command's standard streams. NEW-ID is up to 255 letters, digits and `_+-.`.",
     .examples = "sandlock-oci create --bundle box --pid-file web.pid web\n"
                 "# Another, confined by a profile\n"
                 "sandlock-oci --profile web create --bundle box confined"},
    {"start", command_start, .summary = "start the program of a created container",
     .description = "Returns once the program runs or, under `NOTIFY_SOCKET`, once it is ready.",
     .examples = "sandlock-oci create --bundle box web\n"
                 "sandlock-oci start web"},
    {"exec", command_exec, .summary = "run another process in a container or job",
     .description = "The process has the settings of the container's first one, unless flags "
                    "change them, and is under the same profile. Flags go before ID. The exit "
                    "status is the program's, or 255 if it could not be started for another reason "
                    "than 126 and 127 stand for.",
     .examples = "sandlock-oci exec web ls /\n"
                 "sandlock-oci exec --cwd /tmp --env NAME=you web sh -c 'echo hello $NAME'"},
    {"state", command_state, .summary = "show a container's state",
     .description = "Prints the OCI state document: the id, status, pid, bundle and annotations.",
     .examples = "sandlock-oci state web"},
    {"kill", command_kill, .summary = "send a signal to a container or job",
     .description =
         "SIGNAL is a number, or a name such as `HUP`, `SIGHUP` or `RTMIN+3`; by "
         "default `TERM`. A container's first process gets only the signals that it "
         "handles, besides `KILL` and `STOP`. A job refuses `STOP`, which its init could not "
         "pass on. `--all` needs a cgroup.",
     .examples = "sandlock-oci kill web\n"
                 "sandlock-oci kill web KILL"},
    {"delete", command_delete, .summary = "remove a container",
     .description = "Removes a stopped container with its cgroups, and runs its `poststop` hooks. "
                    "`--force` also clears up after a runtime that was killed half way.",
     .examples = "sandlock-oci delete --force web"},
    {"list", command_list, .summary = "list the containers and jobs",
     .description = "Shows those in this account's state folder, or in that of `--root`.",
     .examples = "sandlock-oci list\n"
                 "sandlock-oci list --format json"},
    {"ps", command_ps, .summary = "list a container's processes",
     .description = "Shows their pids on the host, and their command lines. With an OPTION, it "
                    "shows their lines of what ps(1) prints with it. The container needs a "
                    "cgroup. Flags go before ID.",
     .examples = "sandlock-oci ps web\n"
                 "sandlock-oci ps --format json web"},
    {"pause", command_pause, .summary = "freeze a container's processes",
     .description = "They stay frozen until `resume`. The container needs a cgroup.",
     .examples = "sandlock-oci pause web"},
    {"resume", command_resume, .summary = "thaw a container's processes",
     .description = "Lets the processes of a paused container go on.",
     .examples = "sandlock-oci pause web\n"
                 "sandlock-oci resume web"},
    {"update", command_update, .summary = "change a container's resource limits",
     .description = "Takes either `--resources` or flags for single limits, of which -1 lifts one. "
                    "The container needs a cgroup.",
     .examples = "sandlock-oci update --memory 256M --pids-limit 100 web\n"
                 "echo '{\"pids\": {\"limit\": 50}}' | sandlock-oci update --resources - web"},
    {"events", command_events, .summary = "show a container's use of resources",
     .description = "Prints a line of JSON for each sample until the container ends, as runc does, "
                    "and an `oom` event for each kill for memory. The container needs a "
                    "cgroup.",
     .examples = "sandlock-oci events --stats web"},
    {"checkpoint", command_checkpoint, .summary = "save a running container to a folder",
     .description = "Has CRIU save its processes, and then deletes it. After a failure it runs on. "
                    "It needs root, and a container under a profile is refused.",
     .examples = "sandlock-oci checkpoint --image-path saved web"},
    {"restore", command_restore, .summary = "run a container from a checkpoint",
     .description = "As `run` of the bundle, but the processes go on from where they were saved. A "
                    "failure leaves nothing behind.",
     .examples = "sandlock-oci restore --image-path saved --bundle box --detach web"},
    {"features", command_features, .summary = "show what a config may ask of this runtime",
     .description = "Prints the OCI features document, which lists the hooks, mount options, "
                    "namespaces, capabilities and seccomp actions.",
     .examples = "sandlock-oci features"},
    {"spec", command_spec, .summary = "write an example config.json",
     .description = "The config runs `sh` from the folder `rootfs` beside it. A config.json that "
                    "exists is not replaced.",
     .examples = "mkdir new && sandlock-oci spec --rootless --bundle new"},
    {"version", command_version, .summary = "show the version",
     .description = "Prints the versions of this program, the OCI runtime-spec and libseccomp.",
     .examples = "sandlock-oci version"},
    {"help", command_help, .summary = "describe a command",
     .description = "Prints the same as `--help` after that command.",
     .examples = "sandlock-oci help convert"},
    {"__complete", .run = command_complete},
    {0},
};

const struct command *command_find(const char *name)
{
    for (const struct command *command = commands; command->name; command++)
        if (text_equal(command->name, name))
            return command;
    return NULL;
}

const struct command *command_require(struct arena *arena, const char *name, struct error *err)
{
    const struct command *found = command_find(name);
    if (found)
        return found;
    string_list names = {0};
    for (const struct command *command = commands; command->name; command++)
        if (command->summary)
            VECTOR_PUSH(arena, &names, command->name);
    const char *nearest = spelling_nearest(&names, name);
    error_of_kind(err, ERROR_USAGE, "unknown command \"%s\"", name);
    if (nearest)
        error_advise(err, "did you mean %s?", nearest);
    else
        error_advise(err, "see `" PACKAGE_NAME " --help`");
    return NULL;
}

const char *command_title(struct arena *arena, const struct command *command)
{
    return command->name ? text_format(arena, PACKAGE_NAME " %s", command->name) : PACKAGE_NAME;
}

void command_point_to_help(const struct invocation *invocation, struct error *err)
{
    error_append(err, "see `%s --help`", command_title(invocation->arena, invocation->command));
}

syntax_list command_syntaxes(struct arena *arena, const struct command *command)
{
    command_function *const forms[] = {command->run, command->run_other_form};
    syntax_list syntaxes = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(forms) && forms[i]; i++) {
        struct syntax syntax = {0};
        struct invocation asking = {.arena = arena, .command = command, .described = &syntax};
        struct error unused;
        forms[i](&asking, &unused);
        VECTOR_PUSH(arena, &syntaxes, syntax);
    }
    return syntaxes;
}
