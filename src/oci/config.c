#include "oci/config.h"

#include <linux/mempolicy.h>
#include <sys/personality.h>

#include "oci/version.h"

const struct named_value oci_memory_policy_modes[] = {
    {"MPOL_DEFAULT", MPOL_DEFAULT},       {"MPOL_BIND", MPOL_BIND},
    {"MPOL_INTERLEAVE", MPOL_INTERLEAVE}, {"MPOL_WEIGHTED_INTERLEAVE", 6}, /* Linux 6.9 */
    {"MPOL_PREFERRED", MPOL_PREFERRED},   {"MPOL_PREFERRED_MANY", MPOL_PREFERRED_MANY},
    {"MPOL_LOCAL", MPOL_LOCAL},           {0},
};

const struct named_value oci_memory_policy_flags[] = {
    {"MPOL_F_NUMA_BALANCING", MPOL_F_NUMA_BALANCING},
    {"MPOL_F_RELATIVE_NODES", MPOL_F_RELATIVE_NODES},
    {"MPOL_F_STATIC_NODES", MPOL_F_STATIC_NODES},
    {0},
};

/* Three numbers, before any "-dev" or "+build". */
static bool is_semantic_version(struct arena *arena, const char *version)
{
    string_list numbers = text_split(arena, text_copy(arena, version, strcspn(version, "-+")), '.');
    uint64_t unused = 0;
    VECTOR_FOREACH (number, &numbers)
        if (!text_to_uint(*number, UINT64_MAX, &unused))
            return false;
    return numbers.count == 3;
}

static void check_version(struct json_reader *reader, const struct json *document)
{
    const char *version = json_need_string(reader, document, "ociVersion");
    if (!text_after(version, "1.") || !is_semantic_version(reader->arena, version))
        json_reject(reader, document, "ociVersion",
                    "\"%s\" is not supported; this runtime follows " OCI_VERSION_OLDEST
                    " to " OCI_VERSION,
                    version);
}

static void refuse_unsupported(struct json_reader *reader, const struct json *document)
{
    static const char *const platforms[] = {"freebsd", "solaris", "vm", "windows", "zos"};
    for (size_t i = 0; i < ARRAY_LENGTH(platforms); i++)
        if (json_first(json_get(document, platforms[i])))
            json_reject(reader, document, platforms[i],
                        "only Linux containers are supported; remove it");

    const struct json *platform = json_read_object(reader, document, "linux");
    if (json_get(platform, "intelRdt"))
        json_reject(reader, platform, "intelRdt", "Intel RDT is not supported; remove it");
}

static int read_personality(struct json_reader *reader, const struct json *object)
{
    static const struct named_value domains[] = {
        {"LINUX", PER_LINUX}, {"LINUX32", PER_LINUX32}, {0}};
    json_require(reader, object, "domain");
    if (json_first(json_read_array(reader, object, "flags")))
        json_reject(reader, object, "flags", "the spec defines none; remove them");
    return (int)json_read_named(reader, object, "domain", domains, -1);
}

static const struct oci_memory_policy *read_memory_policy(struct json_reader *reader,
                                                          const struct json *object)
{
    if (!json_require(reader, object, "mode"))
        return NULL;
    struct oci_memory_policy *policy = ARENA_NEW(reader->arena, struct oci_memory_policy);
    policy->mode = (int)json_read_named(reader, object, "mode", oci_memory_policy_modes, 0);
    policy->mode |= (int)oci_flags_read(reader, object, "flags", oci_memory_policy_flags);
    policy->nodes = oci_number_set_read(reader, object, "nodes");
    return policy;
}

void oci_config_check_user(struct json_reader *reader, const struct oci_config *config,
                           const struct json *process, const struct oci_user *user)
{
    const struct oci_namespaces *namespaces = &config->namespaces;
    if (!(namespaces->created & CLONE_NEWUSER))
        return;
    if (id_map_outside(&namespaces->uids, user->uid) == UINT32_MAX)
        json_reject(reader, process, "user.uid", "%u is not in linux.uidMappings", user->uid);
    if (id_map_outside(&namespaces->gids, user->gid) == UINT32_MAX)
        json_reject(reader, process, "user.gid", "%u is not in linux.gidMappings", user->gid);
    VECTOR_FOREACH (group, &user->groups)
        if (id_map_outside(&namespaces->gids, *group) == UINT32_MAX)
            json_reject(reader, process, "user.additionalGids", "%u is not in linux.gidMappings",
                        *group);
}

bool oci_config_keeps_groups(const struct json *document)
{
    const struct json *value = json_get(json_get(document, "annotations"), KEEP_GROUPS_ANNOTATION);
    return value && value->type == JSON_STRING && !text_equal(value->text, "0");
}

static int read_confinement(struct arena *arena, const struct json *annotations,
                            struct oci_config *config, struct error *err)
{
    int found = confinement_from_annotations(arena, annotations, &config->confinement, err);
    if (found < 0)
        return -1;
    config->confined = found;
    if (config->confinement.init && !config->process.no_new_privileges)
        return error_set(err, "annotations." CONFINEMENT_ANNOTATION
                              ": init: needs process.noNewPrivileges to be true");
    return 0;
}

int oci_config_read(struct arena *arena, const struct json *document, struct oci_config *config,
                    struct error *err)
{
    struct json_reader reader = {arena, err, false};
    *config = (struct oci_config){0};
    json_read_object(&reader, document, NULL);
    if (reader.failed)
        return -1;
    check_version(&reader, document);
    refuse_unsupported(&reader, document);

    const struct json *process = json_read_object(&reader, document, "process");
    if (json_require(&reader, document, "process"))
        oci_process_read(&reader, process, &config->process);
    config->process.user.keeps_groups = oci_config_keeps_groups(document);
    oci_filesystem_read(&reader, document, &config->filesystem);
    oci_namespaces_read(&reader, document, &config->namespaces);
    oci_config_check_user(&reader, config, process, &config->process.user);
    oci_hooks_read(&reader, json_read_object(&reader, document, "hooks"), &config->hooks);

    const struct json *platform = json_read_object(&reader, document, "linux");
    config->personality =
        read_personality(&reader, json_read_object(&reader, platform, "personality"));
    config->memory_policy =
        read_memory_policy(&reader, json_read_object(&reader, platform, "memoryPolicy"));
    config->seccomp = json_read_object(&reader, platform, "seccomp");

    const struct json *annotations = json_read_object(&reader, document, "annotations");
    JSON_FOREACH (annotation, annotations) {
        json_need_string(&reader, annotation, NULL);
        if (!*annotation->key)
            json_reject(&reader, annotations, NULL, "a key must not be empty");
    }
    return reader.failed ? -1 : read_confinement(arena, annotations, config, err);
}
