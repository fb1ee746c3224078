#include "cli/containers.h"
#include "job/streams/streams.h"
#include "linux/attributes.h"
#include "linux/sealed_exe.h"
#include "oci/config.h"

enum {
    EXIT_EXEC_FAILED = 255, /* as with runc */
};

struct exec_arguments {
    struct create_options options;
    const char *process, *preserve_fds, *cwd, *user, *apparmor, *label;
    string_list env, groups, capabilities, cgroups;
    bool terminal, detach, no_new_privileges;
};

static struct json *parse_id(struct arena *arena, const char *flag, const char *text,
                             struct error *err)
{
    unsigned id = 0;
    return argument_to_uint(flag, text, 0, UINT32_MAX - 1, &id, err) < 0 ? NULL
                                                                         : json_uint(arena, id);
}

static int set_user(struct arena *arena, const struct exec_arguments *given, struct json *process,
                    struct error *err)
{
    struct json *user = json_ensure(arena, process, "user", JSON_OBJECT);
    string_list ids = given->user ? text_split(arena, given->user, ':') : (string_list){0};
    if (ids.count > 2 || user->type != JSON_OBJECT)
        return error_of_kind(err, ERROR_USAGE,
                             "the user must be UID or UID:GID, or an object in --process");
    for (size_t i = 0; i < ids.count; i++) {
        struct json *id = parse_id(arena, "user", ids.items[i], err);
        if (!id)
            return -1;
        json_set(user, i == 0 ? "uid" : "gid", id);
    }
    VECTOR_FOREACH (group, &given->groups) {
        struct json *id = parse_id(arena, "additional-gids", *group, err);
        if (!id)
            return -1;
        json_append(json_ensure(arena, user, "additionalGids", JSON_ARRAY), id);
    }
    return 0;
}

/* Skips the inheritable set, through which other programs would gain them (CVE-2022-29162). */
static int add_capabilities(struct arena *arena, const string_list *names, struct json *process,
                            struct error *err)
{
    static const char *const sets[] = {"bounding", "permitted", "effective", "ambient"};
    /* The kernel takes an ambient capability only if it is inheritable. */
    size_t count = ARRAY_LENGTH(sets) - !json_get(json_get(process, "capabilities"), "inheritable");
    VECTOR_FOREACH (name, names) {
        struct json *capabilities = json_ensure(arena, process, "capabilities", JSON_OBJECT);
        if (capabilities->type != JSON_OBJECT)
            return error_set(err, "--process: capabilities: must be an object");
        for (size_t i = 0; i < count; i++)
            json_append(json_ensure(arena, capabilities, sets[i], JSON_ARRAY),
                        json_string(arena, *name));
    }
    return 0;
}

static void set_text(struct arena *arena, struct json *process, const char *key, const char *text)
{
    if (text)
        json_set(process, key, json_string(arena, text));
}

static int apply_flags(struct arena *arena, const struct exec_arguments *given,
                       struct json *process, struct error *err)
{
    if (process->type != JSON_OBJECT)
        return error_set(err, "--process: the document must be an object");
    if (given->terminal || !given->process)
        json_set(process, "terminal", json_bool(arena, given->terminal));
    if (given->no_new_privileges)
        json_set(process, "noNewPrivileges", json_bool(arena, true));
    set_text(arena, process, "cwd", given->cwd);
    set_text(arena, process, "apparmorProfile", given->apparmor);
    set_text(arena, process, "selinuxLabel", given->label);
    VECTOR_FOREACH (variable, &given->env)
        oci_process_add_env(arena, process, *variable);
    return set_user(arena, given, process, err) < 0
               ? -1
               : add_capabilities(arena, &given->capabilities, process, err);
}

/* The container's own process, with another command. */
static struct json *process_for(struct arena *arena, const struct container *container,
                                const string_list *command, struct error *err)
{
    struct json *process = json_get(container_config(container, err), "process");
    if (process)
        json_set(process, "args", json_strings(arena, command));
    return process;
}

/* The command is as a rule the job's own, so its descriptors are confined as the job's are. */
static int exec_in_job(struct arena *arena, struct container *container, const struct json *process,
                       const struct create_options *options, struct error *err)
{
    AUTO_STREAMS struct streams streams = {0};
    if (streams_prepare(&streams, arena, NULL, options->preserve_fds, err) < 0)
        return -1;
    streams_substitute(&streams);
    int status = container_exec(container, process, options, err);
    streams_restore(&streams);
    return status < 0 || streams_finish(&streams, err) < 0 ? -1 : status;
}

static int execute(struct invocation *invocation, struct exec_arguments *given,
                   const string_list *operands, struct error *err)
{
    struct arena *arena = invocation->arena;
    size_t skipped = operands->count > 1 && text_equal(operands->items[1], "--") ? 2 : 1;
    const string_list command = {.items = operands->items + skipped,
                                 .count = operands->count - skipped};
    if (!given->process == !command.count)
        return command_reject(invocation, err, "give either a command after the id, or --process");
    given->options.attached = !given->detach;
    if (add_preserved_fds(given->preserve_fds, &given->options, err) < 0 ||
        sealed_exe_ensure(invocation->whole_argv, err) < 0)
        return -1;

    struct container *container = container_open(&invocation->runtime, operands->items[0], err);
    if (!container)
        return -1;
    if (given->groups.count && oci_config_keeps_groups(container_config(container, err)))
        return error_set(err, "--additional-gids: this container keeps its caller's groups "
                              "(" KEEP_GROUPS_ANNOTATION "), so none can be added");
    VECTOR_FOREACH (below, &given->cgroups)
        if (cgroup_descend(container_cgroup(container), *below, err) < 0)
            return error_context(err, "--cgroup");
    struct json *process = given->process ? load_document(arena, given->process, err)
                                          : process_for(arena, container, &command, err);
    if (!process || apply_flags(arena, given, process, err) < 0)
        return -1;
    if (container_is_ephemeral(container))
        return exec_in_job(arena, container, process, &given->options, err);
    attributes_reset_affinity();
    return container_exec(container, process, &given->options, err);
}

int command_exec(struct invocation *invocation, struct error *err)
{
    struct exec_arguments given = {0};
    const struct flag flags[] = {
        {"process", 'p', "FILE", "run this process object, in place of a command",
         .value = &given.process},
        {"detach", 'd', NULL, "return once the program runs", .on = &given.detach},
        {"tty", 't', NULL, "give it a terminal", .on = &given.terminal},
        {"cwd", 0, "DIR", "start it here", .value = &given.cwd},
        {"env", 'e', "NAME=VALUE", "set a variable", .values = &given.env},
        {"user", 'u', "UID[:GID]", "run it as this user", .value = &given.user},
        {"additional-gids", 'g', "GID", "add a group", .values = &given.groups},
        {"cap", 'c', "CAP_NAME", "add a capability", .values = &given.capabilities},
        {"no-new-privs", 0, NULL, "let it gain no privileges", .on = &given.no_new_privileges},
        {"apparmor", 0, "LABEL", "its AppArmor profile", .value = &given.apparmor},
        {"process-label", 0, "LABEL", "its SELinux label", .value = &given.label},
        {"ignore-paused", 0, NULL, "in a paused container, wait until it is resumed",
         .on = &given.options.ignore_paused},
        {"cgroup", 0, "[CONTROLLERS:]PATH", "put it in this cgroup below the container's",
         .values = &given.cgroups},
        PROCESS_FLAGS(&given.options, &given.preserve_fds),
        {0},
    };
    const struct syntax syntax = {"ID [COMMAND...]", 1, SIZE_MAX, flags, .flags_first = true};
    string_list operands;
    if (arguments_parse(invocation, &syntax, &operands, err) < 0)
        return -1;
    invocation->failure_status = EXIT_EXEC_FAILED;
    return execute(invocation, &given, &operands, err);
}
