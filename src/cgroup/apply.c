/* Puts limits in force, on new cgroups and on those of a running container. */
#include "base/path.h"
#include "cgroup/control.h"
#include "cgroup/host.h"
#include "cgroup/internal.h"
#include "format/log.h"

/* Gives a v2 cgroup the controller, by enabling it in each cgroup above that lacks it. */
static int enable(struct arena *arena, const struct member *member, const char *controller,
                  struct error *err)
{
    string_list above = {0};
    for (const char *folder = member->path; !control_offers(arena, folder, controller);) {
        if (text_equal(folder, member->folder.hierarchy))
            return error_set(err, "%s has no %s controller", folder, controller);
        folder = path_parent(arena, folder);
        VECTOR_PUSH(arena, &above, folder);
    }
    const char *change = text_format(arena, "+%s", controller);
    while (above.count) {
        if (control_write(arena, above.items[--above.count], "cgroup.subtree_control", change,
                          err) == 0)
            continue;
        return err->code != EBUSY ? -1
                                  : error_advise(err, "a cgroup that holds processes cannot hand "
                                                      "controllers down; set linux.cgroupsPath");
    }
    return 0;
}

/* Warns if the kernel ignored the value. It is only a reclaim hint that engines send: no error. */
static void warn_if_ignored(struct arena *arena, const char *folder, const struct setting *setting)
{
    if (control_number(control_peek(arena, folder, setting->file)) > control_number(setting->value))
        log_warning("%s: has no effect with this kernel's cgroup v1; it does on v2",
                    json_path(arena, setting->field));
}

static int write_value(struct arena *arena, const char *folder, const struct setting *setting,
                       struct error *err)
{
    const char *value = setting->value;
    if (setting->flags & SETTING_PERIOD_ONLY) {
        const char *present = control_read(arena, folder, setting->file, err);
        if (!present)
            return -1;
        value = text_format(arena, "%.*s %s", (int)strcspn(present, " "), present, value);
    }
    if (setting->flags & SETTING_ABOVE_USAGE) {
        const char *used = control_peek(arena, folder, "memory.current");
        if (control_number(used) > control_number(value))
            return error_set(err, "is less than the %s bytes that are in use", used);
    }
    if (control_write(arena, folder, setting->file, value, err) == 0) {
        if (setting->flags & SETTING_OBSOLESCENT)
            warn_if_ignored(arena, folder, setting);
        return 0;
    }
    if (setting->other_file && (err->code == ENOENT || err->code == EOPNOTSUPP))
        return control_write(arena, folder, setting->other_file, setting->other_value, err);
    return -1;
}

static int apply_setting(struct cgroup *cgroup, const struct setting *setting, struct error *err)
{
    const struct member *member = cgroup_joined_member(cgroup, setting->controller);
    bool lifts = setting->flags & SETTING_LIFTS;
    if (!member) /* limits_check allows this only for a SETTING_LIFTS */
        return 0;
    /* Usually the controller is there already, and asking would cost more than trying. */
    if (write_value(cgroup->arena, member->path, setting, err) == 0)
        return 0;
    if (err->code != ENOENT)
        return -1;
    if (lifts || (setting->flags & SETTING_OPTIONAL))
        return 0;

    if (member_is_v2(member) && !text_equal(setting->controller, "cgroup") &&
        enable(cgroup->arena, member, setting->controller, err) < 0)
        return -1;
    if (write_value(cgroup->arena, member->path, setting, err) == 0)
        return 0;
    if (err->code != ENOENT)
        return -1;
    if (!(setting->flags & SETTING_SWAP))
        return error_advise(err, "this kernel has no such limit, so remove it");
    if (host_has_swap())
        return error_set(err, "this machine has swap, and its kernel does not account for it; "
                              "boot with swapaccount=1, or turn swap off");
    return 0;
}

static int apply_settings(struct cgroup *cgroup, const setting_list *settings, struct error *err)
{
    /*
     * The kernel checks some values against others (memory and swap, a quota and its period or
     * burst), and which must go first depends on the old ones. So a refused one gets a second turn.
     */
    setting_list queue = {0};
    VECTOR_EXTEND(cgroup->arena, &queue, settings);
    for (size_t at = 0; at < queue.count; at++) {
        struct setting setting = queue.items[at];
        if (apply_setting(cgroup, &setting, err) == 0)
            continue;
        if (err->code != EINVAL || at >= settings->count)
            return error_context(err, "%s", json_path(cgroup->arena, setting.field));
        VECTOR_PUSH(cgroup->arena, &queue, setting);
    }
    return settings->count && cgroup->members.count ? pin_make(cgroup, err) : 0;
}

static int apply_devices(struct cgroup *cgroup, const device_rules *rules, struct error *err)
{
    struct member *member = cgroup_member(cgroup, "devices");
    if (!rules->count)
        return 0;
    __typeof__(devices_apply_v1) *apply =
        member_is_v2(member) ? devices_apply_v2 : devices_apply_v1;
    if (apply(cgroup->arena, member->path, rules, err) < 0)
        return error_context(err, "linux.resources.devices");
    return 0;
}

/* What a limit allows, as a number that is less for a tighter one. */
static double allowance(const char *value)
{
    const char *period = strchr(value, ' ');
    return (double)control_number(value) / (period ? (double)control_number(period) : 1);
}

/* Lowers our limits to those of `left`, a cgroup of the caller's that ours is not below. */
static int inherit_limits(struct cgroup *cgroup, const char *left, struct error *err)
{
    static const char *const files[] = {"memory.max", "memory.high", "memory.swap.max",
                                        "pids.max",   "cpu.max",     "cpuset.cpus"};
    struct arena *arena = cgroup->arena;
    const struct member *member = cgroup->members.items;
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        const char *theirs = control_peek(arena, left, files[i]);
        if (!theirs || !*theirs || text_after(theirs, "max"))
            continue;
        const char *controller = text_copy(arena, files[i], strcspn(files[i], "."));
        const char *ours = enable(arena, member, controller, err) == 0
                               ? control_peek(arena, member->path, files[i])
                               : NULL;
        bool looser =
            ours &&
            (!*ours || (!text_equal(controller, "cpuset") && allowance(theirs) < allowance(ours)));
        if (looser && control_write(arena, member->path, files[i], theirs, err) < 0)
            return error_context(err, "keep to the limits of %s", left);
    }
    return 0;
}

/* Enables controllers now, for statistics and so that a later limit counts earlier memory. */
static void enable_accounting(struct cgroup *cgroup)
{
    static const char *const controllers[] = {"memory", "pids", "cpu", "io"};
    /* cpu and io change how siblings are scheduled, so only a named cgroup or scope gets them. */
    size_t count = cgroup->claim || cgroup->scope.unit ? ARRAY_LENGTH(controllers) : 2;
    struct error ignored;
    for (size_t i = 0; i < count; i++)
        enable(cgroup->arena, cgroup->members.items, controllers[i], &ignored);
}

int limits_apply_first(struct cgroup *cgroup, struct error *err)
{
    if (cgroup->dialect.unified && !cgroup->limits_only)
        enable_accounting(cgroup);
    if (apply_settings(cgroup, &cgroup->limits.settings, err) < 0)
        return -1;
    VECTOR_FOREACH (left, &cgroup->left_behind)
        if (inherit_limits(cgroup, *left, err) < 0)
            return -1;
    return apply_devices(cgroup, &cgroup->limits.devices, err);
}

static int join_spares(struct cgroup *cgroup, const struct limits *limits, struct error *err)
{
    VECTOR_FOREACH (member, &cgroup->members)
        if (limits_need(limits, member->folder.controllers) &&
            member_join_late(cgroup, member, err) < 0)
            return -1;
    return 0;
}

/* A limit on swap counts memory too, so one that comes alone goes with the present limit. */
static const struct json *with_memory_limit(const struct cgroup *cgroup,
                                            const struct json *resources)
{
    struct arena *arena = cgroup->arena;
    const struct json *memory = json_get(resources, "memory"), *given = json_get(memory, "limit");
    const struct member *member = cgroup_joined_member(cgroup, "memory");
    if (!member || !json_get(memory, "swap") || (given && !text_equal(given->text ?: "", "0")))
        return resources;
    const char *file = member_is_v2(member) ? "memory.max" : "memory.limit_in_bytes";
    uint64_t present = control_number(control_peek(arena, member->path, file));
    if (!present || present > INT64_MAX / 2) /* v1 shows no limit as a very large one */
        return resources;
    struct json *copy = json_copy(arena, resources);
    json_set(json_get(copy, "memory"), "limit", json_uint(arena, present));
    return copy;
}

int cgroup_update(struct cgroup *cgroup, const struct json *resources,
                  const struct confinement *bounds, struct error *err)
{
    struct limits limits;
    if (limits_read(cgroup, with_memory_limit(cgroup, resources), &limits, err) < 0 ||
        settings_lower(cgroup, &limits.settings, bounds, err) < 0 ||
        limits_check(cgroup, &limits, err) < 0 || join_spares(cgroup, &limits, err) < 0 ||
        apply_settings(cgroup, &limits.settings, err) < 0)
        return -1;
    if (!limits.devices.count || cgroup->dialect.unified || cgroup_is_frozen(cgroup))
        return apply_devices(cgroup, &limits.devices, err);

    /* v1 takes rules one by one, and between the first and the last even /dev/null is denied. */
    if (cgroup_set_frozen(cgroup, true, err) < 0)
        return -1;
    struct error thaw_error;
    int applied = apply_devices(cgroup, &limits.devices, err);
    int thawed = cgroup_set_frozen(cgroup, false, applied < 0 ? &thaw_error : err);
    return applied < 0 ? applied : thawed;
}
