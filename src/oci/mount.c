#include "oci/mount.h"

#include <sys/mount.h>

#include "base/path.h"
#include "oci/namespaces.h"

enum option_effect {
    SET,
    CLEAR,
    ATIME, /* one of three modes, not a flag */
    BIND,
    REMOUNT,
    PROPAGATE,
    COPY_UP,
    KEEP_LINK,
    IDMAP,
    PARAMETER, /* a flag of the superblock, which the kernel knows by this name */
    NOTHING,   /* what the kernel does anyway, or decides for itself */
};

enum option_reach {
    TOP,
    TREE,
};

struct mount_option {
    const char *name;
    enum option_effect effect;
    enum option_reach reach;
    uint64_t value;
};

static const struct mount_option options[] = {
    {"bind", BIND, TOP, 0},
    {"rbind", BIND, TREE, 0},
    {"remount", REMOUNT, TOP, 0},
    {"tmpcopyup", COPY_UP, TOP, 0},
    {"copy-symlink", KEEP_LINK, TOP, 0}, /* podman's no-dereference */
    {"idmap", IDMAP, TOP, MOUNT_IDMAP_TOP},
    {"ridmap", IDMAP, TREE, MOUNT_IDMAP_RECURSIVE},

    {"ro", SET, TOP, MOUNT_ATTR_RDONLY},
    {"rro", SET, TREE, MOUNT_ATTR_RDONLY},
    {"rw", CLEAR, TOP, MOUNT_ATTR_RDONLY},
    {"rrw", CLEAR, TREE, MOUNT_ATTR_RDONLY},
    {"nosuid", SET, TOP, MOUNT_ATTR_NOSUID},
    {"rnosuid", SET, TREE, MOUNT_ATTR_NOSUID},
    {"suid", CLEAR, TOP, MOUNT_ATTR_NOSUID},
    {"rsuid", CLEAR, TREE, MOUNT_ATTR_NOSUID},
    {"nodev", SET, TOP, MOUNT_ATTR_NODEV},
    {"rnodev", SET, TREE, MOUNT_ATTR_NODEV},
    {"dev", CLEAR, TOP, MOUNT_ATTR_NODEV},
    {"rdev", CLEAR, TREE, MOUNT_ATTR_NODEV},
    {"noexec", SET, TOP, MOUNT_ATTR_NOEXEC},
    {"rnoexec", SET, TREE, MOUNT_ATTR_NOEXEC},
    {"exec", CLEAR, TOP, MOUNT_ATTR_NOEXEC},
    {"rexec", CLEAR, TREE, MOUNT_ATTR_NOEXEC},
    {"nosymfollow", SET, TOP, MOUNT_ATTR_NOSYMFOLLOW},
    {"rnosymfollow", SET, TREE, MOUNT_ATTR_NOSYMFOLLOW},
    {"symfollow", CLEAR, TOP, MOUNT_ATTR_NOSYMFOLLOW},
    {"rsymfollow", CLEAR, TREE, MOUNT_ATTR_NOSYMFOLLOW},
    {"nodiratime", SET, TOP, MOUNT_ATTR_NODIRATIME},
    {"rnodiratime", SET, TREE, MOUNT_ATTR_NODIRATIME},
    {"diratime", CLEAR, TOP, MOUNT_ATTR_NODIRATIME},
    {"rdiratime", CLEAR, TREE, MOUNT_ATTR_NODIRATIME},

    /* As with mount(8), turning a mode off leaves the kernel's default, which is relatime. */
    {"noatime", ATIME, TOP, MOUNT_ATTR_NOATIME},
    {"rnoatime", ATIME, TREE, MOUNT_ATTR_NOATIME},
    {"atime", ATIME, TOP, MOUNT_ATTR_RELATIME},
    {"ratime", ATIME, TREE, MOUNT_ATTR_RELATIME},
    {"strictatime", ATIME, TOP, MOUNT_ATTR_STRICTATIME},
    {"rstrictatime", ATIME, TREE, MOUNT_ATTR_STRICTATIME},
    {"nostrictatime", ATIME, TOP, MOUNT_ATTR_RELATIME},
    {"rnostrictatime", ATIME, TREE, MOUNT_ATTR_RELATIME},
    {"relatime", ATIME, TOP, MOUNT_ATTR_RELATIME},
    {"rrelatime", ATIME, TREE, MOUNT_ATTR_RELATIME},
    {"norelatime", ATIME, TOP, MOUNT_ATTR_RELATIME},
    {"rnorelatime", ATIME, TREE, MOUNT_ATTR_RELATIME},

    {"private", PROPAGATE, TOP, MS_PRIVATE},
    {"rprivate", PROPAGATE, TREE, MS_PRIVATE | MS_REC},
    {"shared", PROPAGATE, TOP, MS_SHARED},
    {"rshared", PROPAGATE, TREE, MS_SHARED | MS_REC},
    {"slave", PROPAGATE, TOP, MS_SLAVE},
    {"rslave", PROPAGATE, TREE, MS_SLAVE | MS_REC},
    {"unbindable", PROPAGATE, TOP, MS_UNBINDABLE},
    {"runbindable", PROPAGATE, TREE, MS_UNBINDABLE | MS_REC},

    {"sync", PARAMETER, TOP, 0},
    {"async", PARAMETER, TOP, 0},
    {"dirsync", PARAMETER, TOP, 0},
    {"lazytime", PARAMETER, TOP, 0},
    {"nolazytime", PARAMETER, TOP, 0},
    {"mand", PARAMETER, TOP, 0},
    {"nomand", PARAMETER, TOP, 0},

    {"defaults", NOTHING, TOP, 0},
    {"iversion", NOTHING, TOP, 0},
    {"noiversion", NOTHING, TOP, 0},
    {"loud", NOTHING, TOP, 0},
    {"silent", NOTHING, TOP, 0},
    /* podman has seen to these itself, but passes them on. */
    {"copy", NOTHING, TOP, 0},
    {"nocopy", NOTHING, TOP, 0},
};

static const struct mount_option *find_option(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        if (text_equal(options[i].name, name))
            return &options[i];
    return NULL;
}

unsigned long mount_propagation_by_name(const char *name)
{
    const struct mount_option *option = find_option(name);
    return option && option->effect == PROPAGATE ? option->value : 0;
}

string_list mount_option_names(struct arena *arena)
{
    string_list names = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        VECTOR_PUSH(arena, &names, options[i].name);
    string_list_sort(&names);
    return names;
}

struct mount_attributes oci_mount_restrictions(const struct oci_mount *mount)
{
    const uint64_t times = MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME;
    return (struct mount_attributes){.set = mount->attributes.set & ~times};
}

const char *oci_mount_parameter(const struct oci_mount *mount, const char *key)
{
    const char *value = NULL;
    VECTOR_FOREACH (parameter, &mount->parameters) {
        const char *rest = text_after(*parameter, key);
        if (rest && *rest == '=')
            value = rest + 1;
    }
    return value;
}

static void apply_option(struct arena *arena, const struct mount_option *option,
                         struct oci_mount *mount)
{
    struct mount_attributes *attributes =
        option->reach == TREE ? &mount->recursive_attributes : &mount->attributes;
    switch (option->effect) {
    case SET:
        attributes->set |= option->value;
        attributes->clear &= ~option->value;
        break;
    case CLEAR:
        attributes->set &= ~option->value;
        attributes->clear |= option->value;
        break;
    case ATIME:
        attributes->set = (attributes->set & ~(uint64_t)MOUNT_ATTR__ATIME) | option->value;
        attributes->clear |= MOUNT_ATTR__ATIME;
        break;
    case BIND:
        mount->bind = true;
        mount->recursive |= option->reach == TREE;
        break;
    case REMOUNT:
        mount->remount = true;
        break;
    case PROPAGATE:
        VECTOR_PUSH(arena, &mount->propagation, option->value);
        break;
    case COPY_UP:
        mount->copy_up = true;
        break;
    case KEEP_LINK:
        mount->keep_link = true;
        break;
    case IDMAP:
        mount->idmap = (enum mount_idmap)option->value;
        break;
    case PARAMETER:
        VECTOR_PUSH(arena, &mount->parameters, option->name);
        break;
    case NOTHING:
        break;
    }
}

/* "FIRST-SHOWN-COUNT#...", each as a line of uid_map has them. */
static bool add_id_ranges(struct arena *arena, const char *text, id_extents *map)
{
    string_list ranges = text_split(arena, text, '#');
    VECTOR_FOREACH (range, &ranges) {
        string_list numbers = text_split(arena, *range, '-');
        struct id_extent extent = {0};
        if (numbers.count != 3 || !text_to_uint(numbers.items[0], UINT32_MAX, &extent.inside) ||
            !text_to_uint(numbers.items[1], UINT32_MAX, &extent.outside) ||
            !text_to_uint(numbers.items[2], UINT32_MAX, &extent.count) ||
            !id_extent_is_valid(&extent))
            return false;
        VECTOR_PUSH(arena, map, extent);
    }
    return true;
}

/* crun's "idmap=uids=RANGES;gids=RANGES", which podman 4.3 passes on as its user wrote it. */
static void read_idmap_option(struct json_reader *reader, const struct json *item,
                              struct oci_mount *mount)
{
    if (mount->uids.count || mount->gids.count)
        json_reject(reader, item, NULL, "the mount has its mappings already; give them once");
    string_list maps = text_split(reader->arena, text_after(item->text, "idmap="), ';');
    VECTOR_FOREACH (map, &maps) {
        const char *uids = text_after(*map, "uids=");
        const char *ranges = uids ? uids : text_after(*map, "gids=");
        if (!ranges || !add_id_ranges(reader->arena, ranges, uids ? &mount->uids : &mount->gids))
            json_reject(reader, item, NULL,
                        "\"%s\" is not supported; write idmap=uids=0-1000-10;gids=0-1000-10, with "
                        "# between ranges and the host's ids in place of @",
                        item->text);
    }
}

struct oci_mount oci_mount_read_as_written(struct json_reader *reader, const struct json *entry)
{
    struct oci_mount mount = {.entry = entry};
    mount.destination = json_need_string(reader, entry, "destination");
    mount.type = json_read_string(reader, entry, "type") ?: "";
    mount.bind = text_equal(mount.type, "bind");
    mount.options = json_read_strings(reader, entry, "options");
    VECTOR_FOREACH (name, &mount.options) {
        const struct mount_option *option = find_option(*name);
        if (option)
            apply_option(reader->arena, option, &mount);
        else if (**name && !text_after(*name, "idmap="))
            VECTOR_PUSH(reader->arena, &mount.parameters, *name);
    }
    return mount;
}

static void read_id_maps(struct json_reader *reader, const struct json *entry,
                         struct oci_mount *mount)
{
    mount->uids = oci_id_mappings_read(reader, entry, "uidMappings");
    mount->gids = oci_id_mappings_read(reader, entry, "gidMappings");
    JSON_FOREACH (item, json_read_array(reader, entry, "options"))
        if (text_after(json_need_string(reader, item, NULL), "idmap="))
            read_idmap_option(reader, item, mount);
    if (!mount->uids.count != !mount->gids.count)
        json_reject(reader, entry, NULL, "needs both uidMappings and gidMappings, or neither");
    if (mount->uids.count && !mount->idmap)
        mount->idmap = MOUNT_IDMAP_TOP;
    if (mount->idmap && (!mount->bind || mount->remount))
        json_reject(reader, entry, NULL, "only a new bind mount can have its ids mapped");
}

/*
 * The kernel takes no parameters for a bind mount. Engines leave some on it, such as mode=755,
 * when they turn a tmpfs into one; but a bare word is a request, perhaps a misspelt "ro".
 */
static void check_bind(struct json_reader *reader, const struct json *entry,
                       const struct oci_mount *mount)
{
    if (!mount->remount && (!mount->source || !*mount->source))
        json_reject(reader, entry, "source", "is required for a bind mount");
    VECTOR_FOREACH (parameter, &mount->parameters)
        if (!strchr(*parameter, '='))
            json_reject(reader, entry, "options",
                        "\"%s\" is not an option of a bind mount; correct or remove it",
                        *parameter);
}

void oci_mount_read(struct json_reader *reader, const struct json *entry, struct oci_mount *mount)
{
    *mount = oci_mount_read_as_written(reader, entry);
    mount->source = json_read_string(reader, entry, "source");
    read_id_maps(reader, entry, mount);
    if (!*mount->destination)
        json_reject(reader, entry, "destination", "must not be empty");
    mount->destination = path_join(reader->arena, "/", mount->destination);
    if (mount->bind) {
        mount->type = "bind";
        check_bind(reader, entry, mount);
    }
    if (!*mount->type && !mount->remount)
        json_reject(reader, entry, "type", "is required, unless the options say bind or rbind");
    if (text_equal(mount->type, "cgroup") && mount->parameters.count)
        json_reject(reader, entry, "options",
                    "\"%s\" is not supported: a mount of type cgroup shows all of the container's "
                    "cgroups; bind the one that you need",
                    mount->parameters.items[0]);
    if (mount->keep_link && !mount->bind)
        json_reject(reader, entry, "options", "copy-symlink is only for a bind mount");
    if (mount->copy_up && !text_equal(mount->type, "tmpfs"))
        json_reject(reader, entry, "options", "tmpcopyup is only for a mount of type tmpfs");
}
