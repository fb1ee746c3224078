/* A config.json, with the parts that are read only where they are used. */
#include "cgroup/device_rules.h"
#include "cgroup/settings.h"
#include "format/json_text.h"
#include "fuzz.h"
#include "oci/config.h"
#include "oci/seccomp_rules.h"

static struct json_reader *new_reader(void)
{
    struct json_reader *reader = ARENA_NEW(arena, struct json_reader);
    *reader = (struct json_reader){arena, err, false};
    return reader;
}

static void read_filter(const struct json *filter)
{
    struct seccomp_rules rules;
    if (filter)
        seccomp_rules_read(new_reader(), filter, &rules);
}

static void read_resources(const struct json *platform)
{
    const struct json *resources = json_read_object(new_reader(), platform, "resources");
    settings_read(new_reader(), resources, (struct settings_dialect){.unified = false});
    settings_read(new_reader(), resources, (struct settings_dialect){.unified = true});

    struct json_reader *reader = new_reader();
    device_rules rules = device_rules_read(reader, json_read_array(reader, resources, "devices"));
    JSON_FOREACH (node, json_read_array(reader, platform, "devices"))
        device_rules_restrict(reader, &rules, json_read_object(reader, node, NULL));
    device_rules_check_v1(reader, &rules);
}

void fuzz(char *input, size_t length)
{
    const struct json *document = parse_json(input, length);
    if (!document)
        return;
    /* The hook and the state store hand on what they were given. */
    const char *text = json_format(arena, document, JSON_COMPACT);
    const struct json *again = parse_json(text, strlen(text));
    REQUIRE(again && text_equal(json_format(arena, again, JSON_COMPACT), text));

    const struct json *platform = json_get(document, "linux");
    read_filter(json_get(platform, "seccomp"));
    read_resources(platform);

    struct confinement confinement;
    confinement_read(new_reader(), document, &confinement);

    struct oci_config config;
    if (!accepted(oci_config_read(arena, document, &config, err)))
        return;
    REQUIRE(config.process.args.count && *config.process.cwd == '/' && config.filesystem.root);
    VECTOR_FOREACH (filter, &config.confinement.filters)
        read_filter(*filter);
}
