#include "oci/base.h"

#include "oci/config.h"
#include "oci/seccomp_rules.h"

static void read_process(struct json_reader *reader, const struct json *process,
                         struct oci_base *base)
{
    base->args = json_read_strings(reader, process, "args");
    base->env = json_read_strings(reader, process, "env");
    base->cwd = json_need_string(reader, process, "cwd");
    for (const char *const *set = oci_capability_sets; *set; set++)
        json_read_strings(reader, json_read_object(reader, process, "capabilities"), *set);
    JSON_FOREACH (limit, json_read_array(reader, process, "rlimits"))
        json_need_string(reader, json_read_object(reader, limit, NULL), "type");
}

/* Of two entries of one type, the first counts. */
static void read_namespaces(struct json_reader *reader, const struct json *array,
                            struct oci_base *base)
{
    int64_t listed = 0;
    JSON_FOREACH (entry, array) {
        const char *name = json_need_string(reader, json_read_object(reader, entry, NULL), "type");
        const char *path = json_read_string(reader, entry, "path") ?: "";
        const struct named_value *type = oci_namespace_types;
        while (type->name && !text_equal(type->name, name))
            type++;
        if (!*path)
            base->new_namespaces |= (int)(type->value & ~listed);
        else if (type->value == CLONE_NEWNET && *path == '/' && !base->network_path)
            base->network_path = path;
        listed |= type->value;
    }
}

static void read_platform(struct json_reader *reader, const struct json *platform,
                          struct oci_base *base)
{
    json_read_strings(reader, platform, "maskedPaths");
    json_read_strings(reader, platform, "readonlyPaths");
    read_namespaces(reader, json_read_array(reader, platform, "namespaces"), base);
    JSON_FOREACH (device, json_read_array(reader, platform, "devices")) {
        json_need_string(reader, json_read_object(reader, device, NULL), "path");
        json_need_string(reader, device, "type");
    }
    static const char *const controllers[] = {"memory", "pids", "cpu", "unified"};
    for (size_t i = 0; i < ARRAY_LENGTH(controllers); i++)
        json_read_object(reader, json_read_object(reader, platform, "resources"), controllers[i]);

    const struct json *seccomp = json_read_object(reader, platform, "seccomp");
    if (seccomp)
        seccomp_rules_read(reader, seccomp, &(struct seccomp_rules){0});
}

int oci_base_read(struct arena *arena, const struct json *document, struct oci_base *base,
                  struct error *err)
{
    struct json_reader reader = {.arena = arena, .err = err};
    const struct json *config = json_read_object(&reader, document, NULL);
    json_require(&reader, config, "process");
    json_require(&reader, config, "root");
    const struct json *root = json_read_object(&reader, config, "root");
    json_need_string(&reader, root, "path");
    *base = (struct oci_base){.root_path = json_get(root, "path"),
                              .readonly = json_read_bool(&reader, root, "readonly")};
    json_read_string(&reader, json_read_object(&reader, config, "annotations"),
                     CONFINEMENT_ANNOTATION);
    oci_hooks_read(&reader, json_read_object(&reader, config, "hooks"), &base->hooks);
    read_process(&reader, json_read_object(&reader, config, "process"), base);
    read_platform(&reader, json_read_object(&reader, config, "linux"), base);
    JSON_FOREACH (entry, json_read_array(&reader, config, "mounts"))
        VECTOR_PUSH(arena, &base->mounts,
                    oci_mount_read_as_written(&reader, json_read_object(&reader, entry, NULL)));
    return reader.failed ? -1 : 0;
}
