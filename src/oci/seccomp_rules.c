#include "oci/seccomp_rules.h"

#include <linux/seccomp.h>

#include "base/map.h"
#include "oci/syscalls.h"

enum {
    LARGEST_ERRNO = 4094 /* libseccomp's, one short of the kernel's */
};

/* One item of `syscalls`, less its names. */
struct entry {
    uint32_t action;
    VECTOR(struct scmp_arg_cmp) conditions;
    bool alternatives; /* any one condition is enough */
};

static uint32_t read_action(struct json_reader *reader, const struct json *object, const char *key,
                            const char *errno_key)
{
    json_require(reader, object, key);
    uint32_t action = (uint32_t)json_read_named(reader, object, key, seccomp_actions, 0);
    if (action == SCMP_ACT_ERRNO(0))
        return action | (uint32_t)json_read_uint(reader, object, errno_key, LARGEST_ERRNO, EPERM);
    if (action == SCMP_ACT_TRACE(0))
        return action | (uint32_t)json_read_uint(reader, object, errno_key, UINT16_MAX, EPERM);
    /* podman writes 0 where it means none. */
    if (json_read_uint(reader, object, errno_key, UINT32_MAX, 0) != 0)
        json_reject(reader, object, errno_key, "is only for SCMP_ACT_ERRNO and SCMP_ACT_TRACE");
    return action;
}

static struct scmp_arg_cmp read_condition(struct json_reader *reader, const struct json *item)
{
    const struct json *object = json_read_object(reader, item, NULL);
    json_require(reader, object, "index");
    json_require(reader, object, "value");
    json_require(reader, object, "op");
    return (struct scmp_arg_cmp){
        .arg = (unsigned)json_read_uint(reader, object, "index", SYSCALL_ARGUMENTS - 1, 0),
        .op = (enum scmp_compare)json_read_named(reader, object, "op", seccomp_operators, 0),
        .datum_a = json_read_uint(reader, object, "value", UINT64_MAX, 0),
        .datum_b = json_read_uint(reader, object, "valueTwo", UINT64_MAX, 0),
    };
}

/* libseccomp cannot test one argument twice. runc and crun then make a rule of each condition. */
static struct entry read_entry(struct json_reader *reader, const struct json *object)
{
    struct entry entry = {.action = read_action(reader, object, "action", "errnoRet")};
    unsigned tested = 0;
    JSON_FOREACH (item, json_read_array(reader, object, "args")) {
        struct scmp_arg_cmp condition = read_condition(reader, item);
        entry.alternatives |= tested & 1U << condition.arg;
        tested |= 1U << condition.arg;
        VECTOR_PUSH(reader->arena, &entry.conditions, condition);
    }
    return entry;
}

static bool lets_call_run(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

/* A tracer or a listener may let a call run. */
static bool stops_call(uint32_t action)
{
    uint32_t kind = action & SECCOMP_RET_ACTION_FULL;
    return !lets_call_run(action) && kind != SCMP_ACT_TRACE(0) && kind != SCMP_ACT_NOTIFY;
}

static void add_rules(struct json_reader *reader, const struct entry *entry,
                      struct seccomp_rule rule, seccomp_rule_list *list)
{
    size_t count = entry->alternatives ? entry->conditions.count : 1;
    if (list->count + count > SECCOMP_RULE_LIMIT) {
        json_reject(reader, rule.name, NULL, "is past the limit of %d rules in a filter",
                    SECCOMP_RULE_LIMIT);
        return;
    }
    rule.condition_count = entry->alternatives ? 1 : (unsigned)entry->conditions.count;
    for (size_t i = 0; i < count; i++) {
        rule.conditions = rule.condition_count ? &entry->conditions.items[i] : NULL;
        VECTOR_PUSH(reader->arena, list, rule);
    }
}

static void add_name(struct json_reader *reader, const struct entry *entry, const struct json *item,
                     struct seccomp_rules *rules)
{
    const char *name = json_need_string(reader, item, NULL);
    if (entry->action == SCMP_ACT_NOTIFY && text_equal(name, "sendmsg"))
        json_reject(reader, item, NULL, "sendmsg hands over the listener, so it cannot notify");

    int call = seccomp_syscall_resolve_name(name);
    bool known = call != __NR_SCMP_ERROR;
    if (!known)
        call = syscall_recent_number(name);
    if (!known && call < 0) {
        if (!stops_call(rules->default_action) && !lets_call_run(entry->action))
            rules->unknown_denial = rules->unknown_denial ?: item;
        return;
    }

    if (call > rules->newest_call)
        rules->newest_call = call;
    if (entry->action == rules->default_action)
        return;
    rules->conditions += entry->conditions.count;
    if (rules->conditions > SECCOMP_CONDITION_LIMIT)
        json_reject(reader, item, NULL, "is past the limit of %d conditions in a filter",
                    SECCOMP_CONDITION_LIMIT);
    else
        add_rules(reader, entry,
                  (struct seccomp_rule){.name = item, .call = call, .action = entry->action},
                  known ? &rules->known : &rules->recent);
}

static void read_architectures(struct json_reader *reader, const struct json *object,
                               struct seccomp_rules *rules)
{
    VECTOR_PUSH(reader->arena, &rules->architectures, seccomp_arch_native());
    JSON_FOREACH (item, json_read_array(reader, object, "architectures")) {
        uint32_t token = (uint32_t)json_read_named(reader, item, NULL, seccomp_architectures, 0);
        VECTOR_FOREACH (listed, &rules->architectures)
            if (*listed == token)
                token = 0;
        if (token)
            VECTOR_PUSH(reader->arena, &rules->architectures, token);
    }
}

static void read_listener(struct json_reader *reader, const struct json *object, bool notifies,
                          struct seccomp_rules *rules)
{
    const char *path = json_read_string(reader, object, "listenerPath");
    const char *metadata = json_read_string(reader, object, "listenerMetadata");
    if (metadata && *metadata && (!path || !*path))
        json_reject(reader, object, "listenerMetadata", "must not be set without listenerPath");
    if (!notifies) {
        rules->flags &= ~(unsigned)SECCOMP_WAIT_KILLABLE;
        return;
    }
    if (!path || !*path)
        json_reject(reader, object, "listenerPath", "is required where a rule notifies");
    rules->listener_path = path;
    rules->listener_metadata = metadata;
    /* The call's result is then the descriptor, and cannot also name a thread. */
    rules->flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
}

void seccomp_rules_read(struct json_reader *reader, const struct json *object,
                        struct seccomp_rules *rules)
{
    json_require(reader, object, NULL);
    object = json_read_object(reader, object, NULL);
    *rules = (struct seccomp_rules){
        .default_action = read_action(reader, object, "defaultAction", "defaultErrnoRet"),
    };
    if (rules->default_action == SCMP_ACT_NOTIFY)
        json_reject(reader, object, "defaultAction",
                    "cannot be SCMP_ACT_NOTIFY, which would stop the listener's own hand-over");
    read_architectures(reader, object, rules);
    JSON_FOREACH (item, json_read_array(reader, object, "flags"))
        rules->flags |= (unsigned)json_read_named(reader, item, NULL, seccomp_flags, 0);

    bool notifies = false;
    rules->fakes_success = rules->default_action == SCMP_ACT_ERRNO(0);
    JSON_FOREACH (item, json_read_array(reader, object, "syscalls")) {
        const struct json *fields = json_read_object(reader, item, NULL);
        struct entry entry = read_entry(reader, fields);
        rules->fakes_success |= entry.action == SCMP_ACT_ERRNO(0);
        notifies |= entry.action == SCMP_ACT_NOTIFY;
        const struct json *names = json_read_array(reader, fields, "names");
        if (!json_first(names))
            json_reject(reader, item, "names", "must name at least one system call");
        JSON_FOREACH (name, names)
            add_name(reader, &entry, name, rules);
    }
    read_listener(reader, object, notifies, rules);
}

static uint32_t action_named(const struct json *name)
{
    const struct named_value *action = seccomp_actions;
    while (action->name && !text_equal(action->name, name->text))
        action++;
    return (uint32_t)action->value;
}

bool seccomp_action_allows(const struct json *action)
{
    return lets_call_run(action_named(action));
}

struct json *seccomp_rule_for(struct arena *arena, const struct json *rule, const char *call)
{
    struct json *copy = json_object(arena);
    json_append(json_add(copy, "names", json_array(arena)), json_string(arena, call));
    JSON_FOREACH (member, rule)
        if (!text_equal(member->key, "names"))
            json_add(copy, member->key, json_copy(arena, member));
    return copy;
}

const struct json *seccomp_dropped_denials(struct arena *arena, const struct json *object)
{
    struct map allowed = {0};
    JSON_FOREACH (rule, json_get(object, "syscalls"))
        if (!json_first(json_get(rule, "args")) && seccomp_action_allows(json_get(rule, "action")))
            JSON_FOREACH (name, json_get(rule, "names"))
                map_put(arena, &allowed, name->text, name);

    struct json *denials = json_array(arena);
    JSON_FOREACH (rule, json_get(object, "syscalls"))
        if (json_first(json_get(rule, "args")) &&
            stops_call(action_named(json_get(rule, "action"))))
            JSON_FOREACH (name, json_get(rule, "names"))
                if (map_get(&allowed, name->text))
                    json_append(denials, seccomp_rule_for(arena, rule, name->text));
    if (!denials->count)
        return NULL;

    struct json *second = json_object(arena);
    const struct json *architectures = json_get(object, "architectures");
    json_add(second, "defaultAction", json_string(arena, "SCMP_ACT_ALLOW"));
    if (architectures)
        json_add(second, "architectures", json_copy(arena, architectures));
    json_add(second, "syscalls", denials);
    return second;
}

bool seccomp_condition_holds(const struct json *condition, uint64_t argument)
{
    uint64_t value = json_number(condition, "value");
    const struct named_value outcomes[] = {
        {"SCMP_CMP_EQ", argument == value},
        {"SCMP_CMP_NE", argument != value},
        {"SCMP_CMP_LT", argument < value},
        {"SCMP_CMP_LE", argument <= value},
        {"SCMP_CMP_GT", argument > value},
        {"SCMP_CMP_GE", argument >= value},
        {"SCMP_CMP_MASKED_EQ", (argument & value) == json_number(condition, "valueTwo")},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(outcomes); i++)
        if (text_equal(json_get(condition, "op")->text, outcomes[i].name))
            return outcomes[i].value;
    return false;
}
