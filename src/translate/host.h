/* All that translation knows of the machine. It makes no system call of its own. */
#pragma once

#include <sys/resource.h>

#include "base/file.h"
#include "base/mountinfo.h"

struct host_file {
    mode_t type;        /* S_IFDIR, S_IFLNK, ...; 0 if it cannot be seen */
    int problem;        /* then why not: ENOENT, ENOTDIR, EACCES, ... */
    const char *target; /* of a link */
    dev_t device;       /* that a device node stands for */
    bool has_other_names, is_executable;
};

struct host {
    /* The verified account. */
    const char *user, *home, *shell;
    uid_t uid;
    gid_t gid;

    const char *name;      /* of the machine */
    const char *directory; /* the caller's, without links; NULL if it is gone */
    string_list environment;
    struct rlimit open_files, tasks;
    int landlock_abi;

    /* Paths are absolute, and hold no link before their last component, which is not followed. */
    const struct host_file *(*examine)(struct host *host, const char *path);
    int (*list)(struct host *host, struct arena *arena, const char *path, folder_entries *entries,
                struct error *err);
    /* Of a regular file. */
    int (*read)(struct host *host, const char *path, size_t limit, struct buffer *content,
                struct error *err);
    /* Whether a job could add to this folder, if need be after a chmod. */
    bool (*may_change)(struct host *host, const char *path);
    const mount_table *(*mounts)(struct host *host, struct error *err);
    /* The paths that Unix sockets are bound to. */
    int (*sockets)(struct host *host, string_list *paths, struct error *err);
    /* Whether a cgroup with this controller can be had. */
    bool (*can_limit)(struct host *host, const char *controller);
    /* The account's uid as its user namespace maps it, or -1 if that cannot be read. */
    uid_t (*outer_uid)(struct host *host);
    /* The cores that we may run on, rising, in decimal. */
    string_list (*cpus)(struct host *host);
};
