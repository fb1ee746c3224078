#include "cgroup/device_rules.h"

#include <inttypes.h>

#define ANY DEVICE_ANY_NUMBER

enum {
    RULE_LIMIT = 4096
};

static const struct device_rule default_rules[] = {
    {true, 'c', ANY, ANY, DEVICE_MKNOD, NULL},      {true, 'b', ANY, ANY, DEVICE_MKNOD, NULL},
    {true, 'c', 1, 3, DEVICE_ANY_ACCESS, NULL},     /* null */
    {true, 'c', 1, 5, DEVICE_ANY_ACCESS, NULL},     /* zero */
    {true, 'c', 1, 7, DEVICE_ANY_ACCESS, NULL},     /* full */
    {true, 'c', 1, 8, DEVICE_ANY_ACCESS, NULL},     /* random */
    {true, 'c', 1, 9, DEVICE_ANY_ACCESS, NULL},     /* urandom */
    {true, 'c', 5, 0, DEVICE_ANY_ACCESS, NULL},     /* tty */
    {true, 'c', 5, 2, DEVICE_ANY_ACCESS, NULL},     /* ptmx */
    {true, 'c', 136, ANY, DEVICE_ANY_ACCESS, NULL}, /* pts, and so the console */
};

/* In the order of enum device_access. */
static const char access_letters[] = "mrw";

static unsigned read_access(struct json_reader *reader, const struct json *rule)
{
    const char *letters = json_read_string(reader, rule, "access");
    if (!letters || !*letters)
        return DEVICE_ANY_ACCESS;
    unsigned access = 0;
    for (; *letters; letters++) {
        const char *known = strchr(access_letters, *letters);
        if (known)
            access |= 1U << (known - access_letters);
        else
            json_reject(reader, rule, "access", "may hold only the letters r, w and m");
    }
    return access;
}

static struct device_rule read_rule(struct json_reader *reader, const struct json *item)
{
    static const struct named_value types[] = {{"a", 'a'}, {"b", 'b'}, {"c", 'c'}, {0}};
    const struct json *rule = json_read_object(reader, item, NULL);
    json_require(reader, rule, "allow");
    return (struct device_rule){
        .allow = json_read_bool(reader, rule, "allow"),
        .type = (char)json_read_named(reader, rule, "type", types, 'a'),
        .major = (int32_t)json_read_int(reader, rule, "major", ANY, INT32_MAX, ANY),
        .minor = (int32_t)json_read_int(reader, rule, "minor", ANY, INT32_MAX, ANY),
        .access = read_access(reader, rule),
        .field = item,
    };
}

bool device_rule_is_blanket(const struct device_rule *rule)
{
    return rule->major == ANY && rule->minor == ANY;
}

bool device_rule_resets(const struct device_rule *rule)
{
    return rule->type == 'a' && device_rule_is_blanket(rule) && rule->access == DEVICE_ANY_ACCESS;
}

static bool same_devices(const struct device_rule *a, const struct device_rule *b)
{
    return a->type == b->type && a->major == b->major && a->minor == b->minor;
}

/* To v1 the type 'a' means every device and access, whatever else the rule says. */
static void add_rule(struct arena *arena, device_rules *rules, struct device_rule rule)
{
    if (device_rule_resets(&rule)) {
        rules->count = 0;
    } else if (rule.type == 'a') {
        rule.type = 'b';
        VECTOR_PUSH(arena, rules, rule);
        rule.type = 'c';
    }
    VECTOR_PUSH(arena, rules, rule);
}

static bool numbers_meet(int64_t a, int64_t b)
{
    return a == b || a == ANY || b == ANY;
}

/* Whether two rules share a device and an access. mknod is ignored if we added `earlier`. */
static bool overlap(const struct device_rule *earlier, const struct device_rule *later)
{
    unsigned access = earlier->access & later->access;
    return earlier->type == later->type && numbers_meet(earlier->major, later->major) &&
           numbers_meet(earlier->minor, later->minor) &&
           (earlier->field ? access : access & ~(unsigned)DEVICE_MKNOD);
}

/* Adds a default rule, less the access that the config's rules deny to that device by number. */
static void imply(struct arena *arena, device_rules *rules, size_t written,
                  struct device_rule implied)
{
    for (const struct device_rule *rule = rules->items; rule < rules->items + written; rule++)
        if (!rule->allow && !device_rule_is_blanket(rule) && overlap(&implied, rule))
            implied.access &= ~rule->access;
    if (implied.access)
        VECTOR_PUSH(arena, rules, implied);
}

static void add_defaults(struct arena *arena, device_rules *rules)
{
    size_t written = rules->count;
    for (size_t i = 0; i < ARRAY_LENGTH(default_rules); i++)
        imply(arena, rules, written, default_rules[i]);
}

device_rules device_rules_read(struct json_reader *reader, const struct json *rules)
{
    if (rules && rules->count > RULE_LIMIT) {
        json_reject(reader, rules, NULL, "has more than %d rules", RULE_LIMIT);
        return (device_rules){0};
    }
    device_rules given = {0};
    JSON_FOREACH (item, rules)
        add_rule(reader->arena, &given, read_rule(reader, item));

    const struct device_rule *last_blanket = NULL;
    VECTOR_FOREACH (rule, &given)
        if (!rule->allow && device_rule_is_blanket(rule))
            last_blanket = rule;

    device_rules all = {0};
    VECTOR_FOREACH (rule, &given) {
        VECTOR_PUSH(reader->arena, &all, *rule);
        if (rule == last_blanket)
            add_defaults(reader->arena, &all);
    }
    return all;
}

bool device_rules_restrict(struct json_reader *reader, const device_rules *rules,
                           const struct json *node)
{
    static const struct named_value types[] = {{"b", 'b'}, {"c", 'c'}, {"u", 'c'}, {"p", 0}, {0}};
    const struct device_rule device = {
        .type = (char)json_read_named(reader, node, "type", types, 0),
        .major = (int32_t)json_read_int(reader, node, "major", 0, INT32_MAX, 0),
        .minor = (int32_t)json_read_int(reader, node, "minor", 0, INT32_MAX, 0),
        .access = DEVICE_READ | DEVICE_WRITE,
    };
    unsigned denied = 0;
    VECTOR_FOREACH (rule, rules)
        if (device.type && (device_rule_resets(rule) || overlap(&device, rule)))
            denied = rule->allow ? denied & ~rule->access : denied | rule->access;
    return denied & device.access;
}

/* On v1, a rule that agrees with the default only removes an exception with the same numbers. */
void device_rules_check_v1(struct json_reader *reader, const device_rules *rules)
{
    bool by_default = !rules->count || !device_rule_resets(rules->items) || rules->items->allow;
    VECTOR_FOREACH (later, rules) {
        if (later->allow != by_default)
            continue;
        for (const struct device_rule *earlier = rules->items; earlier < later; earlier++)
            if (earlier->allow != by_default && overlap(earlier, later) &&
                !same_devices(earlier, later))
                json_reject(reader, later->field ? later->field : earlier->field, NULL,
                            "cgroup v1 cannot take \"%s\" out of \"%s\"; deny all devices first, "
                            "then allow only what is wanted",
                            device_rule_format(reader->arena, later),
                            device_rule_format(reader->arena, earlier));
    }
}

static const char *format_number(struct arena *arena, int64_t number)
{
    return number == ANY ? "*" : text_format(arena, "%" PRId64, number);
}

char *device_rule_format(struct arena *arena, const struct device_rule *rule)
{
    return text_format(arena, "%c %s:%s %s%s%s", rule->type, format_number(arena, rule->major),
                       format_number(arena, rule->minor), rule->access & DEVICE_READ ? "r" : "",
                       rule->access & DEVICE_WRITE ? "w" : "",
                       rule->access & DEVICE_MKNOD ? "m" : "");
}
