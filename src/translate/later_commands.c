/*
 * An engine writes `exec` and `update` from its own config, which knows no profile. Our runtime
 * corrects them by the annotation. Behind the hook nobody does, so what they would undo is refused.
 */
#include <inttypes.h>

#include "oci/process.h"
#include "translate/translation.h"

#define OR_OUR_RUNTIME ", or use sandlock-oci as the runtime"

/* podman gives these to every container, and they tell nothing. */
static bool is_podmans_own(const char *name)
{
    return text_equal(name, "container") || text_equal(name, "HOSTNAME");
}

int translate_fixed_variables(struct translation *t)
{
    string_list *fixed = &t->confinement.fixed_variables;
    struct map kept = {0};
    JSON_FOREACH (variable, json_get(t->process, "env"))
        map_put(t->arena, &kept, environment_name(t->arena, variable->text), variable);

    VECTOR_FOREACH (variable, &t->base.env) {
        const char *name = environment_name(t->arena, *variable);
        if (!*name || !strchr(*variable, '=') || map_get(&kept, name))
            continue;
        if (t->mode.exec_skips_init && !is_podmans_own(name))
            return error_set(t->err,
                             "program.clean_env withholds %s, which the engine's `exec` would "
                             "still get; leave it out (podman: --unsetenv)" OR_OUR_RUNTIME,
                             name);
        VECTOR_PUSH(t->arena, fixed, name);
    }
    VECTOR_FOREACH (policy, &t->policies)
        VECTOR_FOREACH (entry, &(*policy)->program.env)
            VECTOR_PUSH(t->arena, fixed, environment_name(t->arena, entry->value));
    return 0;
}

/* podman 5 sends all of its limits again with any update. -1 is no limit, and 0 is none given. */
int refuse_higher_limits(struct translation *t)
{
    enum {
        DEFAULT_PERIOD = 100000
    };
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    const struct json *resources = json_get(json_get(t->request->base, "linux"), "resources");
    const struct json *memory = json_get(resources, "memory");
    const struct json *cpu = json_get(resources, "cpu");
    const struct ceilings *ceilings = &t->confinement.ceilings;
    uint64_t period = json_read_uint(&reader, cpu, "period", UINT32_MAX, 0) ?: DEFAULT_PERIOD;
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
        if (limits[i].ceiling && (uint64_t)given > limits[i].ceiling)
            json_reject(&reader, limits[i].field, NULL,
                        "is above the profile's limits.%s, and the engine's `update` would put it "
                        "back; give %s at most %" PRIu64 OR_OUR_RUNTIME,
                        limits[i].key, limits[i].flag, limits[i].ceiling);
    }
    return reader.failed ? -1 : 0;
}
