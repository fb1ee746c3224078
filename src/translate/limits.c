/* [limits]: a cgroup where one can be had, else resource limits and the init's watch. */
#include <inttypes.h>
#include <sys/param.h>

#include "oci/process.h"
#include "translate/translation.h"

#define TASK_CAP "the cap on tasks that every profile sets"

enum {
    /* The kernel counts threads too, so its cap only stops fork bombs. */
    LEAST_TASK_CAP = 4096,
    TASKS_PER_PROCESS = 16,
    MOST_TASKS = 4 * 1024 * 1024,
    CPU_PERIOD = 100000, /* microseconds */
};

static bool has_cgroup(const struct translation *t, const char *controller)
{
    const struct json *path = json_get(t->platform, "cgroupsPath");
    bool offered = t->host->uid == 0 || t->mode.finds_cgroup || (path && path->text && *path->text);
    return offered && t->mode.has_namespaces && t->host->can_limit(t->host, controller);
}

/* The object of linux.resources for this controller. */
static struct json *resource(struct translation *t, const char *controller)
{
    struct json *resources = json_ensure(t->arena, t->platform, "resources", JSON_OBJECT);
    return json_ensure(t->arena, resources, controller, JSON_OBJECT);
}

/* A raw setting of cgroup v2, such as the kubelet's, would win over the field. NULL for none. */
static struct json *raw_setting(const struct translation *t, const char *file)
{
    struct json *setting = json_get(json_get(json_get(t->platform, "resources"), "unified"), file);
    return setting && setting->type == JSON_STRING ? setting : NULL;
}

static void lower_raw(struct translation *t, const char *file, uint64_t most)
{
    struct json *setting = raw_setting(t, file);
    uint64_t given = 0;
    if (setting && !text_to_uint(setting->text, most, &given))
        setting->text = text_format(t->arena, "%" PRIu64, most);
}

/* "QUOTA [PERIOD]" */
static void lower_raw_bandwidth(struct translation *t, uint64_t period, uint64_t percent)
{
    struct json *setting = raw_setting(t, "cpu.max");
    if (!setting)
        return;
    string_list words = text_split(t->arena, setting->text, ' ');
    if (words.count > 1 && !text_to_uint(words.items[1], UINT32_MAX, &period))
        period = CPU_PERIOD;
    setting->text = words.items[0];
    lower_raw(t, "cpu.max", period / 100 * percent);
    setting->text = text_format(t->arena, "%s %" PRIu64, setting->text, period);
}

/* In a config, 0 and -1 mean no limit. */
static uint64_t lower(struct translation *t, struct json *object, const char *key, uint64_t value)
{
    value = MIN(value, json_number(object, key) ?: value);
    json_set(object, key, json_uint(t->arena, value));
    return value;
}

int translation_need_init(struct translation *t, const struct origin *origin)
{
    if (t->mode.has_namespaces && !(t->base.new_namespaces & CLONE_NEWPID))
        return translation_refuse(t, origin, NEEDS_OWN_PIDS);
    t->confinement.init = true;
    return 0;
}

/* Has the init enforce a limit. */
static int watch(struct translation *t, uint64_t *watched, uint64_t value,
                 const struct origin *origin)
{
    ceiling_lower(watched, value);
    return translation_need_init(t, origin);
}

static string_list scratch_folders(struct translation *t)
{
    string_list folders = {0};
    place_list places = view_sorted(t->view);
    bool has_overlay = false; /* all of them share one tmpfs */
    VECTOR_FOREACH (place, &places) {
        const struct content *is = &(*place)->is;
        if (is->overlay ? !has_overlay
                        : is->writable && text_equal(place_filesystem(*place), "tmpfs"))
            VECTOR_PUSH(t->arena, &folders, (*place)->path);
        has_overlay |= is->overlay;
    }
    return folders;
}

static bool has_memory_cgroup_v1(struct translation *t)
{
    VECTOR_FOREACH (mount, t->mounts) {
        if (!text_equal(mount->type, "cgroup"))
            continue;
        string_list options = text_split(t->arena, mount->super_options, ',');
        if (string_list_has(&options, "memory"))
            return true;
    }
    return false;
}

static int watch_memory(struct translation *t, const struct profile_number *limit)
{
    if (t->result->nests)
        return translation_refuse(
            t, &limit->origin,
            "beside the group `namespaces`, it needs cgroup v2, as the job could keep memory "
            "in a tmpfs that cannot be measured; remove one of the two");
    t->confinement.memory_folders = scratch_folders(t);
    t->confinement.memory_sockets = t->base.new_namespaces & CLONE_NEWNET;
    return watch(t, &t->confinement.memory, limit->value, &limit->origin);
}

static int limit_memory(struct translation *t, const struct profile_number *limit)
{
    if (!has_cgroup(t, "memory"))
        return watch_memory(t, limit);
    /* Cgroup v1 has no hard limit for the buffers of TCP and UDP, so the init watches too. */
    if (t->mode.finds_cgroup && has_memory_cgroup_v1(t) && watch_memory(t, limit) < 0)
        return -1;
    struct json *memory = resource(t, "memory");
    lower_raw(t, "memory.max", limit->value);
    lower_raw(t, "memory.swap.max", 0);
    ceiling_lower(&t->confinement.ceilings.memory, limit->value);
    /* "swap" is memory and swap together. */
    json_set(memory, "swap", json_uint(t->arena, lower(t, memory, "limit", limit->value)));
    return 0;
}

static int limit_cpu(struct translation *t, const struct profile_number *percent)
{
    if (!has_cgroup(t, "cpu"))
        return translation_refuse(t, &percent->origin,
                                  "needs a cgroup with the cpu controller, and none can be had "
                                  "here; delegate one to this account, or use limits.num_cpus");
    struct json *cpu = resource(t, "cpu");
    ceiling_lower(&t->confinement.ceilings.cpu_percent, percent->value);
    uint64_t period = json_number(cpu, "period") ?: CPU_PERIOD;
    json_set(cpu, "period", json_uint(t->arena, period));
    lower(t, cpu, "quota", period / 100 * percent->value);
    lower_raw_bandwidth(t, period, percent->value);
    return 0;
}

/* The cores that we may run on, less those that an earlier profile or the engine excludes. */
static int find_usable_cores(struct translation *t, string_list *usable)
{
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    const cpu_set_t *engines =
        oci_number_set_read(&reader, json_get(json_get(t->platform, "resources"), "cpu"), "cpus");
    string_list ours = t->confinement.cpus.count ? t->confinement.cpus : t->host->cpus(t->host);
    VECTOR_FOREACH (name, &ours) {
        uint64_t core = 0;
        if (!engines || (text_to_uint(*name, CPU_SETSIZE - 1, &core) && CPU_ISSET(core, engines)))
            VECTOR_PUSH(t->arena, usable, *name);
    }
    return reader.failed ? -1 : 0;
}

static int pin_to_cores(struct translation *t, const struct profile *policy)
{
    const struct profile_numbers *cores = &policy->limits.cpu_cores;
    const struct profile_number *count = &policy->limits.num_cpus;
    string_list usable = {0};
    if (find_usable_cores(t, &usable) < 0)
        return -1;

    string_list chosen = cores->values.count ? (string_list){0} : usable;
    VECTOR_FOREACH (core, &cores->values) {
        const char *name = text_format(t->arena, "%" PRIu64, *core);
        if (!string_list_has(&usable, name))
            return translation_refuse(t, &cores->origin,
                                      "core %s is not available here; choose among %s", name,
                                      text_join(t->arena, &usable, ", "));
        if (!string_list_has(&chosen, name))
            VECTOR_PUSH(t->arena, &chosen, name);
    }
    if (count->origin.key && count->value > chosen.count &&
        (!t->mode.engine_has_limits || !chosen.count))
        return translation_refuse(t, &count->origin, "only %zu cores can be used; ask for no more",
                                  chosen.count);
    if (count->origin.key)
        chosen.count = MIN(chosen.count, count->value);
    t->confinement.cpus = chosen;
    return 0;
}

static int cap_tasks(struct translation *t)
{
    uint64_t processes = MIN(t->confinement.processes, MOST_TASKS / TASKS_PER_PROCESS);
    uint64_t cap = MAX(LEAST_TASK_CAP, processes * TASKS_PER_PROCESS);

    /* The resource limit counts within a user namespace, and never binds the host's root. */
    if (t->host->uid != 0 && t->mode.has_namespaces &&
        (t->mode.runs_as_caller || !has_cgroup(t, "pids"))) {
        translation_lower_rlimit(t, "RLIMIT_NPROC", MIN(cap, t->host->tasks.rlim_cur));
        return 0;
    }
    if (!has_cgroup(t, "pids"))
        return processes || watch(t, &t->confinement.processes, cap, NULL) == 0
                   ? 0
                   : error_context(t->err, TASK_CAP);

    t->confinement.ceilings.tasks = cap;
    lower(t, resource(t, "pids"), "limit", cap);
    lower_raw(t, "pids.max", cap);
    return 0;
}

/* An engine's own limit takes the place of the one that the program would inherit from us. */
static void limit_open_files(struct translation *t, uint64_t value)
{
    uint64_t inherited = t->host->open_files.rlim_cur;
    JSON_FOREACH (limit, json_get(t->process, "rlimits"))
        if (text_equal(json_get(limit, "type")->text, "RLIMIT_NOFILE"))
            inherited = value;
    translation_lower_rlimit(t, "RLIMIT_NOFILE", MIN(value, inherited));
}

static int apply_limits(struct translation *t, const struct profile *policy)
{
    const struct profile_number *processes = &policy->limits.processes;
    if (policy->limits.open_files.origin.key)
        limit_open_files(t, policy->limits.open_files.value);
    if (processes->origin.key &&
        watch(t, &t->confinement.processes, processes->value, &processes->origin) < 0)
        return -1;
    if (policy->limits.memory.origin.key && limit_memory(t, &policy->limits.memory) < 0)
        return -1;
    if (policy->limits.cpu.origin.key && limit_cpu(t, &policy->limits.cpu) < 0)
        return -1;
    if (policy->limits.cpu_cores.values.count || policy->limits.num_cpus.origin.key)
        return pin_to_cores(t, policy);
    return 0;
}

int translate_limits(struct translation *t)
{
    VECTOR_FOREACH (policy, &t->policies)
        if (apply_limits(t, *policy) < 0)
            return -1;
    return cap_tasks(t);
}

/* podman 5 sends all its limits again with any update, and behind the hook nobody lowers them. */
int refuse_higher_limits(struct translation *t)
{
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    const struct json *resources = json_get(json_get(t->request->base, "linux"), "resources");
    const struct json *memory = json_get(resources, "memory");
    const struct json *cpu = json_get(resources, "cpu");
    const struct ceilings *ceilings = &t->confinement.ceilings;
    uint64_t period = json_read_uint(&reader, cpu, "period", UINT32_MAX, 0) ?: CPU_PERIOD;
    const struct {
        const struct json *field;
        uint64_t ceiling;
        const char *key, *flag;
    } limits[] = {
        {json_get(memory, "limit"), ceilings->memory, "memory", "--memory"},
        {json_get(memory, "swap"), ceilings->memory, "memory", "--memory-swap"},
        {json_get(cpu, "quota"), period * ceilings->cpu_percent / 100, "cpu", "--cpu-quota"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(limits); i++) {
        int64_t given = json_read_int(&reader, limits[i].field, NULL, -1, INT64_MAX, 0);
        if (limits[i].ceiling && (uint64_t)given > limits[i].ceiling) /* as -1, no limit, is */
            json_reject(&reader, limits[i].field, NULL,
                        "is above the profile's limits.%s, and the engine's `update` would put it "
                        "back; give %s at most %" PRIu64 OR_OUR_RUNTIME,
                        limits[i].key, limits[i].flag, limits[i].ceiling);
    }
    return reader.failed ? -1 : 0;
}
