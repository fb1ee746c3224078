#include <ctype.h>

#include "cli/containers.h"

enum value_form {
    NUMBER,
    SIZE, /* may end in K, M, G or T */
    TEXT,
};

static const struct setting {
    const char *flag, *section, *key;
    enum value_form form;
} settings[] = {
    {"blkio-weight", "blockIO", "weight", NUMBER},
    {"cpu-burst", "cpu", "burst", NUMBER},
    {"cpu-idle", "cpu", "idle", NUMBER},
    {"cpu-period", "cpu", "period", NUMBER},
    {"cpu-quota", "cpu", "quota", NUMBER},
    {"cpu-rt-period", "cpu", "realtimePeriod", NUMBER},
    {"cpu-rt-runtime", "cpu", "realtimeRuntime", NUMBER},
    {"cpu-share", "cpu", "shares", NUMBER},
    {"cpuset-cpus", "cpu", "cpus", TEXT},
    {"cpuset-mems", "cpu", "mems", TEXT},
    {"memory", "memory", "limit", SIZE},
    {"memory-reservation", "memory", "reservation", SIZE},
    {"memory-swap", "memory", "swap", SIZE},
    {"pids-limit", "pids", "limit", NUMBER},
};

static struct json *parse_value(struct arena *arena, const struct setting *setting,
                                const char *text, struct error *err)
{
    static const char units[] = "KMGT";
    if (setting->form == TEXT)
        return json_string(arena, text);

    size_t length = strlen(text);
    const char *unit = setting->form == SIZE && length > 0
                           ? strchr(units, toupper((unsigned char)text[length - 1]))
                           : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    int64_t number = 0;
    if (text_to_int(text_copy(arena, text, unit ? length - 1 : length), unit ? 0 : -1,
                    INT64_MAX >> shift, &number))
        return json_int(arena, number * (INT64_C(1) << shift));
    const char *form = setting->form == SIZE ? "a size such as 512M" : "a whole number";
    argument_reject_value(setting->flag, text_format(arena, "%s, or -1 for no limit", form), text,
                          err);
    return NULL;
}

static struct json *gather_resources(const struct invocation *invocation, const char *file,
                                     const char *const *values, struct error *err)
{
    struct arena *arena = invocation->arena;
    struct json *resources = json_object(arena);
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        if (!values[i])
            continue;
        struct json *value = parse_value(arena, &settings[i], values[i], err);
        if (!value)
            return NULL;
        json_add(json_ensure(arena, resources, settings[i].section, JSON_OBJECT), settings[i].key,
                 value);
    }
    if (!file == !resources->count) {
        command_reject(invocation, err, "give either --resources or flags for single limits");
        return NULL;
    }
    return file ? load_document(arena, file, err) : resources;
}

int command_update(struct invocation *invocation, struct error *err)
{
    static const char *const value_names[] = {[NUMBER] = "N", [SIZE] = "SIZE", [TEXT] = "LIST"};
    struct arena *arena = invocation->arena;
    const char *file = NULL;
    const char *values[ARRAY_LENGTH(settings)] = {0};
    struct flag flags[ARRAY_LENGTH(settings) + 2] = {
        {"resources", 'r', "FILE", "a linux.resources object; - for standard input",
         .value = &file},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        const struct setting *setting = &settings[i];
        const char *help = text_format(arena, "set %s.%s", setting->section, setting->key);
        flags[i + 1] =
            (struct flag){setting->flag, 0, value_names[setting->form], help, .value = &values[i]};
    }

    struct container *container = open_named_container(invocation, flags, err);
    const struct json *resources =
        container ? gather_resources(invocation, file, values, err) : NULL;
    return resources ? container_update(container, resources, err) : -1;
}
