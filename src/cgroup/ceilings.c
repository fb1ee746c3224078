/* Keeps an update below the container's ceilings. Working on files covers `unified` too. */
#include <inttypes.h>
#include <sys/param.h>

#include "cgroup/control.h"
#include "cgroup/internal.h"
#include "oci/process.h"

enum {
    /* The kernel's bounds for a quota and a period, in microseconds. */
    LEAST_CPU_TIME = 1000,
    LONGEST_PERIOD = 1000 * 1000,
};

struct lowering {
    struct json_reader reader;
    const struct cgroup *cgroup;
    setting_list result;
};

static uint64_t read_amount(struct lowering *lowering, const struct json *field, const char *text)
{
    uint64_t amount = UINT64_MAX;
    if (!text_equal(text, "max") && !text_equal(text, "-1") &&
        !text_to_uint(text, UINT64_MAX, &amount))
        json_reject(&lowering->reader, field, NULL,
                    "cannot be compared with this container's ceiling; write a plain number");
    return amount;
}

static void add(struct lowering *lowering, struct setting setting, const char *file,
                const char *value)
{
    setting.file = file;
    setting.value = value;
    setting.flags &= ~(unsigned)(SETTING_LIFTS | SETTING_PERIOD_ONLY);
    VECTOR_PUSH(lowering->reader.arena, &lowering->result, setting);
}

static const char *decimal(struct lowering *lowering, uint64_t number)
{
    return text_format(lowering->reader.arena, "%" PRIu64, number);
}

/* Returns whether the setting is one that the ceilings on memory and tasks bear on. */
static bool lower_amount(struct lowering *lowering, struct setting setting,
                         const struct ceilings *ceilings)
{
    const struct {
        const char *file;
        uint64_t ceiling, most;
        unsigned flags;
    } files[] = {
        {"memory.limit_in_bytes", ceilings->memory, ceilings->memory, 0},
        {"memory.max", ceilings->memory, ceilings->memory, 0},
        {"memory.memsw.limit_in_bytes", ceilings->memory, ceilings->memory, SETTING_SWAP},
        {"memory.swap.max", ceilings->memory, 0, SETTING_SWAP},
        {"pids.max", ceilings->tasks, ceilings->tasks, 0},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (!files[i].ceiling || !text_equal(setting.file, files[i].file))
            continue;
        uint64_t amount = read_amount(lowering, setting.field, setting.value);
        setting.flags |= files[i].flags;
        add(lowering, setting, setting.file, decimal(lowering, MIN(amount, files[i].most)));
        return true;
    }
    return false;
}

struct bandwidth {
    uint64_t quota, period;
};

static const char *const bandwidth_files[] = {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"};

/* Returns whether the setting is a part of the bandwidth. */
static bool read_bandwidth(struct lowering *lowering, const struct setting *setting,
                           struct bandwidth *bandwidth)
{
    string_list words = control_words(lowering->reader.arena, setting->value);
    bool is_period =
        text_equal(setting->file, "cpu.cfs_period_us") || setting->flags & SETTING_PERIOD_ONLY;
    if (!is_period && !text_equal(setting->file, "cpu.cfs_quota_us") &&
        !text_equal(setting->file, "cpu.max"))
        return false;
    for (size_t i = 0; i < words.count; i++)
        *(is_period || i ? &bandwidth->period : &bandwidth->quota) =
            read_amount(lowering, setting->field, words.items[i]);
    return true;
}

static struct bandwidth present_bandwidth(struct lowering *lowering)
{
    struct bandwidth present = {UINT64_MAX, 0};
    const struct member *member = cgroup_joined_member(lowering->cgroup, "cpu");
    for (size_t i = 0; member && i < ARRAY_LENGTH(bandwidth_files); i++) {
        const char *file = bandwidth_files[i];
        const char *value = control_peek(lowering->reader.arena, member->path, file);
        read_bandwidth(lowering, &(struct setting){.file = file, .value = value}, &present);
    }
    return present;
}

/* Checked here, since the kernel could take one of v1's two files and refuse the other. */
static void lower_bandwidth(struct lowering *lowering, const struct setting *setting,
                            struct bandwidth present, struct bandwidth wanted, uint64_t percent)
{
    uint64_t quota = MIN(wanted.quota, MIN(wanted.period, LONGEST_PERIOD) * percent / 100);
    if (quota < LEAST_CPU_TIME || wanted.period < LEAST_CPU_TIME || wanted.period > LONGEST_PERIOD)
        json_reject(&lowering->reader, setting->field, NULL,
                    "this container may use %" PRIu64 " %% of a core; give a period of at most a "
                    "second, and a quota within that share of at least %d microseconds",
                    percent, LEAST_CPU_TIME);

    if (lowering->cgroup->dialect.unified) {
        add(lowering, *setting, "cpu.max",
            text_format(lowering->reader.arena, "%" PRIu64 " %" PRIu64, quota, wanted.period));
        return;
    }
    /* In the order in which the share is never higher in between. */
    if (wanted.period > present.period)
        add(lowering, *setting, "cpu.cfs_period_us", decimal(lowering, wanted.period));
    add(lowering, *setting, "cpu.cfs_quota_us", decimal(lowering, quota));
    if (wanted.period < present.period)
        add(lowering, *setting, "cpu.cfs_period_us", decimal(lowering, wanted.period));
}

/* A change of cpuset resets the affinity of its processes, so it gets only the pinned cores. */
static void lower_cores(struct lowering *lowering, const struct setting *setting,
                        const string_list *pinned)
{
    struct arena *arena = lowering->reader.arena;
    const cpu_set_t *wanted = text_equal(setting->file, "cpuset.cpus")
                                  ? oci_number_set_read(&lowering->reader, setting->field, NULL)
                                  : NULL;
    VECTOR_FOREACH (core, pinned)
        if (wanted && !CPU_ISSET(control_number(*core), wanted))
            json_reject(&lowering->reader, setting->field, NULL,
                        "this container is pinned to the cores %s; include them",
                        text_join(arena, pinned, ","));
    add(lowering, *setting, "cpuset.cpus", text_join(arena, pinned, ","));
    if (!text_equal(setting->file, "cpuset.cpus"))
        VECTOR_PUSH(arena, &lowering->result, *setting);
}

int settings_lower(const struct cgroup *cgroup, setting_list *settings,
                   const struct confinement *bounds, struct error *err)
{
    struct lowering lowering = {.reader = {.arena = cgroup->arena, .err = err}, .cgroup = cgroup};
    uint64_t percent = bounds->ceilings.cpu_percent;
    const struct bandwidth present = percent ? present_bandwidth(&lowering) : (struct bandwidth){0};
    struct bandwidth wanted = present;
    const struct setting *of_bandwidth = NULL;

    VECTOR_FOREACH (setting, settings) {
        if (percent && read_bandwidth(&lowering, setting, &wanted))
            of_bandwidth = setting;
        else if (bounds->cpus.count && text_equal(setting->controller, "cpuset"))
            lower_cores(&lowering, setting, &bounds->cpus);
        else if (!lower_amount(&lowering, *setting, &bounds->ceilings))
            VECTOR_PUSH(cgroup->arena, &lowering.result, *setting);
    }
    if (of_bandwidth)
        lower_bandwidth(&lowering, of_bandwidth, present, wanted, percent);
    *settings = lowering.result;
    return lowering.reader.failed ? -1 : 0;
}
