#include "translate/syscalls/denylist.h"

static const char *const architectures[] = {
#if defined(__x86_64__)
    "SCMP_ARCH_X86_64",
    "SCMP_ARCH_X86",
    "SCMP_ARCH_X32",
#elif defined(__aarch64__)
    "SCMP_ARCH_AARCH64",
    "SCMP_ARCH_ARM",
#else
#error "The default denials are written for x86-64 and arm64."
#endif
};

struct denylist denylist_new(struct translation *t)
{
    struct denylist list = {.t = t, .json = json_object(t->arena)};
    json_add(list.json, "defaultAction", json_string(t->arena, "SCMP_ACT_ALLOW"));
    /* libseccomp tests only half of an x32 argument, and landlock_gaps.c tests a pointer. */
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++)
        if (t->mode.has_namespaces || !text_equal(architectures[i], "SCMP_ARCH_X32"))
            translation_include(t, list.json, "architectures", architectures[i]);
    json_add(list.json, "syscalls", json_array(t->arena));
    return list;
}

struct json *denylist_rule(struct denylist *list, const char *calls, int error)
{
    struct arena *arena = list->t->arena;
    struct json *names = json_array(arena);
    string_list all = text_split(arena, calls, ' ');
    VECTOR_FOREACH (name, &all)
        if (!map_get(&list->denied, *name))
            json_append(names, json_string(arena, *name));
    if (!names->count)
        return NULL;

    struct json *rule = json_append(json_get(list->json, "syscalls"), json_object(arena));
    json_add(rule, "names", names);
    json_add(rule, "action", json_string(arena, "SCMP_ACT_ERRNO"));
    json_add(rule, "errnoRet", json_int(arena, error));
    return rule;
}

void denylist_add(struct denylist *list, const char *calls, int error)
{
    struct json *rule = denylist_rule(list, calls, error);
    JSON_FOREACH (name, json_get(rule, "names"))
        map_put(list->t->arena, &list->denied, name->text, rule);
}

struct json *denylist_where(struct denylist *list, struct json *rule, unsigned index,
                            const char *comparison, uint64_t value)
{
    struct arena *arena = list->t->arena;
    struct json *condition = json_object(arena);
    json_add(condition, "index", json_uint(arena, index));
    json_add(condition, "value", json_uint(arena, value));
    json_add(condition, "op", json_string(arena, comparison));
    if (rule)
        json_append(json_ensure(arena, rule, "args", JSON_ARRAY), condition);
    return condition;
}

void denylist_where_masked(struct denylist *list, struct json *rule, unsigned index, uint64_t mask,
                           uint64_t value)
{
    json_add(denylist_where(list, rule, index, "SCMP_CMP_MASKED_EQ", mask), "valueTwo",
             json_uint(list->t->arena, value));
}
