/* The mount table, as proc_pid_mountinfo(5) gives it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct mount_info {
    uint64_t id, parent_id;
    dev_t device;
    const char *root;          /* the folder of the file system that is mounted */
    const char *point;         /* where */
    const char *options;       /* of the mount: "ro,nosuid" */
    bool shared;               /* it propagates to peers */
    const char *type;          /* "ext4" */
    const char *super_options; /* of the file system */
};
typedef VECTOR(struct mount_info) mount_table;

/* Cuts `text` up in place; the table points into it. */
MUST_USE int mountinfo_parse(struct arena *arena, char *text, mount_table *table,
                             struct error *err);

/* Reads /proc/self/mountinfo, at a cost that grows with the host's mounts. */
MUST_USE int mountinfo_read(struct arena *arena, mount_table *table, struct error *err);
