/* One entry of a config's `mounts`, with its options sorted by what gives them effect. */
#pragma once

#include "base/id_map.h"
#include "format/json_reader.h"

/* MOUNT_ATTR_* flags, as mount_setattr(2) takes them. */
struct mount_attributes {
    uint64_t set, clear;
};

enum mount_idmap {
    MOUNT_IDMAP_NONE,
    MOUNT_IDMAP_TOP,
    MOUNT_IDMAP_RECURSIVE,
};

struct oci_mount {
    const struct json *entry; /* that it was read from */
    string_list options;      /* all of them, as written */
    const char *destination;  /* absolute, in the form that path_join gives */
    const char *type;         /* "bind" for every bind mount */
    const char *source;
    bool bind, recursive, remount, copy_up;
    bool keep_link; /* a source that is a link is shown as one */
    struct mount_attributes attributes, recursive_attributes;
    VECTOR(unsigned long) propagation; /* flags of mount(2), to apply in turn */
    string_list parameters;            /* for the file system: "KEY" or "KEY=VALUE" */
    enum mount_idmap idmap;
    id_extents uids, gids; /* empty for the container's own */
};

/* Checks only types. Leaves `destination` and `type` as they are written, and reads no id map. */
struct oci_mount oci_mount_read_as_written(struct json_reader *reader, const struct json *entry);
/* Also refuses what our runtime could not mount. */
void oci_mount_read(struct json_reader *reader, const struct json *entry, struct oci_mount *mount);

/* The mount's attributes that only take away, so that no lock on a mount can refuse them. */
struct mount_attributes oci_mount_restrictions(const struct oci_mount *mount);

/* The value of the mount's last parameter "KEY=VALUE", or NULL. */
const char *oci_mount_parameter(const struct oci_mount *mount, const char *key);

/* The flags of mount(2) for "rshared" and its like; 0 for any other word. */
unsigned long mount_propagation_by_name(const char *name);

/* Every option that the runtime itself understands, for `features`. */
string_list mount_option_names(struct arena *arena);
