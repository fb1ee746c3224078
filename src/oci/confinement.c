#include "oci/confinement.h"

#include <sched.h>

#include "format/json_text.h"

/* Rejects members not among the space-separated `known`, which would be taken as applied. */
static void reject_unknown(struct json_reader *reader, const struct json *object, const char *known)
{
    JSON_FOREACH (member, object)
        if (!text_matches_any(member->key, known))
            json_reject(reader, member, NULL,
                        "is not a known restriction; make the bundle again with this version");
}

static const struct json *need_object(struct json_reader *reader, const struct json *value)
{
    json_require(reader, value, NULL);
    return json_read_object(reader, value, NULL);
}

static port_ranges read_ports(struct json_reader *reader, const struct json *object)
{
    port_ranges ranges = {0};
    string_list texts = json_read_strings(reader, object, "ports");
    VECTOR_FOREACH (text, &texts)
        reader->failed =
            reader->failed || port_ranges_parse(reader->arena, *text, &ranges, reader->err) < 0;
    return ranges;
}

static struct file_rules read_file_rules(struct json_reader *reader, const struct json *value)
{
    const struct json *object = need_object(reader, value);
    reject_unknown(reader, object, "read write except spares sockets alone ports leastAbi");
    return (struct file_rules){
        .read = json_read_paths(reader, object, "read"),
        .write = json_read_paths(reader, object, "write"),
        .except = json_read_paths(reader, object, "except"),
        .has_spares = json_read_bool(reader, object, "spares"),
        .sockets = json_read_paths(reader, object, "sockets"),
        .alone = json_read_bool(reader, object, "alone"),
        .ports = read_ports(reader, object),
        .least_abi = (int)json_read_uint(reader, object, "leastAbi", INT32_MAX, 0),
    };
}

static string_list read_cpus(struct json_reader *reader, const struct json *object)
{
    string_list cpus = {0};
    JSON_FOREACH (item, json_read_array(reader, object, "cpus")) {
        unsigned cpu = (unsigned)json_read_uint(reader, item, NULL, CPU_SETSIZE - 1, 0);
        VECTOR_PUSH(reader->arena, &cpus, text_format(reader->arena, "%u", cpu));
    }
    return cpus;
}

static uint64_t read_watched_limit(struct json_reader *reader, const struct json *object,
                                   const char *key)
{
    uint64_t limit = json_read_uint(reader, object, key, UINT64_MAX, 0);
    if (limit && !json_read_bool(reader, object, "init"))
        json_reject(reader, object, key, "is watched by the init; set \"init\" to true");
    return limit;
}

void ceiling_lower(uint64_t *ceiling, uint64_t value)
{
    if (value && (!*ceiling || value < *ceiling))
        *ceiling = value;
}

static struct ceilings read_ceilings(struct json_reader *reader, const struct json *object)
{
    reject_unknown(reader, object, "memory cpuPercent tasks");
    return (struct ceilings){
        .memory = json_read_uint(reader, object, "memory", UINT64_MAX, 0),
        .cpu_percent = json_read_uint(reader, object, "cpuPercent", UINT32_MAX, 0),
        .tasks = json_read_uint(reader, object, "tasks", UINT64_MAX, 0),
    };
}

static struct determinism read_determinism(struct json_reader *reader, const struct json *object)
{
    const struct determinism determinism = {
        .sets_clock = json_get(object, "timeStart"),
        .seeds_randomness = json_get(object, "randomSeed"),
        .sorts_folders = json_read_bool(reader, object, "sortedFolders"),
        .time_start = json_read_int(reader, object, "timeStart", 0, INT64_MAX, 0),
        .random_seed = json_read_uint(reader, object, "randomSeed", UINT64_MAX, 0),
    };
    if (determinism_is_wanted(&determinism) && !json_read_bool(reader, object, "init"))
        json_reject(reader, object, "init", "must be true, as the init makes a run repeat");
    return determinism;
}

void confinement_read(struct json_reader *reader, const struct json *document,
                      struct confinement *confinement)
{
    const struct json *object = need_object(reader, document);
    reject_unknown(
        reader, object,
        "fileRules filters exactMounts noHugePages noRandomizeMemory cpus init "
        "processes memory memoryFolders memorySockets ceilings fixedVariables account accountUid "
        "timeStart randomSeed sortedFolders");

    *confinement = (struct confinement){
        .exact_mounts = json_read_bool(reader, object, "exactMounts"),
        .no_huge_pages = json_read_bool(reader, object, "noHugePages"),
        .no_randomize_memory = json_read_bool(reader, object, "noRandomizeMemory"),
        .cpus = read_cpus(reader, object),
        .init = json_read_bool(reader, object, "init"),
        .processes = read_watched_limit(reader, object, "processes"),
        .memory = read_watched_limit(reader, object, "memory"),
        .memory_folders = json_read_paths(reader, object, "memoryFolders"),
        .memory_sockets = json_read_bool(reader, object, "memorySockets"),
        .determinism = read_determinism(reader, object),
        .ceilings = read_ceilings(reader, json_read_object(reader, object, "ceilings")),
        .fixed_variables = json_read_strings(reader, object, "fixedVariables"),
        .account = json_read_string(reader, object, "account"),
        .account_uid = json_read_uint(reader, object, "accountUid", UINT32_MAX, 0),
    };
    JSON_FOREACH (item, json_read_array(reader, object, "fileRules"))
        VECTOR_PUSH(reader->arena, &confinement->file_rules, read_file_rules(reader, item));
    JSON_FOREACH (item, json_read_array(reader, object, "filters"))
        VECTOR_PUSH(reader->arena, &confinement->filters, need_object(reader, item));
}

int confinement_from_annotations(struct arena *arena, const struct json *annotations,
                                 struct confinement *confinement, struct error *err)
{
    static const char place[] = "annotations." CONFINEMENT_ANNOTATION;
    const struct json *annotation = json_get(annotations, CONFINEMENT_ANNOTATION);
    *confinement = (struct confinement){0};
    if (!annotation)
        return 0;
    const struct json *document =
        json_parse(arena, place, annotation->text, strlen(annotation->text), err);
    if (!document)
        return -1;
    struct json_reader reader = {arena, err, false};
    confinement_read(&reader, document, confinement);
    return reader.failed ? error_context(err, "%s", place) : 1;
}

static bool keep_common_cores(struct arena *arena, string_list *cpus, const string_list *others)
{
    if (!others->count)
        return true;
    string_list common = {0};
    VECTOR_FOREACH (cpu, others)
        if (!cpus->count || string_list_has(cpus, *cpu))
            VECTOR_PUSH(arena, &common, *cpu);
    *cpus = common;
    return common.count > 0;
}

bool confinement_add(struct arena *arena, struct confinement *confinement,
                     const struct confinement *more)
{
    VECTOR_EXTEND(arena, &confinement->file_rules, &more->file_rules);
    VECTOR_EXTEND(arena, &confinement->filters, &more->filters);
    VECTOR_EXTEND(arena, &confinement->memory_folders, &more->memory_folders);
    VECTOR_EXTEND(arena, &confinement->fixed_variables, &more->fixed_variables);
    confinement->exact_mounts |= more->exact_mounts;
    confinement->no_huge_pages |= more->no_huge_pages;
    confinement->no_randomize_memory |= more->no_randomize_memory;
    confinement->init |= more->init;
    if (!determinism_is_wanted(&confinement->determinism))
        confinement->determinism = more->determinism;
    confinement->memory_sockets |= more->memory_sockets;
    ceiling_lower(&confinement->processes, more->processes);
    ceiling_lower(&confinement->memory, more->memory);
    ceiling_lower(&confinement->ceilings.memory, more->ceilings.memory);
    ceiling_lower(&confinement->ceilings.cpu_percent, more->ceilings.cpu_percent);
    ceiling_lower(&confinement->ceilings.tasks, more->ceilings.tasks);
    return keep_common_cores(arena, &confinement->cpus, &more->cpus);
}

static void add_strings(struct arena *arena, struct json *object, const char *key,
                        const string_list *list)
{
    if (list->count)
        json_add(object, key, json_strings(arena, list));
}

static void add_switch(struct arena *arena, struct json *object, const char *key, bool value)
{
    if (value)
        json_add(object, key, json_bool(arena, true));
}

static void add_limit(struct arena *arena, struct json *object, const char *key, uint64_t limit)
{
    if (limit)
        json_add(object, key, json_uint(arena, limit));
}

static struct json *file_rules_to_json(struct arena *arena, const struct file_rules *rules)
{
    struct json *object = json_object(arena);
    add_strings(arena, object, "read", &rules->read);
    add_strings(arena, object, "write", &rules->write);
    add_strings(arena, object, "except", &rules->except);
    add_switch(arena, object, "spares", rules->has_spares);
    add_strings(arena, object, "sockets", &rules->sockets);
    add_switch(arena, object, "alone", rules->alone);
    VECTOR_FOREACH (range, &rules->ports)
        json_append(json_ensure(arena, object, "ports", JSON_ARRAY),
                    json_string(arena, text_format(arena, "%u-%u", range->first, range->last)));
    add_limit(arena, object, "leastAbi", (uint64_t)rules->least_abi);
    return object;
}

struct json *confinement_to_json(struct arena *arena, const struct confinement *confinement)
{
    struct json *object = json_object(arena);
    VECTOR_FOREACH (rules, &confinement->file_rules)
        json_append(json_ensure(arena, object, "fileRules", JSON_ARRAY),
                    file_rules_to_json(arena, rules));
    VECTOR_FOREACH (filter, &confinement->filters)
        json_append(json_ensure(arena, object, "filters", JSON_ARRAY), json_copy(arena, *filter));
    add_switch(arena, object, "exactMounts", confinement->exact_mounts);
    add_switch(arena, object, "noHugePages", confinement->no_huge_pages);
    add_switch(arena, object, "noRandomizeMemory", confinement->no_randomize_memory);
    VECTOR_FOREACH (cpu, &confinement->cpus)
        json_append(json_ensure(arena, object, "cpus", JSON_ARRAY),
                    json_new(arena, JSON_NUMBER, *cpu));
    add_switch(arena, object, "init", confinement->init);
    add_limit(arena, object, "processes", confinement->processes);
    add_limit(arena, object, "memory", confinement->memory);
    add_strings(arena, object, "memoryFolders", &confinement->memory_folders);
    add_switch(arena, object, "memorySockets", confinement->memory_sockets);
    const struct determinism *determinism = &confinement->determinism;
    if (determinism->sets_clock)
        json_add(object, "timeStart", json_int(arena, determinism->time_start));
    if (determinism->seeds_randomness)
        json_add(object, "randomSeed", json_uint(arena, determinism->random_seed));
    add_switch(arena, object, "sortedFolders", determinism->sorts_folders);
    add_strings(arena, object, "fixedVariables", &confinement->fixed_variables);
    if (confinement->account)
        json_add(object, "account", json_string(arena, confinement->account));
    add_limit(arena, object, "accountUid", confinement->account_uid);

    struct json *ceilings = json_object(arena);
    add_limit(arena, ceilings, "memory", confinement->ceilings.memory);
    add_limit(arena, ceilings, "cpuPercent", confinement->ceilings.cpu_percent);
    add_limit(arena, ceilings, "tasks", confinement->ceilings.tasks);
    if (ceilings->count)
        json_add(object, "ceilings", ceilings);
    return object;
}
