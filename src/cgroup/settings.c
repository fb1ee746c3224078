#include "cgroup/settings.h"

#include <inttypes.h>
#include <math.h>

enum {
    LEAST_SHARES = 2,
    MOST_SHARES = 262144,
    LEAST_BLKIO_WEIGHT = 10,
    MOST_BLKIO_WEIGHT = 1000,
    MOST_WEIGHT = 10000,
};

struct conversion {
    struct json_reader *reader;
    struct arena *arena;
    struct settings_dialect dialect;
    setting_list settings;
};

struct resource;
typedef void translate_fn(struct conversion *to, const struct resource *resource,
                          const struct json *field);

struct resource {
    const char *section, *key; /* without a key, the section itself */
    translate_fn *translate;
    const char *v1_file, *v2_file; /* NULL where that version has no such limit */
    const char *io_key;            /* in io.max */
};

/* The curve that takes the least, the default and the most of v1 to those of v2. */
uint64_t cpu_shares_to_weight(uint64_t shares)
{
    if (shares <= LEAST_SHARES)
        return 1;
    if (shares >= MOST_SHARES)
        return MOST_WEIGHT;
    double bits = log2((double)shares);
    return (uint64_t)ceil(pow(10, (bits - 1) * (bits + 126) / 612));
}

uint64_t blkio_weight_to_io_weight(uint64_t weight)
{
    return 1 + (weight - LEAST_BLKIO_WEIGHT) * (MOST_WEIGHT - 1) /
                   (MOST_BLKIO_WEIGHT - LEAST_BLKIO_WEIGHT);
}

static const char *file_of(const struct conversion *to, const struct resource *resource)
{
    return to->dialect.unified ? resource->v2_file : resource->v1_file;
}

static struct setting *add_file(struct conversion *to, const struct json *field, const char *file,
                                const char *value, unsigned flags)
{
    const char *controller = text_copy(to->arena, file, strcspn(file, "."));
    VECTOR_PUSH(to->arena, &to->settings,
                (struct setting){field, controller, file, value, .flags = flags});
    return &to->settings.items[to->settings.count - 1];
}

static struct setting *add(struct conversion *to, const struct resource *resource,
                           const struct json *field, const char *value, unsigned flags)
{
    const char *file = file_of(to, resource);
    if (!file && !(flags & SETTING_LIFTS))
        json_reject(to->reader, field, NULL, "cannot be enforced %s; remove it",
                    resource->v1_file ? "on cgroup v2" : "since Linux dropped it");
    return file ? add_file(to, field, file, value, flags) : ARENA_NEW(to->arena, struct setting);
}

static const char *decimal(struct conversion *to, uint64_t number)
{
    return text_format(to->arena, "%" PRIu64, number);
}

static uint64_t read_count(struct conversion *to, const struct json *object, const char *key)
{
    return json_read_uint(to->reader, object, key, UINT64_MAX, 0);
}

/* -1 is no limit. Engines write 0 for a field that their user left alone. */
static int64_t read_limit(struct conversion *to, const struct json *object, const char *key)
{
    return json_read_int(to->reader, object, key, -1, INT64_MAX, 0);
}

static void add_limit(struct conversion *to, const struct resource *resource,
                      const struct json *field, int64_t limit, unsigned flags)
{
    if (limit < 0)
        add(to, resource, field, to->dialect.unified ? "max" : "-1", SETTING_LIFTS);
    else
        add(to, resource, field, decimal(to, (uint64_t)limit), flags);
}

static void limit(struct conversion *to, const struct resource *resource, const struct json *field)
{
    int64_t value = read_limit(to, field, NULL);
    if (value)
        add_limit(to, resource, field, value, 0);
}

static void unless_zero(struct conversion *to, const struct resource *resource,
                        const struct json *field)
{
    uint64_t value = read_count(to, field, NULL);
    if (value)
        add(to, resource, field, decimal(to, value), 0);
}

static void zero_is_off(struct conversion *to, const struct resource *resource,
                        const struct json *field)
{
    uint64_t value = read_count(to, field, NULL);
    add(to, resource, field, decimal(to, value), value ? 0 : SETTING_LIFTS);
}

static void boolean(struct conversion *to, const struct resource *resource,
                    const struct json *field)
{
    bool on = json_read_bool(to->reader, field, NULL);
    add(to, resource, field, on ? "1" : "0", on ? 0 : SETTING_LIFTS);
}

static void text(struct conversion *to, const struct resource *resource, const struct json *field)
{
    const char *value = json_need_string(to->reader, field, NULL);
    if (*value)
        add(to, resource, field, value, 0);
}

static void memory_limit(struct conversion *to, const struct resource *resource,
                         const struct json *field)
{
    int64_t bytes = read_limit(to, field, NULL);
    /* v1 makes this check by itself. */
    bool check = json_read_bool(to->reader, field->parent, "checkBeforeUpdate");
    if (bytes)
        add_limit(to, resource, field, bytes,
                  check && to->dialect.unified ? SETTING_ABOVE_USAGE : 0);
    /* v1 lets memory be no larger than memory and swap together. */
    if (bytes < 0 && !to->dialect.unified && !read_limit(to, field->parent, "swap"))
        add_file(to, field, "memory.memsw.limit_in_bytes", "-1", SETTING_LIFTS);
}

/* The config, like v1, limits memory and swap together; v2 limits swap alone. */
static void memory_swap(struct conversion *to, const struct resource *resource,
                        const struct json *field)
{
    int64_t both = read_limit(to, field, NULL);
    int64_t memory = read_limit(to, field->parent, "limit");
    if (both > 0 && (memory <= 0 || both < memory))
        json_reject(to->reader, field, NULL,
                    "counts memory and swap together; give a memory.limit that is no larger");
    else if (both > 0 && to->dialect.unified)
        add_limit(to, resource, field, both - memory, SETTING_SWAP);
    else if (both)
        add_limit(to, resource, field, both, SETTING_SWAP);
}

/* On v2, -1 becomes a memory.low of 0, since "max" would protect all memory from reclaim. */
static void memory_reservation(struct conversion *to, const struct resource *resource,
                               const struct json *field)
{
    int64_t bytes = read_limit(to, field, NULL);
    if (to->dialect.unified && bytes < 0)
        add(to, resource, field, "0", SETTING_LIFTS);
    else if (bytes)
        add_limit(to, resource, field, bytes, to->dialect.unified ? 0 : SETTING_OBSOLESCENT);
}

static void memory_swappiness(struct conversion *to, const struct resource *resource,
                              const struct json *field)
{
    add(to, resource, field, decimal(to, json_read_uint(to->reader, field, NULL, 100, 0)), 0);
}

/* Accounting is hierarchical on every kernel that we run on. */
static void always_on(struct conversion *to, const struct resource *resource,
                      const struct json *field)
{
    (void)resource;
    if (!json_read_bool(to->reader, field, NULL))
        json_reject(to->reader, field, NULL, "cannot be turned off since Linux 5.11; remove it");
}

static void cpu_shares(struct conversion *to, const struct resource *resource,
                       const struct json *field)
{
    uint64_t shares = read_count(to, field, NULL);
    if (shares)
        add(to, resource, field,
            decimal(to, to->dialect.unified ? cpu_shares_to_weight(shares) : shares), 0);
}

static void cpu_period(struct conversion *to, const struct resource *resource,
                       const struct json *field)
{
    uint64_t period = read_count(to, field, NULL);
    if (!to->dialect.unified)
        unless_zero(to, resource, field);
    else if (period && !read_limit(to, field->parent, "quota"))
        add(to, resource, field, decimal(to, period), SETTING_PERIOD_ONLY);
}

static void cpu_quota(struct conversion *to, const struct resource *resource,
                      const struct json *field)
{
    uint64_t period = read_count(to, field->parent, "period");
    limit(to, resource, field);
    if (to->dialect.unified && period && read_limit(to, field, NULL)) {
        struct setting *quota = &to->settings.items[to->settings.count - 1];
        quota->value = text_format(to->arena, "%s %" PRIu64, quota->value, period);
    }
}

static void pids_limit(struct conversion *to, const struct resource *resource,
                       const struct json *field)
{
    int64_t tasks = read_limit(to, field, NULL);
    if (tasks > 0 || (tasks == 0 && to->dialect.zero_pids_is_a_limit))
        add_limit(to, resource, field, tasks, 0);
    else
        add(to, resource, field, "max", SETTING_LIFTS);
}

/* "MAJOR:MINOR " */
static const char *block_device(struct conversion *to, const struct json *item)
{
    json_require(to->reader, item, "major");
    json_require(to->reader, item, "minor");
    return text_format(to->arena, "%" PRIu64 ":%" PRIu64 " ",
                       json_read_uint(to->reader, item, "major", UINT32_MAX, 0),
                       json_read_uint(to->reader, item, "minor", UINT32_MAX, 0));
}

static void add_weight(struct conversion *to, const struct resource *resource,
                       const struct json *field, const char *device)
{
    uint64_t weight = json_read_uint(to->reader, field, NULL, UINT16_MAX, 0);
    if (!weight)
        return;
    if (weight < LEAST_BLKIO_WEIGHT || weight > MOST_BLKIO_WEIGHT) {
        json_reject(to->reader, field, NULL, "must be from %d to %d", LEAST_BLKIO_WEIGHT,
                    MOST_BLKIO_WEIGHT);
        return;
    }
    struct setting *setting =
        add(to, resource, field, text_format(to->arena, "%s%" PRIu64, device, weight), 0);
    if (to->dialect.unified) {
        setting->other_file = "io.weight";
        setting->other_value =
            text_format(to->arena, "%s%" PRIu64, device, blkio_weight_to_io_weight(weight));
    }
}

static void io_weight(struct conversion *to, const struct resource *resource,
                      const struct json *field)
{
    add_weight(to, resource, field, "");
}

static void io_device_weights(struct conversion *to, const struct resource *resource,
                              const struct json *field)
{
    JSON_FOREACH (item, json_read_array(to->reader, field, NULL)) {
        const struct json *device = json_read_object(to->reader, item, NULL);
        if (!json_get(device, "weight") && !json_get(device, "leafWeight"))
            json_reject(to->reader, item, "weight", "is required");
        add_weight(to, resource, json_get(device, "weight"), block_device(to, device));
        unless_zero(to, &(struct resource){0}, json_get(device, "leafWeight"));
    }
}

static void io_throttles(struct conversion *to, const struct resource *resource,
                         const struct json *field)
{
    JSON_FOREACH (item, json_read_array(to->reader, field, NULL)) {
        const struct json *device = json_read_object(to->reader, item, NULL);
        json_require(to->reader, device, "rate");
        uint64_t rate = read_count(to, device, "rate");
        const char *value = decimal(to, rate);
        if (to->dialect.unified)
            value = text_format(to->arena, "%s=%s", resource->io_key, rate ? value : "max");
        add(to, resource, item, text_format(to->arena, "%s%s", block_device(to, device), value),
            rate ? 0 : SETTING_LIFTS);
    }
}

static bool is_page_size(const char *size)
{
    const char *unit = size + strspn(size, "0123456789");
    return unit > size && *unit && strchr("KMG", *unit) && text_equal(unit + 1, "B");
}

/* Limiting reservations too makes mmap fail, where a limit on faults alone ends in SIGBUS. */
static void huge_pages(struct conversion *to, const struct resource *resource,
                       const struct json *field)
{
    const char *suffix = file_of(to, resource);
    JSON_FOREACH (item, json_read_array(to->reader, field, NULL)) {
        const struct json *pages = json_read_object(to->reader, item, NULL);
        const char *size = json_need_string(to->reader, pages, "pageSize");
        if (!is_page_size(size))
            json_reject(to->reader, item, "pageSize", "must be a size such as 64KB, 2MB or 1GB");
        json_require(to->reader, pages, "limit");
        const char *bytes = decimal(to, read_count(to, pages, "limit"));
        add_file(to, item, text_format(to->arena, "hugetlb.%s.%s", size, suffix), bytes, 0);
        add_file(to, item, text_format(to->arena, "hugetlb.%s.rsvd.%s", size, suffix), bytes,
                 SETTING_OPTIONAL);
    }
}

static void check_device_name(struct conversion *to, const struct json *field, const char *name)
{
    if (!*name || strpbrk(name, " \t\n"))
        json_reject(to->reader, field, NULL, "a device's name must be one word");
}

static void network_priorities(struct conversion *to, const struct resource *resource,
                               const struct json *field)
{
    JSON_FOREACH (item, json_read_array(to->reader, field, NULL)) {
        const struct json *interface = json_read_object(to->reader, item, NULL);
        const char *name = json_need_string(to->reader, interface, "name");
        check_device_name(to, item, name);
        json_require(to->reader, interface, "priority");
        uint64_t priority = json_read_uint(to->reader, interface, "priority", UINT32_MAX, 0);
        add(to, resource, item, text_format(to->arena, "%s %" PRIu64, name, priority), 0);
    }
}

static void rdma(struct conversion *to, const struct resource *resource, const struct json *field)
{
    static const char *const names[][2] = {{"hcaHandles", "hca_handle"},
                                           {"hcaObjects", "hca_object"}};
    JSON_FOREACH (item, json_read_object(to->reader, field, NULL)) {
        const struct json *device = json_read_object(to->reader, item, NULL);
        check_device_name(to, item, item->key);
        if (!json_get(device, names[0][0]) && !json_get(device, names[1][0]))
            json_reject(to->reader, item, NULL, "needs hcaHandles, hcaObjects or both");
        for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
            const struct json *count = json_get(device, names[i][0]);
            if (count)
                add(to, resource, count,
                    text_format(to->arena, "%s %s=%" PRIu64, item->key, names[i][1],
                                json_read_uint(to->reader, count, NULL, UINT32_MAX, 0)),
                    0);
        }
    }
}

/* The other files of the core move, freeze or kill processes, or change what the cgroup is. */
static bool is_a_limit(const char *file)
{
    if (text_after(file, "cgroup."))
        return text_after(file, "cgroup.max.") || text_equal(file, "cgroup.pressure");
    return *file != '.' && strchr(file, '.') && !strchr(file, '/');
}

static void unified(struct conversion *to, const struct resource *resource,
                    const struct json *field)
{
    (void)resource;
    JSON_FOREACH (item, json_read_object(to->reader, field, NULL)) {
        if (!to->dialect.unified)
            json_reject(to->reader, item, NULL, "needs cgroup v2, and this machine has v1");
        if (!is_a_limit(item->key))
            json_reject(to->reader, item, NULL, "must name a limit's file, as CONTROLLER.NAME");
        /* The kernel reads one line of each write. An empty value is a newline to it. */
        const char *value = json_need_string(to->reader, item, NULL);
        string_list lines = text_split(to->arena, value, '\n');
        VECTOR_FOREACH (line, &lines)
            if (**line || !*value)
                add_file(to, item, item->key, **line ? *line : "\n", 0);
    }
}

/* clang-format off */
static const struct resource resource_table[] = {
    {"memory", "limit", memory_limit, "memory.limit_in_bytes", "memory.max", NULL},
    {"memory", "swap", memory_swap, "memory.memsw.limit_in_bytes", "memory.swap.max", NULL},
    {"memory", "reservation", memory_reservation, "memory.soft_limit_in_bytes", "memory.low", NULL},
    {"memory", "kernel", limit, NULL, NULL, NULL},
    {"memory", "kernelTCP", limit, "memory.kmem.tcp.limit_in_bytes", NULL, NULL},
    {"memory", "swappiness", memory_swappiness, "memory.swappiness", NULL, NULL},
    {"memory", "disableOOMKiller", boolean, "memory.oom_control", NULL, NULL},
    {"memory", "useHierarchy", always_on, NULL, NULL, NULL},
    {"cpu", "shares", cpu_shares, "cpu.shares", "cpu.weight", NULL},
    {"cpu", "period", cpu_period, "cpu.cfs_period_us", "cpu.max", NULL},
    {"cpu", "quota", cpu_quota, "cpu.cfs_quota_us", "cpu.max", NULL},
    {"cpu", "burst", zero_is_off, "cpu.cfs_burst_us", "cpu.max.burst", NULL},
    {"cpu", "realtimePeriod", unless_zero, "cpu.rt_period_us", NULL, NULL},
    {"cpu", "realtimeRuntime", limit, "cpu.rt_runtime_us", NULL, NULL},
    {"cpu", "idle", zero_is_off, "cpu.idle", "cpu.idle", NULL},
    {"cpu", "cpus", text, "cpuset.cpus", "cpuset.cpus", NULL},
    {"cpu", "mems", text, "cpuset.mems", "cpuset.mems", NULL},
    {"pids", "limit", pids_limit, "pids.max", "pids.max", NULL},
    {"blockIO", "weight", io_weight, "blkio.bfq.weight", "io.bfq.weight", NULL},
    {"blockIO", "leafWeight", unless_zero, NULL, NULL, NULL},
    {"blockIO", "weightDevice", io_device_weights, "blkio.bfq.weight_device", "io.bfq.weight", NULL},
    {"blockIO", "throttleReadBpsDevice", io_throttles, "blkio.throttle.read_bps_device", "io.max", "rbps"},
    {"blockIO", "throttleWriteBpsDevice", io_throttles, "blkio.throttle.write_bps_device", "io.max", "wbps"},
    {"blockIO", "throttleReadIOPSDevice", io_throttles, "blkio.throttle.read_iops_device", "io.max", "riops"},
    {"blockIO", "throttleWriteIOPSDevice", io_throttles, "blkio.throttle.write_iops_device", "io.max", "wiops"},
    {"hugepageLimits", NULL, huge_pages, "limit_in_bytes", "max", NULL},
    {"network", "classID", unless_zero, "net_cls.classid", NULL, NULL},
    {"network", "priorities", network_priorities, "net_prio.ifpriomap", NULL, NULL},
    {"rdma", NULL, rdma, "rdma.max", "rdma.max", NULL},
    {"unified", NULL, unified, NULL, NULL, NULL}, /* last, so that it wins */
};
/* clang-format on */

setting_list settings_read(struct json_reader *reader, const struct json *resources,
                           struct settings_dialect dialect)
{
    struct conversion to = {.reader = reader, .arena = reader->arena, .dialect = dialect};
    for (size_t i = 0; i < ARRAY_LENGTH(resource_table); i++) {
        const struct resource *resource = &resource_table[i];
        const struct json *field = json_get(resources, resource->section);
        if (resource->key)
            field = json_get(json_read_object(reader, field, NULL), resource->key);
        if (field)
            resource->translate(&to, resource, field);
    }
    return to.settings;
}
