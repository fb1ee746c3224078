/* The flags before the command. */
#include "cli/arguments.h"
#include "format/log.h"

/* In the order of enum log_format and enum cgroup_manager. */
#define LOG_FORMATS "text|json"
#define CGROUP_MANAGERS "cgroupfs|systemd|disabled"
_Static_assert(LOG_FORMAT_TEXT == 0 && LOG_FORMAT_JSON == 1, LOG_FORMATS);
_Static_assert(CGROUP_MANAGER_CGROUPFS == 0 && CGROUP_MANAGER_SYSTEMD == 1 &&
                   CGROUP_MANAGER_DISABLED == 2,
               CGROUP_MANAGERS);

/* An engine appends its own flags to those of its user, so each may come more than once. */
struct global_flags {
    string_list root, log, log_format, log_level, cgroup_manager, rootless;
    const char *profile;
    bool systemd_cgroup, debug, version;
};

static const char *last_of(const string_list *values)
{
    return values->count ? values->items[values->count - 1] : NULL;
}

static void warn_of_replaced(const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag->values)
            VECTOR_FOREACH (value, flag->values)
                if (!text_equal(*value, last_of(flag->values)))
                    log_warning("--%s %s is replaced by the later --%s %s", flag->name, *value,
                                flag->name, last_of(flag->values));
}

/* A warning that --log was replaced goes to the first log, whose reader needs to know. */
static int open_log(const struct flag *flags, const struct global_flags *given, struct error *err)
{
    const string_list *logs = &given->log;
    int format = argument_choose("log-format", last_of(&given->log_format), LOG_FORMATS, err);
    if (format < 0 || log_open(logs->count ? logs->items[0] : NULL, format, err) < 0)
        return -1;
    warn_of_replaced(flags);
    return logs->count > 1 ? log_open(last_of(logs), format, err) : 0;
}

static int apply_global_flags(struct invocation *invocation, const struct global_flags *given,
                              struct error *err)
{
    if (given->profile && invocation->profile && !text_equal(given->profile, invocation->profile))
        return error_of_kind(err, ERROR_USAGE,
                             "--profile: this program's name gives the profile %s; name only one",
                             invocation->profile);
    invocation->profile = given->profile ?: invocation->profile;
    log_debugs = given->debug || text_equal(last_of(&given->log_level) ?: "", "debug");
    invocation->runtime.state_root = last_of(&given->root);

    const char *chosen = last_of(&given->cgroup_manager);
    int manager = argument_choose("cgroup-manager", chosen, CGROUP_MANAGERS, err);
    if (manager < 0)
        return -1;
    bool systemd = given->systemd_cgroup && !chosen;
    invocation->runtime.cgroup_manager = systemd ? CGROUP_MANAGER_SYSTEMD : manager;
    return 0;
}

int read_global_flags(struct invocation *invocation, struct error *err)
{
    static char *version_command[] = {"version", NULL};
    struct global_flags given = {0};
    const struct flag flags[] = {
        {"profile", 0, "PROFILE", "confine new containers by this profile",
         .value = &given.profile},
        {"learn", 0, "FILE", "write what a new container uses to this profile, or add to it",
         .value = &invocation->learn},
        {"explain", 0, NULL, "list at a new container's end what its profile refused",
         .on = &invocation->explain},
        {"root", 0, "DIR", "keep containers' state here", .values = &given.root},
        {"log", 0, "FILE", "append errors here too, and warnings only here", .values = &given.log},
        {"log-format", 0, LOG_FORMATS, "how errors and warnings are written",
         .values = &given.log_format},
        {"cgroup-manager", 0, CGROUP_MANAGERS, "who makes the cgroups; cgroupfs by default",
         .values = &given.cgroup_manager},
        {"systemd-cgroup", 0, NULL, "the same as --cgroup-manager=systemd",
         .on = &given.systemd_cgroup},
        {"debug", 0, NULL, "log each step too", .on = &given.debug},
        {"log-level", 0, "LEVEL", "with debug, the same", .values = &given.log_level},
        {"rootless", 0, "WHETHER", "taken for runc's callers; this is always detected",
         .values = &given.rootless},
        {"version", 'v', NULL, "show the version", .on = &given.version},
        {0},
    };
    const struct syntax syntax = {"COMMAND [ARGUMENT...]", 0, SIZE_MAX, flags, .flags_first = true};
    string_list rest;
    if (arguments_parse(invocation, &syntax, &rest, err) < 0)
        return -1;

    invocation->argv =
        given.version ? version_command : invocation->argv + invocation->argc - rest.count;
    invocation->argc = given.version ? 1 : (int)rest.count;
    return open_log(flags, &given, err) < 0 ? -1 : apply_global_flags(invocation, &given, err);
}
