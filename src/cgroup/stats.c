/* What a container has used, in the form of runc's stats event. */
#include <fcntl.h>

#include "base/file.h"
#include "cgroup/control.h"
#include "cgroup/internal.h"

enum {
    NS_PER_US = 1000,
    NS_PER_TICK = 10 * 1000 * 1000, /* USER_HZ is 100 */
};

struct source {
    const char *file; /* NULL where that version does not count it */
    const char *key;  /* NULL if the file is one number */
    uint64_t scale;   /* 0 for none */
};

static const struct figure {
    const char *name;
    struct source v1, v2;
} figures[] = {
    /* clang-format off */
    {"cpu.usage.total", {"cpuacct.usage", NULL, 0}, {"cpu.stat", "usage_usec", NS_PER_US}},
    {"cpu.usage.user", {"cpuacct.stat", "user", NS_PER_TICK}, {"cpu.stat", "user_usec", NS_PER_US}},
    {"cpu.usage.kernel", {"cpuacct.stat", "system", NS_PER_TICK}, {"cpu.stat", "system_usec", NS_PER_US}},
    {"cpu.throttling.periods", {"cpu.stat", "nr_periods", 0}, {"cpu.stat", "nr_periods", 0}},
    {"cpu.throttling.throttledPeriods", {"cpu.stat", "nr_throttled", 0}, {"cpu.stat", "nr_throttled", 0}},
    {"cpu.throttling.throttledTime", {"cpu.stat", "throttled_time", 0}, {"cpu.stat", "throttled_usec", NS_PER_US}},
    {"memory.cache", {"memory.stat", "cache", 0}, {"memory.stat", "file", 0}},
    {"memory.usage.usage", {"memory.usage_in_bytes", NULL, 0}, {"memory.current", NULL, 0}},
    {"memory.usage.limit", {"memory.limit_in_bytes", NULL, 0}, {"memory.max", NULL, 0}},
    {"memory.usage.max", {"memory.max_usage_in_bytes", NULL, 0}, {"memory.peak", NULL, 0}},
    {"memory.usage.failcnt", {"memory.failcnt", NULL, 0}, {"memory.events", "max", 0}},
    {"memory.swap.usage", {"memory.memsw.usage_in_bytes", NULL, 0}, {"memory.swap.current", NULL, 0}},
    {"memory.swap.limit", {"memory.memsw.limit_in_bytes", NULL, 0}, {"memory.swap.max", NULL, 0}},
    {"memory.swap.max", {"memory.memsw.max_usage_in_bytes", NULL, 0}, {0}},
    {"memory.swap.failcnt", {"memory.memsw.failcnt", NULL, 0}, {"memory.swap.events", "max", 0}},
    {"memory.kernel.usage", {"memory.kmem.usage_in_bytes", NULL, 0}, {"memory.stat", "kernel", 0}},
    {"memory.kernelTCP.usage", {"memory.kmem.tcp.usage_in_bytes", NULL, 0}, {"memory.stat", "sock", 0}},
    {"pids.current", {"pids.current", NULL, 0}, {"pids.current", NULL, 0}},
    {"pids.limit", {"pids.max", NULL, 0}, {"pids.max", NULL, 0}},
    /* clang-format on */
};

/* A control file's name begins with its controller. NULL if the container has no such file. */
static const char *peek(struct cgroup *cgroup, const char *file)
{
    const char *controller = text_copy(cgroup->arena, file, strcspn(file, "."));
    const struct member *member = cgroup_joined_member(cgroup, controller);
    return member ? control_peek(cgroup->arena, member->path, file) : NULL;
}

/* Sets "a.b.c", making the objects on the way. */
static void put(struct arena *arena, struct json *object, const char *name, struct json *value)
{
    string_list keys = text_split(arena, name, '.');
    for (size_t i = 0; i + 1 < keys.count; i++)
        object = json_ensure(arena, object, keys.items[i], JSON_OBJECT);
    json_set(object, keys.items[keys.count - 1], value);
}

static void add_figure(struct cgroup *cgroup, struct json *stats, const struct figure *figure)
{
    const struct source *source = cgroup->dialect.unified ? &figure->v2 : &figure->v1;
    const char *text = source->file ? peek(cgroup, source->file) : NULL;
    if (source->key)
        text = control_value(text, source->key);
    /* runc leaves out a count of processes that has no limit. */
    if (!text || (text_equal(figure->name, "pids.limit") && text_equal(text, "max")))
        return;
    uint64_t number = control_number(text) * (source->scale ? source->scale : 1);
    put(cgroup->arena, stats, figure->name, json_uint(cgroup->arena, number));
}

/* runc counts memory in with swap, as v1 does. */
static void add_memory_to_swap(struct arena *arena, struct json *memory, const char *key)
{
    struct json *swap = json_get(memory, "swap");
    const struct json *alone = json_get(swap, key);
    const struct json *ram = json_get(json_get(memory, "usage"), key);
    uint64_t sum = 0;
    if (!alone || !ram)
        return;
    if (__builtin_add_overflow(control_number(alone->text), control_number(ram->text), &sum))
        sum = UINT64_MAX;
    json_set(swap, key, json_uint(arena, sum));
}

static void add_memory_details(struct cgroup *cgroup, struct json *stats)
{
    struct arena *arena = cgroup->arena;
    struct json *memory = json_ensure(arena, stats, "memory", JSON_OBJECT);
    struct json *raw = json_add(memory, "raw", json_object(arena));
    string_list words = control_words(arena, peek(cgroup, "memory.stat"));
    for (size_t at = 0; at + 1 < words.count; at += 2)
        json_add(raw, words.items[at], json_uint(arena, control_number(words.items[at + 1])));
    if (cgroup->dialect.unified) {
        add_memory_to_swap(arena, memory, "usage");
        add_memory_to_swap(arena, memory, "limit");
    }
}

static void add_io_entry(struct arena *arena, struct json *io, const char *list, const char *device,
                         const char *operation, const char *value)
{
    struct json *entry = json_append(json_ensure(arena, io, list, JSON_ARRAY), json_object(arena));
    json_add(entry, "major", json_uint(arena, control_number(device)));
    json_add(entry, "minor", json_uint(arena, control_number(strchr(device, ':') + 1)));
    json_add(entry, "op", json_string(arena, operation));
    json_add(entry, "value", json_uint(arena, control_number(value)));
}

/* Lines of "8:0 Read 4096". */
static void add_io_v1(struct cgroup *cgroup, struct json *io, const char *list, const char *file)
{
    string_list words = control_words(cgroup->arena, peek(cgroup, file));
    for (size_t at = 0; at + 2 < words.count; at += 3)
        if (strchr(words.items[at], ':'))
            add_io_entry(cgroup->arena, io, list, words.items[at], words.items[at + 1],
                         words.items[at + 2]);
}

/* Lines of "8:0 rbytes=4096 wbytes=0 ...". */
static void add_io_v2(struct cgroup *cgroup, struct json *io)
{
    static const struct {
        const char *prefix, *list, *operation;
    } counters[] = {
        {"rbytes=", "ioServiceBytesRecursive", "Read"},
        {"wbytes=", "ioServiceBytesRecursive", "Write"},
        {"rios=", "ioServicedRecursive", "Read"},
        {"wios=", "ioServicedRecursive", "Write"},
    };
    const char *device = NULL;
    string_list words = control_words(cgroup->arena, peek(cgroup, "io.stat"));
    VECTOR_FOREACH (word, &words) {
        if (strchr(*word, ':'))
            device = *word;
        for (size_t i = 0; device && i < ARRAY_LENGTH(counters); i++) {
            const char *value = text_after(*word, counters[i].prefix);
            if (value)
                add_io_entry(cgroup->arena, io, counters[i].list, device, counters[i].operation,
                             value);
        }
    }
}

static void add_io(struct cgroup *cgroup, struct json *stats)
{
    struct json *io = json_add(stats, "blkio", json_object(cgroup->arena));
    if (cgroup->dialect.unified) {
        add_io_v2(cgroup, io);
        return;
    }
    add_io_v1(cgroup, io, "ioServiceBytesRecursive", "blkio.throttle.io_service_bytes_recursive");
    add_io_v1(cgroup, io, "ioServicedRecursive", "blkio.throttle.io_serviced_recursive");
}

static void add_huge_pages(struct cgroup *cgroup, struct json *stats)
{
    struct arena *arena = cgroup->arena;
    const struct member *member = cgroup_joined_member(cgroup, "hugetlb");
    if (!member)
        return;
    folder_entries files = folder_list_or_empty(arena, AT_FDCWD, member->path);
    VECTOR_FOREACH (file, &files) {
        string_list parts = text_split(arena, file->name, '.');
        if (parts.count == 3 && text_equal(parts.items[0], "hugetlb") &&
            (text_equal(parts.items[2], "current") || text_equal(parts.items[2], "usage_in_bytes")))
            put(arena, stats, text_format(arena, "hugetlb.%s.usage", parts.items[1]),
                json_uint(arena, control_number(peek(cgroup, file->name))));
    }
}

struct json *cgroup_read_stats(struct cgroup *cgroup, struct error *err)
{
    struct arena *arena = cgroup->arena;
    const struct member *tracker = cgroup_tracker(cgroup, err);
    const char *tasks = tracker
                            ? control_read(arena, tracker->path,
                                           member_is_v2(tracker) ? "cgroup.threads" : "tasks", err)
                            : NULL;
    if (!tasks)
        return NULL;

    /* The pids controller, where there is one, counts again and better. */
    struct json *stats = json_object(arena);
    put(arena, stats, "pids.current", json_uint(arena, control_words(arena, tasks).count));
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
        add_figure(cgroup, stats, &figures[i]);
    add_memory_details(cgroup, stats);
    add_io(cgroup, stats);
    add_huge_pages(cgroup, stats);
    return stats;
}

uint64_t cgroup_oom_kills(struct cgroup *cgroup)
{
    const char *file = cgroup->dialect.unified ? "memory.events" : "memory.oom_control";
    return control_number(control_value(peek(cgroup, file), "oom_kill"));
}

uint64_t cgroup_peak_memory(struct cgroup *cgroup)
{
    const char *file = cgroup->dialect.unified ? "memory.peak" : "memory.max_usage_in_bytes";
    return control_number(peek(cgroup, file));
}
