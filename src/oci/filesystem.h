/* What a config says about the container's files: its root, mounts, devices and hidden paths. */
#pragma once

#include <sys/types.h>

#include "oci/mount.h"

struct oci_device {
    const char *path; /* absolute */
    mode_t mode;      /* S_IFCHR, S_IFBLK or S_IFIFO, and the permissions */
    dev_t number;
    uid_t uid;
    gid_t gid;
};

struct oci_filesystem {
    const char *root; /* as written */
    bool readonly;
    VECTOR(struct oci_mount) mounts;
    VECTOR(struct oci_device) devices;
    string_list masked_paths, readonly_paths;
    unsigned long propagation; /* of the root, as flags of mount(2); 0 if not given */
    const char *mount_label;   /* or NULL */
};

/* `config` is the whole document. */
void oci_filesystem_read(struct json_reader *reader, const struct json *config,
                         struct oci_filesystem *filesystem);
