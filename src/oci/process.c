#include "oci/process.h"

#include <ctype.h>
#include <limits.h>
#include <linux/ioprio.h>
#include <linux/sched.h>
#include <stdlib.h>
#include <sys/capability.h>

/* To setresuid(2), the id above this one means "leave it as it is". */
#define LARGEST_ID (UINT32_MAX - 1)

#define NAMED(constant)     \
    {                       \
#constant, constant \
    }

static const struct named_value resources[] = {
    NAMED(RLIMIT_AS),
    NAMED(RLIMIT_CORE),
    NAMED(RLIMIT_CPU),
    NAMED(RLIMIT_DATA),
    NAMED(RLIMIT_FSIZE),
    NAMED(RLIMIT_LOCKS),
    NAMED(RLIMIT_MEMLOCK),
    NAMED(RLIMIT_MSGQUEUE),
    NAMED(RLIMIT_NICE),
    NAMED(RLIMIT_NOFILE),
    NAMED(RLIMIT_NPROC),
    NAMED(RLIMIT_RSS),
    NAMED(RLIMIT_RTPRIO),
    NAMED(RLIMIT_RTTIME),
    NAMED(RLIMIT_SIGPENDING),
    NAMED(RLIMIT_STACK),
    {0},
};

static const struct named_value policies[] = {
    NAMED(SCHED_OTHER),
    NAMED(SCHED_FIFO),
    NAMED(SCHED_RR),
    NAMED(SCHED_BATCH),
    NAMED(SCHED_IDLE),
    NAMED(SCHED_DEADLINE),
    {0},
};

static const struct named_value scheduler_flags[] = {
    NAMED(SCHED_FLAG_RESET_ON_FORK),  NAMED(SCHED_FLAG_RECLAIM),
    NAMED(SCHED_FLAG_DL_OVERRUN),     NAMED(SCHED_FLAG_KEEP_POLICY),
    NAMED(SCHED_FLAG_KEEP_PARAMS),    NAMED(SCHED_FLAG_UTIL_CLAMP_MIN),
    NAMED(SCHED_FLAG_UTIL_CLAMP_MAX), {0},
};

static const struct named_value io_classes[] = {
    NAMED(IOPRIO_CLASS_RT),
    NAMED(IOPRIO_CLASS_BE),
    NAMED(IOPRIO_CLASS_IDLE),
    {0},
};

uint64_t oci_flags_read(struct json_reader *reader, const struct json *object, const char *key,
                        const struct named_value *table)
{
    uint64_t flags = 0;
    JSON_FOREACH (item, json_read_array(reader, object, key))
        flags |= (uint64_t)json_read_named(reader, item, NULL, table, 0);
    return flags;
}

static bool add_range(struct arena *arena, const char *text, cpu_set_t *set)
{
    string_list ends = text_split(arena, text + strspn(text, " "), '-');
    uint64_t first = 0;
    uint64_t last = 0;
    if (ends.count > 2 || !text_to_uint(ends.items[0], CPU_SETSIZE - 1, &first) ||
        !text_to_uint(ends.items[ends.count - 1], CPU_SETSIZE - 1, &last) || first > last)
        return false;
    for (uint64_t number = first; number <= last; number++)
        CPU_SET(number, set);
    return true;
}

const cpu_set_t *oci_number_set_read(struct json_reader *reader, const struct json *object,
                                     const char *key)
{
    const char *text = json_read_string(reader, object, key);
    if (!text || !*text)
        return NULL;
    cpu_set_t *set = ARENA_NEW(reader->arena, cpu_set_t);
    string_list ranges = text_split(reader->arena, text, ',');
    VECTOR_FOREACH (range, &ranges)
        if (!add_range(reader->arena, *range, set))
            json_reject(reader, object, key,
                        "must be a list such as \"0-3,7\" of numbers below %d, not \"%s\"",
                        CPU_SETSIZE, text);
    return set;
}

const char *environment_name(struct arena *arena, const char *variable)
{
    return text_copy(arena, variable, strcspn(variable, "="));
}

const char *environment_get(const string_list *env, const char *name)
{
    VECTOR_FOREACH (variable, env) {
        const char *rest = text_after(*variable, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

void oci_process_add_env(struct arena *arena, struct json *object, const char *variable)
{
    if (object && object->type == JSON_OBJECT)
        json_append(json_ensure(arena, object, "env", JSON_ARRAY), json_string(arena, variable));
}

static int compare_names(const char *a, const char *b)
{
    return strncmp(a, b, strcspn(a, "=") + 1);
}

/* Sorted, not hashed: an image could choose names that collide. */
static int compare_places(const void *first, const void *second)
{
    const char **a = *(const char **const *)first;
    const char **b = *(const char **const *)second;
    int order = compare_names(*a, *b);
    return order ? order : (a > b) - (a < b);
}

/* Drops overridden variables: engines append to override, but getenv(3) would find the first. */
static string_list keep_last_of_each_name(struct arena *arena, string_list all)
{
    const char ***places = arena_alloc(arena, all.count + 1, sizeof(*places));
    for (size_t i = 0; i < all.count; i++)
        places[i] = &all.items[i];
    qsort(places, all.count, sizeof(*places), compare_places);
    for (size_t i = 1; i < all.count; i++)
        if (compare_names(*places[i - 1], *places[i]) == 0)
            *places[i - 1] = NULL;

    string_list kept = {0};
    VECTOR_FOREACH (variable, &all)
        if (*variable)
            VECTOR_PUSH(arena, &kept, *variable);
    return kept;
}

void environment_set(struct arena *arena, string_list *env, const char *variable)
{
    VECTOR_PUSH(arena, env, variable);
    *env = keep_last_of_each_name(arena, *env);
}

static string_list read_environment(struct json_reader *reader, const struct json *process)
{
    /* The value stays out of the message, as it may be a secret. */
    JSON_FOREACH (item, json_read_array(reader, process, "env"))
        if (!strchr(json_need_string(reader, item, NULL), '='))
            json_reject(reader, item, NULL, "must have the form NAME=VALUE");
    return keep_last_of_each_name(reader->arena, json_read_strings(reader, process, "env"));
}

static struct oci_user read_user(struct json_reader *reader, const struct json *object)
{
    struct oci_user user = {0};
    user.uid = (uid_t)json_read_uint(reader, object, "uid", LARGEST_ID, 0);
    user.gid = (gid_t)json_read_uint(reader, object, "gid", LARGEST_ID, 0);
    user.umask = (int)json_read_int(reader, object, "umask", 0, 0777, -1);
    JSON_FOREACH (item, json_read_array(reader, object, "additionalGids"))
        VECTOR_PUSH(reader->arena, &user.groups,
                    (gid_t)json_read_uint(reader, item, NULL, LARGEST_ID, 0));
    return user;
}

const char *oci_capability_name(struct arena *arena, int number)
{
    char *lower = cap_to_name(number);
    char *name = lower && text_after(lower, "cap_") ? text_copy(arena, lower, strlen(lower)) : NULL;
    cap_free(lower);
    for (char *letter = name; letter && *letter; letter++)
        *letter = (char)toupper(*letter);
    return name;
}

static uint64_t read_capability_set(struct json_reader *reader, const struct json *object,
                                    const char *key, string_list *unknown)
{
    uint64_t set = 0;
    string_list names = json_read_strings(reader, object, key);
    VECTOR_FOREACH (name, &names) {
        cap_value_t number = 0;
        /* libcap would also take a number, or a name with more after it. */
        bool plain =
            text_after(*name, "CAP_") && !(*name)[strspn(*name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")];
        if (plain && cap_from_name(*name, &number) == 0)
            set |= UINT64_C(1) << number;
        else
            VECTOR_PUSH(reader->arena, unknown, *name);
    }
    return set;
}

/* In the order of struct oci_capabilities. */
const char *const oci_capability_sets[] = {"bounding",    "permitted", "effective",
                                           "inheritable", "ambient",   NULL};

static void read_capabilities(struct json_reader *reader, const struct json *object,
                              struct oci_process *process)
{
    struct oci_capabilities *sets = &process->capabilities;
    string_list *unknown = &process->unknown_capabilities;
    uint64_t *fields[] = {&sets->bounding, &sets->permitted, &sets->effective, &sets->inheritable,
                          &sets->ambient};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        *fields[i] = read_capability_set(reader, object, oci_capability_sets[i], unknown);
    string_list_sort(unknown);
    if (sets->effective & ~sets->permitted)
        json_reject(reader, object, "effective",
                    "may hold only capabilities that are also permitted");
}

static oci_rlimits read_rlimits(struct json_reader *reader, const struct json *array)
{
    oci_rlimits limits = {0};
    uint32_t seen = 0;
    JSON_FOREACH (item, array) {
        const struct json *object = json_read_object(reader, item, NULL);
        struct oci_rlimit entry = {.name = json_need_string(reader, item, "type")};
        entry.resource = (int)json_read_named(reader, object, "type", resources, 0);
        json_require(reader, object, "soft");
        json_require(reader, object, "hard");
        entry.limit.rlim_cur = json_read_uint(reader, object, "soft", UINT64_MAX, 0);
        entry.limit.rlim_max = json_read_uint(reader, object, "hard", UINT64_MAX, 0);
        if (entry.limit.rlim_cur > entry.limit.rlim_max)
            json_reject(reader, item, "soft", "must not be above the hard limit");
        if (seen & 1U << entry.resource)
            json_reject(reader, item, "type", "%s is listed twice", entry.name);
        seen |= 1U << entry.resource;
        VECTOR_PUSH(reader->arena, &limits, entry);
    }
    return limits;
}

/* The kernel answers EINVAL to each of these: sched(7). */
static void check_scheduler(struct json_reader *reader, const struct json *object,
                            const struct oci_scheduler *scheduler)
{
    const uint64_t least_runtime = 1024;
    bool has_priorities = scheduler->policy == SCHED_FIFO || scheduler->policy == SCHED_RR;
    if (has_priorities != (scheduler->priority > 0))
        json_reject(reader, object, "priority",
                    "must be from 1 to 99 for SCHED_FIFO and SCHED_RR, and 0 for the others");
    if (scheduler->policy != SCHED_DEADLINE)
        return;
    if (scheduler->runtime < least_runtime)
        json_reject(reader, object, "runtime", "must be at least 1024 nanoseconds");
    if (scheduler->deadline < scheduler->runtime || scheduler->deadline > INT64_MAX)
        json_reject(reader, object, "deadline", "must be at least `runtime`, and below 2^63");
    if (scheduler->period &&
        (scheduler->period < scheduler->deadline || scheduler->period > INT64_MAX))
        json_reject(reader, object, "period", "must be at least `deadline`, and below 2^63");
}

static const struct oci_scheduler *read_scheduler(struct json_reader *reader,
                                                  const struct json *object)
{
    if (!json_require(reader, object, "policy"))
        return NULL;
    struct oci_scheduler *scheduler = ARENA_NEW(reader->arena, struct oci_scheduler);
    scheduler->policy = (uint32_t)json_read_named(reader, object, "policy", policies, 0);
    scheduler->nice = (int32_t)json_read_int(reader, object, "nice", -20, 19, 0);
    scheduler->priority = (uint32_t)json_read_uint(reader, object, "priority", 99, 0);
    scheduler->flags = oci_flags_read(reader, object, "flags", scheduler_flags);
    scheduler->runtime = json_read_uint(reader, object, "runtime", UINT64_MAX, 0);
    scheduler->deadline = json_read_uint(reader, object, "deadline", UINT64_MAX, 0);
    scheduler->period = json_read_uint(reader, object, "period", UINT64_MAX, 0);
    check_scheduler(reader, object, scheduler);
    return scheduler;
}

static int read_io_priority(struct json_reader *reader, const struct json *object)
{
    json_require(reader, object, "class");
    int class = (int)json_read_named(reader, object, "class", io_classes, 0);
    return class << IOPRIO_CLASS_SHIFT | (int)json_read_uint(reader, object, "priority", 7, 0);
}

/* Go writes an empty string for a label that is not set. */
static const char *read_label(struct json_reader *reader, const struct json *object,
                              const char *key)
{
    const char *label = json_read_string(reader, object, key);
    return label && *label ? label : NULL;
}

static void read_program(struct json_reader *reader, const struct json *object,
                         struct oci_process *process)
{
    process->args = json_read_strings(reader, object, "args");
    if (process->args.count == 0)
        json_reject(reader, object, "args", "must name the program to run");
    process->env = read_environment(reader, object);
    process->cwd = json_need_path(reader, object, "cwd");

    process->terminal = json_read_bool(reader, object, "terminal");
    const struct json *size =
        process->terminal ? json_read_object(reader, object, "consoleSize") : NULL;
    process->rows = (unsigned short)json_read_uint(reader, size, "height", USHRT_MAX, 0);
    process->columns = (unsigned short)json_read_uint(reader, size, "width", USHRT_MAX, 0);
}

void oci_process_read(struct json_reader *reader, const struct json *object,
                      struct oci_process *process)
{
    *process = (struct oci_process){0};
    read_program(reader, object, process);
    process->user = read_user(reader, json_read_object(reader, object, "user"));
    read_capabilities(reader, json_read_object(reader, object, "capabilities"), process);
    process->rlimits = read_rlimits(reader, json_read_array(reader, object, "rlimits"));
    process->no_new_privileges = json_read_bool(reader, object, "noNewPrivileges");
    process->scheduler = read_scheduler(reader, json_read_object(reader, object, "scheduler"));
    process->io_priority = read_io_priority(reader, json_read_object(reader, object, "ioPriority"));
    process->apparmor_profile = read_label(reader, object, "apparmorProfile");
    process->selinux_label = read_label(reader, object, "selinuxLabel");

    if (json_read_int(reader, object, "oomScoreAdj", -1000, 1000, INT_MAX) != INT_MAX)
        process->oom_score_adj = json_get(object, "oomScoreAdj")->text;
    const struct json *affinity = json_read_object(reader, object, "execCPUAffinity");
    process->initial_cpus = oci_number_set_read(reader, affinity, "initial");
    process->final_cpus = oci_number_set_read(reader, affinity, "final");
}
