#include "oci/filesystem.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"

enum {
    LARGEST_MAJOR = (1 << 12) - 1,
    LARGEST_MINOR = (1 << 20) - 1,
};

static const struct named_value device_types[] = {
    {"c", S_IFCHR}, {"u", S_IFCHR}, {"b", S_IFBLK}, {"p", S_IFIFO}, {0},
};

static struct oci_device read_device(struct json_reader *reader, const struct json *entry)
{
    struct oci_device device = {
        .path = path_join(reader->arena, "/", json_need_path(reader, entry, "path"))};
    json_require(reader, entry, "type");
    device.mode = (mode_t)json_read_named(reader, entry, "type", device_types, S_IFIFO);
    if (!S_ISFIFO(device.mode)) {
        json_require(reader, entry, "major");
        json_require(reader, entry, "minor");
        device.number = makedev(json_read_uint(reader, entry, "major", LARGEST_MAJOR, 0),
                                json_read_uint(reader, entry, "minor", LARGEST_MINOR, 0));
    }
    /* Engines copy the whole st_mode of the host's node. */
    device.mode |= json_read_uint(reader, entry, "fileMode", UINT32_MAX, 0666) & ACCESSPERMS;
    device.uid = (uid_t)json_read_uint(reader, entry, "uid", UINT32_MAX - 1, 0);
    device.gid = (gid_t)json_read_uint(reader, entry, "gid", UINT32_MAX - 1, 0);
    return device;
}

static void read_root(struct json_reader *reader, const struct json *config,
                      struct oci_filesystem *filesystem)
{
    json_require(reader, config, "root");
    const struct json *root = json_read_object(reader, config, "root");
    filesystem->root = json_need_string(reader, root, "path");
    filesystem->readonly = json_read_bool(reader, root, "readonly");
    if (!*filesystem->root)
        json_reject(reader, root, "path", "must not be empty");
}

static unsigned long read_propagation(struct json_reader *reader, const struct json *platform)
{
    const char *name = json_read_string(reader, platform, "rootfsPropagation");
    if (!name || !*name)
        return 0;
    unsigned long flags = mount_propagation_by_name(name);
    if (!flags)
        json_reject(reader, platform, "rootfsPropagation",
                    "\"%s\" is not supported; use one of shared, slave, private, unbindable", name);
    return flags;
}

void oci_filesystem_read(struct json_reader *reader, const struct json *config,
                         struct oci_filesystem *filesystem)
{
    *filesystem = (struct oci_filesystem){0};
    read_root(reader, config, filesystem);
    JSON_FOREACH (item, json_read_array(reader, config, "mounts")) {
        struct oci_mount mount;
        oci_mount_read(reader, json_read_object(reader, item, NULL), &mount);
        VECTOR_PUSH(reader->arena, &filesystem->mounts, mount);
    }

    const struct json *platform = json_read_object(reader, config, "linux");
    JSON_FOREACH (item, json_read_array(reader, platform, "devices"))
        VECTOR_PUSH(reader->arena, &filesystem->devices,
                    read_device(reader, json_read_object(reader, item, NULL)));
    filesystem->masked_paths = json_read_paths(reader, platform, "maskedPaths");
    filesystem->readonly_paths = json_read_paths(reader, platform, "readonlyPaths");
    filesystem->propagation = read_propagation(reader, platform);
    const char *label = json_read_string(reader, platform, "mountLabel");
    filesystem->mount_label = label && *label ? label : NULL;
}
