#include "oci/features.h"

#include "oci/config.h"
#include "oci/syscalls.h"
#include "oci/version.h"

static struct json *names_of(struct arena *arena, const struct named_value *table)
{
    struct json *names = json_array(arena);
    for (const struct named_value *row = table; row->name; row++)
        json_append(names, json_string(arena, row->name));
    return names;
}

static struct json *enabled(struct arena *arena, bool value)
{
    struct json *object = json_object(arena);
    json_add(object, "enabled", json_bool(arena, value));
    return object;
}

static struct json *seccomp_features(struct arena *arena)
{
    struct json *seccomp = enabled(arena, true);
    json_add(seccomp, "actions", names_of(arena, seccomp_actions));
    json_add(seccomp, "operators", names_of(arena, seccomp_operators));
    json_add(seccomp, "archs", names_of(arena, seccomp_architectures));
    json_add(seccomp, "knownFlags", names_of(arena, seccomp_flags));
    json_add(seccomp, "supportedFlags", names_of(arena, seccomp_flags));
    return seccomp;
}

static struct json *linux_features(struct arena *arena)
{
    static const char *const cgroup_kinds[] = {"v1", "v2", "systemd", "systemdUser", "rdma"};
    struct json *platform = json_object(arena);
    json_add(platform, "namespaces", names_of(arena, oci_namespace_types));
    struct json *capabilities = json_add(platform, "capabilities", json_array(arena));
    for (const char *name; (name = oci_capability_name(arena, (int)capabilities->count));)
        json_append(capabilities, json_string(arena, name));
    struct json *cgroup = json_add(platform, "cgroup", json_object(arena));
    for (size_t i = 0; i < ARRAY_LENGTH(cgroup_kinds); i++)
        json_add(cgroup, cgroup_kinds[i], json_bool(arena, true));

    json_add(platform, "seccomp", seccomp_features(arena));
    json_add(platform, "apparmor", enabled(arena, true));
    json_add(platform, "selinux", enabled(arena, true));
    json_add(platform, "intelRdt", enabled(arena, false));
    struct json *memory_policy = json_add(platform, "memoryPolicy", json_object(arena));
    json_add(memory_policy, "modes", names_of(arena, oci_memory_policy_modes));
    json_add(memory_policy, "flags", names_of(arena, oci_memory_policy_flags));
    json_add(json_add(platform, "mountExtensions", json_object(arena)), "idmap",
             enabled(arena, true));
    json_add(platform, "netDevices", enabled(arena, true));
    return platform;
}

struct json *oci_features(struct arena *arena)
{
    struct json *features = json_object(arena);
    json_add(features, "ociVersionMin", json_string(arena, OCI_VERSION_OLDEST));
    json_add(features, "ociVersionMax", json_string(arena, OCI_VERSION));
    struct json *hooks = json_add(features, "hooks", json_array(arena));
    for (size_t stage = 0; stage < HOOK_STAGE_COUNT; stage++)
        json_append(hooks, json_string(arena, hook_stage_names[stage]));
    string_list options = mount_option_names(arena);
    json_add(features, "mountOptions", json_strings(arena, &options));
    json_add(features, "linux", linux_features(arena));
    json_append(json_add(features, "potentiallyUnsafeConfigAnnotations", json_array(arena)),
                json_string(arena, KEEP_GROUPS_ANNOTATION));
    return features;
}
