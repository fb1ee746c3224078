/* Reads a config's limits, and refuses by name those that cannot be held here. */
#include "base/path.h"
#include "cgroup/control.h"
#include "cgroup/host.h"
#include "cgroup/internal.h"
#include "format/log.h"
#include "linux/namespaces.h"

static const struct device_rule *find_denial(const device_rules *rules, bool blanket_too)
{
    VECTOR_FOREACH (rule, rules)
        if (!rule->allow && (blanket_too || !device_rule_is_blanket(rule)))
            return rule;
    return NULL;
}

/*
 * Only the host's root can set device rules. Anyone else can make no node and open no more than
 * before, so the blanket denial that every engine writes is no limit there.
 */
static void drop_unenforceable_devices(struct json_reader *reader, const struct cgroup *cgroup,
                                       device_rules *rules)
{
    if (!rules->count || (!cgroup->disabled && host_is_privileged()))
        return;
    const struct device_rule *specific = find_denial(rules, false);
    if (specific)
        json_reject(reader, specific->field, NULL,
                    "only root can deny a device, and only with cgroups on; remove the rule");
    JSON_FOREACH (node, cgroup->nodes)
        if (device_rules_restrict(reader, rules, json_read_object(reader, node, NULL)))
            json_reject(reader, node, NULL,
                        "linux.resources.devices restricts it, which only root can do, and only "
                        "with cgroups on; allow it for rw, or remove it");

    const struct device_rule *blanket = host_is_privileged() ? find_denial(rules, true) : NULL;
    if (blanket && cgroup->makes_nodes)
        json_reject(reader, blanket->field, NULL,
                    "with cgroups disabled, CAP_MKNOD would open every device; turn them on, or "
                    "drop that capability");
    if (blanket && !reader->failed)
        log_warning("linux.resources.devices: with cgroups disabled, a node in the root or in a "
                    "volume can be opened");
    rules->count = 0;
}

int limits_read(struct cgroup *cgroup, const struct json *resources, struct limits *limits,
                struct error *err)
{
    struct json_reader reader = {.arena = cgroup->arena, .err = err};
    resources = json_read_object(&reader, resources, NULL);
    limits->settings = settings_read(&reader, resources, cgroup->dialect);
    limits->devices = device_rules_read(&reader, json_read_array(&reader, resources, "devices"));
    if (cgroup->planned && !find_denial(&limits->devices, true))
        limits->devices.count = 0;
    drop_unenforceable_devices(&reader, cgroup, &limits->devices);
    /* A list that only allows more would replace the denials with nothing. */
    if (!cgroup->planned && limits->devices.count && !device_rule_resets(limits->devices.items))
        json_reject(&reader, resources, "devices",
                    "replaces all rules, so it must start with one for all devices");
    if (!cgroup->dialect.unified)
        device_rules_check_v1(&reader, &limits->devices);
    return reader.failed ? -1 : 0;
}

bool limits_need(const struct limits *limits, const char *controllers)
{
    VECTOR_FOREACH (setting, &limits->settings)
        if (!(setting->flags & SETTING_LIFTS) &&
            (!controllers || controllers_include(controllers, setting->controller)))
            return true;
    return limits->devices.count && (!controllers || controllers_include(controllers, "devices"));
}

static int refuse(const struct cgroup *cgroup, const struct json *field, const char *controller,
                  struct error *err)
{
    const char *name = json_path(cgroup->arena, field);
    if (cgroup->disabled)
        return error_for_reason(REASON_CGROUPS_DISABLED, err,
                                "%s: needs cgroups, which are disabled", name);
    if (!cgroup->planned)
        return error_set(
            err,
            "%s: the container was created without a cgroup for it; create it again with the limit",
            name);
    error_set(err, "%s: no cgroup with the %s controller can be had; remove the limit", name,
              controller);
    if (host_is_privileged())
        return error_advise(err, "or mount that controller, writable, under " CGROUP_ROOT);
    error_word(REASON_NO_CGROUP, err);
    return -1;
}

/* Whether a v2 cgroup above has the controller, and we may hand it down from there. */
static bool can_enable(const struct cgroup *cgroup, const char *controller)
{
    struct arena *arena = cgroup->arena;
    const struct member *member = cgroup->members.items;
    if (!cgroup->dialect.unified || text_equal(controller, "cgroup"))
        return true;
    for (const char *folder = member->path; !text_equal(folder, member->folder.hierarchy);) {
        folder = path_parent(arena, folder);
        if (access(path_join(arena, folder, "cgroup.subtree_control"), W_OK) < 0) {
            if (errno != ENOENT)
                return false;
        } else if (control_offers(arena, folder, controller)) {
            return true;
        }
    }
    return false;
}

int limits_check(const struct cgroup *cgroup, const struct limits *limits, struct error *err)
{
    VECTOR_FOREACH (setting, &limits->settings)
        if (!(setting->flags & SETTING_LIFTS) && (!cgroup_member(cgroup, setting->controller) ||
                                                  !can_enable(cgroup, setting->controller)))
            return refuse(cgroup, setting->field, setting->controller, err);
    if (limits->devices.count && !cgroup_member(cgroup, "devices"))
        return refuse(cgroup, limits->devices.items->field, "devices", err);
    return 0;
}
