/*
 * libseccomp drops a denial by argument beside a plain allow of the call, so the engine's allows
 * are narrowed instead. That is done for the two calls whose arguments lead out of a container.
 */
#include <sys/socket.h>

#include "oci/seccomp_rules.h"
#include "translate/syscalls/denylist.h"

struct merge {
    struct denylist *ours;
    struct arena *arena;
    struct json *rules; /* the result */
};

static struct json *add_rule_for(struct merge *merge, const struct json *rule, const char *call)
{
    return json_append(merge->rules, seccomp_rule_for(merge->arena, rule, call));
}

static bool is_on_first_argument(const struct json *condition)
{
    return text_equal(json_get(condition, "index")->text, "0");
}

static bool is_on_later_argument(struct translation *t, const struct json *condition)
{
    (void)t;
    return !is_on_first_argument(condition);
}

static void allow_usual_sockets(struct merge *merge, const struct json *rule)
{
    static const uint64_t families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++) {
        bool allowed = true;
        JSON_FOREACH (condition, json_get(rule, "args"))
            allowed &=
                !is_on_first_argument(condition) || seccomp_condition_holds(condition, families[i]);
        if (!allowed)
            continue;
        struct json *copy = add_rule_for(merge, rule, "socket");
        translation_keep_if(merge->ours->t, copy, "args", is_on_later_argument);
        denylist_where(merge->ours, copy, 0, "SCMP_CMP_EQ", families[i]);
    }
}

/* An argument can be tested only once, so a test of the engine's own is folded in. */
static void allow_plain_clone(struct merge *merge, const struct json *rule)
{
    uint64_t mask = NAMESPACE_FLAGS;
    uint64_t value = 0;
    JSON_FOREACH (condition, json_get(rule, "args")) {
        if (!is_on_first_argument(condition))
            continue;
        const char *comparison = json_get(condition, "op")->text;
        bool is_masked = text_equal(comparison, "SCMP_CMP_MASKED_EQ");
        if (!is_masked && !text_equal(comparison, "SCMP_CMP_EQ"))
            return;
        mask |= is_masked ? json_number(condition, "value") : UINT64_MAX;
        value |= json_number(condition, is_masked ? "valueTwo" : "value");
    }
    if (value & NAMESPACE_FLAGS)
        return;
    struct json *copy = add_rule_for(merge, rule, "clone");
    translation_keep_if(merge->ours->t, copy, "args", is_on_later_argument);
    denylist_where_masked(merge->ours, copy, 0, mask, value);
}

/* On 32-bit x86 it passes the family in memory, and any allow of `socket` would allow it too. */
static void deny_socketcall(struct merge *merge, const struct json *rule)
{
    struct json *copy = add_rule_for(merge, rule, "socketcall");
    json_remove(copy, "args");
    json_set(copy, "action", json_string(merge->arena, "SCMP_ACT_ERRNO"));
    json_set(copy, "errnoRet", json_int(merge->arena, EAFNOSUPPORT));
}

/* Notes in `named` each call that the engine has a rule for. */
static void take_engine_rule(struct merge *merge, const struct json *rule, bool narrows,
                             struct map *named)
{
    struct json *names = json_array(merge->arena);
    narrows &= seccomp_action_allows(json_get(rule, "action"));
    JSON_FOREACH (name, json_get(rule, "names")) {
        map_put(merge->arena, named, name->text, name);
        if (map_get(&merge->ours->denied, name->text))
            continue;
        if (narrows && text_equal(name->text, "socket"))
            allow_usual_sockets(merge, rule);
        else if (narrows && text_equal(name->text, "clone"))
            allow_plain_clone(merge, rule);
        else if (narrows && text_equal(name->text, "socketcall"))
            deny_socketcall(merge, rule);
        else
            json_append(names, json_copy(merge->arena, name));
    }
    if (names->count)
        json_set(json_append(merge->rules, json_copy(merge->arena, rule)), "names", names);
}

void denylist_merge_into_engines(struct denylist *ours, struct json *theirs)
{
    struct merge merge = {ours, ours->t->arena, json_array(ours->t->arena)};
    bool is_stock = ours->t->mode.stock_seccomp;
    const struct json *fallback = json_get(theirs, "defaultAction");
    struct map named = {0};
    JSON_FOREACH (rule, json_get(theirs, "syscalls"))
        take_engine_rule(&merge, rule, is_stock && !seccomp_action_allows(fallback), &named);

    /* libseccomp refuses a rule that repeats the default. */
    const struct json *default_error = json_get(theirs, "defaultErrnoRet");
    bool errs = text_equal(fallback->text, "SCMP_ACT_ERRNO");
    const char *error = default_error && default_error->text ? default_error->text : "1";
    JSON_FOREACH (rule, json_get(ours->json, "syscalls")) {
        if (!json_get(rule, "args")) {
            if (!errs || !text_equal(json_get(rule, "errnoRet")->text, error))
                json_append(merge.rules, json_copy(merge.arena, rule));
        } else if (is_stock && seccomp_action_allows(fallback)) {
            JSON_FOREACH (name, json_get(rule, "names"))
                if (!map_get(&named, name->text))
                    add_rule_for(&merge, rule, name->text);
        }
    }
    json_set(theirs, "syscalls", merge.rules);
}
