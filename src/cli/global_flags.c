/* The flags before the command. */
#include "base/log.h"
#include "cli/arguments.h"

/* In the order of enum log_format and enum cgroup_manager. */
#define LOG_FORMATS "text|json"
#define CGROUP_MANAGERS "cgroupfs|systemd|disabled"
_Static_assert(LOG_FORMAT_TEXT == 0 && LOG_FORMAT_JSON == 1, LOG_FORMATS);
_Static_assert(CGROUP_MANAGER_CGROUPFS == 0 && CGROUP_MANAGER_SYSTEMD == 1 &&
                   CGROUP_MANAGER_DISABLED == 2,
               CGROUP_MANAGERS);

struct global_flags {
    const char *log, *log_format, *log_level, *cgroup_manager, *rootless;
    bool systemd_cgroup, debug, version;
};

static int apply_global_flags(struct invocation *invocation, const struct global_flags *given,
                              struct error *err)
{
    int format = argument_choose("log-format", given->log_format, LOG_FORMATS, err);
    if (format < 0 || log_open(given->log, format, err) < 0)
        return -1;
    int manager = argument_choose("cgroup-manager", given->cgroup_manager, CGROUP_MANAGERS, err);
    if (manager < 0)
        return -1;
    bool systemd = given->systemd_cgroup && !given->cgroup_manager;
    invocation->runtime.cgroup_manager = systemd ? CGROUP_MANAGER_SYSTEMD : manager;
    return 0;
}

int read_global_flags(struct invocation *invocation, struct error *err)
{
    static char *version_command[] = {"version", NULL};
    struct global_flags given = {0};
    const struct flag flags[] = {
        {"profile", 0, "PROFILE", "confine new containers by this profile",
         .value = &invocation->profile},
        {"root", 0, "DIR", "keep containers' state here", .value = &invocation->runtime.state_root},
        {"log", 0, "FILE", "append errors here too, and warnings only here", .value = &given.log},
        {"log-format", 0, LOG_FORMATS, "how errors and warnings are written",
         .value = &given.log_format},
        {"cgroup-manager", 0, CGROUP_MANAGERS, "who makes the cgroups; cgroupfs by default",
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
    const struct syntax syntax = {"COMMAND [ARGUMENT...]", 0, SIZE_MAX, flags, .flags_first = true};
    string_list rest;
    if (arguments_parse(invocation, &syntax, &rest, err) < 0)
        return -1;

    invocation->argv =
        given.version ? version_command : invocation->argv + invocation->argc - rest.count;
    invocation->argc = given.version ? 1 : (int)rest.count;
    return apply_global_flags(invocation, &given, err);
}
