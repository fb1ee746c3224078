#include "oci/namespaces.h"

#include <limits.h>
#include <net/if.h>

enum {
    ID_MAPPING_LIMIT = 340 /* user_namespaces(7) */
};

const struct named_value oci_namespace_types[] = {
    {"cgroup", CLONE_NEWCGROUP}, {"ipc", CLONE_NEWIPC}, {"mount", CLONE_NEWNS},
    {"network", CLONE_NEWNET},   {"pid", CLONE_NEWPID}, {"time", CLONE_NEWTIME},
    {"user", CLONE_NEWUSER},     {"uts", CLONE_NEWUTS}, {0},
};

/* The kernel parameters that a namespace has its own copy of. A final slash takes in a folder. */
static const struct named_value namespaced_sysctls[] = {
    {"net/", CLONE_NEWNET},
    {"user/", CLONE_NEWUSER},
    {"fs/mqueue/", CLONE_NEWIPC},
    {"kernel/msgmax", CLONE_NEWIPC},
    {"kernel/msgmnb", CLONE_NEWIPC},
    {"kernel/msgmni", CLONE_NEWIPC},
    {"kernel/sem", CLONE_NEWIPC},
    {"kernel/shmall", CLONE_NEWIPC},
    {"kernel/shmmax", CLONE_NEWIPC},
    {"kernel/shmmni", CLONE_NEWIPC},
    {"kernel/shm_rmid_forced", CLONE_NEWIPC},
    {"kernel/domainname", CLONE_NEWUTS},
    {"kernel/hostname", CLONE_NEWUTS},
    {0},
};

const char *oci_namespace_name(int type)
{
    const struct named_value *row = oci_namespace_types;
    while (row->name && row->value != type)
        row++;
    return row->name;
}

/* The CLONE_NEW* flags of the namespaces that are created or joined. */
static int oci_namespaces_listed(const struct oci_namespaces *namespaces)
{
    int listed = namespaces->created;
    VECTOR_FOREACH (joined, &namespaces->joined)
        listed |= joined->type;
    return listed;
}

static void read_list(struct json_reader *reader, const struct json *array,
                      struct oci_namespaces *namespaces)
{
    JSON_FOREACH (item, array) {
        const struct json *object = json_read_object(reader, item, NULL);
        json_require(reader, item, "type");
        int type = (int)json_read_named(reader, object, "type", oci_namespace_types, 0);
        const char *path = json_read_string(reader, object, "path");
        if (type & oci_namespaces_listed(namespaces))
            json_reject(reader, item, "type", "\"%s\" is listed twice", oci_namespace_name(type));
        else if (!path || !*path)
            namespaces->created |= type;
        else if (type)
            VECTOR_PUSH(
                reader->arena, &namespaces->joined,
                (struct oci_joined_namespace){type, json_need_path(reader, object, "path")});
    }
}

static void need(struct json_reader *reader, const struct json *setting, int type,
                 struct oci_namespaces *namespaces)
{
    namespaces->needed |= type;
    if (!(oci_namespaces_listed(namespaces) & type))
        json_reject(reader, setting, NULL,
                    "would change the host; add a \"%s\" entry to linux.namespaces",
                    oci_namespace_name(type));
}

static uint32_t need_uint32(struct json_reader *reader, const struct json *item, const char *key)
{
    const struct json *object = json_read_object(reader, item, NULL);
    json_require(reader, item, key);
    return (uint32_t)json_read_uint(reader, object, key, UINT32_MAX, 0);
}

id_extents oci_id_mappings_read(struct json_reader *reader, const struct json *object,
                                const char *key)
{
    id_extents ranges = {0};
    JSON_FOREACH (item, json_read_array(reader, object, key)) {
        if (ranges.count == ID_MAPPING_LIMIT) {
            json_reject(reader, item, NULL, "is past the kernel's limit of %d mappings",
                        ID_MAPPING_LIMIT);
            break;
        }
        struct id_extent range = {0};
        range.inside = need_uint32(reader, item, "containerID");
        range.outside = need_uint32(reader, item, "hostID");
        range.count = need_uint32(reader, item, "size");
        if (!id_extent_is_valid(&range))
            json_reject(reader, item, "size", "must be at least 1, and keep the ids below %u",
                        UINT32_MAX);
        VECTOR_PUSH(reader->arena, &ranges, range);
    }
    return ranges;
}

static id_extents read_id_map(struct json_reader *reader, const struct json *platform,
                              const char *key, const struct oci_namespaces *namespaces)
{
    id_extents ranges = oci_id_mappings_read(reader, platform, key);
    if (ranges.count == 0 && namespaces->created & CLONE_NEWUSER)
        json_reject(reader, platform, key, "is required for a new user namespace");
    if (ranges.count > 0 && !(oci_namespaces_listed(namespaces) & CLONE_NEWUSER))
        json_reject(reader, platform, key, "needs a \"user\" entry in linux.namespaces");
    return ranges;
}

static void read_time_offsets(struct json_reader *reader, const struct json *object,
                              struct oci_namespaces *namespaces)
{
    JSON_FOREACH (member, object) {
        const struct json *offset = json_read_object(reader, member, NULL);
        bool boottime = text_equal(member->key, "boottime");
        if (!offset)
            continue;
        if (!boottime && !text_equal(member->key, "monotonic"))
            json_reject(reader, member, NULL,
                        "only the clocks boottime and monotonic can be offset");
        if (!(namespaces->created & CLONE_NEWTIME))
            json_reject(reader, member, NULL,
                        "needs a \"time\" entry without a path in linux.namespaces");

        struct oci_time_offset entry = {.clock = boottime ? CLOCK_BOOTTIME : CLOCK_MONOTONIC};
        entry.offset.tv_sec = json_read_int(reader, offset, "secs", INT64_MIN, INT64_MAX, 0);
        entry.offset.tv_nsec = json_read_int(reader, offset, "nanosecs", 0, 999999999, 0);
        VECTOR_PUSH(reader->arena, &namespaces->time_offsets, entry);
    }
}

/* As sysctl.d(5) has it: where a dot comes first, a slash stands for a dot within a name. */
static const char *sysctl_path(struct arena *arena, const char *name)
{
    char *path = text_copy(arena, name, strlen(name));
    if (name[strcspn(name, "./")] == '/')
        return path;
    for (char *separator = path; (separator = strpbrk(separator, "./")); separator++)
        *separator = *separator == '.' ? '/' : '.';
    return path;
}

static int sysctl_namespace(const char *path)
{
    for (const struct named_value *row = namespaced_sysctls; row->name; row++) {
        const char *rest = text_after(path, row->name);
        if (rest && (!*rest || rest[-1] == '/') && !strstr(rest, ".."))
            return (int)row->value;
    }
    return 0;
}

static void read_sysctls(struct json_reader *reader, const struct json *object,
                         struct oci_namespaces *namespaces)
{
    JSON_FOREACH (member, object) {
        const char *value = json_need_string(reader, member, NULL);
        const char *path = sysctl_path(reader->arena, member->key);
        int type = sysctl_namespace(path);
        if (type)
            need(reader, member, type, namespaces);
        else
            json_reject(reader, member, NULL,
                        "belongs to no namespace, so it would change the host");

        /* Only the host's root may write these two files, whereas the system calls work for all. */
        const char **name =
            text_equal(path, "kernel/hostname") ? &namespaces->hostname : &namespaces->domainname;
        if (type == CLONE_NEWUTS && *name && !text_equal(*name, value))
            json_reject(reader, member, NULL, "differs from the config's %s; remove one of the two",
                        text_after(path, "kernel/"));
        else if (type == CLONE_NEWUTS)
            *name = value;
        else
            VECTOR_PUSH(reader->arena, &namespaces->sysctls,
                        (struct oci_sysctl){member->key, text_format(reader->arena, "sys/%s", path),
                                            value});
    }
}

static const char *read_uts_name(struct json_reader *reader, const struct json *config,
                                 const char *key, struct oci_namespaces *namespaces)
{
    const char *name = json_read_string(reader, config, key);
    if (!name || !*name)
        return NULL;
    if (strlen(name) > HOST_NAME_MAX)
        json_reject(reader, config, key, "must be at most %d bytes long", HOST_NAME_MAX);
    need(reader, json_get(config, key), CLONE_NEWUTS, namespaces);
    return name;
}

static bool is_interface_name(const char *name)
{
    return *name && strlen(name) < IF_NAMESIZE && !strpbrk(name, "/: \t\n");
}

static void read_net_devices(struct json_reader *reader, const struct json *object,
                             struct oci_namespaces *namespaces)
{
    JSON_FOREACH (member, object) {
        const char *name = json_read_string(reader, json_read_object(reader, member, NULL), "name");
        struct oci_net_device device = {member->key, name && *name ? name : member->key};
        if (!is_interface_name(device.host_name) || !is_interface_name(device.name))
            json_reject(reader, member, NULL,
                        "an interface's name has 1 to %d bytes, and no slash, colon or space",
                        IF_NAMESIZE - 1);
        need(reader, member, CLONE_NEWNET, namespaces);
        VECTOR_PUSH(reader->arena, &namespaces->net_devices, device);
    }
}

void oci_namespaces_read(struct json_reader *reader, const struct json *config,
                         struct oci_namespaces *namespaces)
{
    const struct json *platform = json_read_object(reader, config, "linux");
    *namespaces = (struct oci_namespaces){0};
    read_list(reader, json_read_array(reader, platform, "namespaces"), namespaces);
    namespaces->uids = read_id_map(reader, platform, "uidMappings", namespaces);
    namespaces->gids = read_id_map(reader, platform, "gidMappings", namespaces);
    read_time_offsets(reader, json_read_object(reader, platform, "timeOffsets"), namespaces);
    namespaces->hostname = read_uts_name(reader, config, "hostname", namespaces);
    namespaces->domainname = read_uts_name(reader, config, "domainname", namespaces);
    read_sysctls(reader, json_read_object(reader, platform, "sysctl"), namespaces);
    read_net_devices(reader, json_read_object(reader, platform, "netDevices"), namespaces);
}
