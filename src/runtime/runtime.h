/* The OCI lifecycle. Engines and jobs go through the same create, start and delete. */
#pragma once

#include "linux/cgroup.h"
#include "oci/bundle.h"

struct runtime {
    struct arena *arena;
    const char *state_root; /* NULL for the default */
    enum cgroup_manager cgroup_manager;
};

struct create_options {
    const char *id;
    const char *pid_file;
    const char *console_socket;
    unsigned preserve_fds;
    bool no_pivot, no_new_keyring;
    bool attached; /* this process will start it and wait for it */
    /*
     * A job dies with its launcher, and the next job clears what is left of it. It stays in the
     * launcher's session and process group until its init says otherwise, its cgroups are only
     * those that its limits need, and its environment is not stored.
     */
    bool job;
    /* A job's socket to its launcher, kept open for confine_under_init; 0 for none. */
    int supervisor;
};

struct container;

/* The absolute path of the state store, which is made if need be, and is private to this user. */
MUST_USE const char *runtime_state_root(struct runtime *runtime, struct error *err);

/* A failure leaves nothing behind. */
MUST_USE struct container *container_create(struct runtime *runtime, const struct bundle *bundle,
                                            const struct create_options *options,
                                            struct error *err);
MUST_USE struct container *container_open(struct runtime *runtime, const char *id,
                                          struct error *err);
MUST_USE int container_start(struct container *container, struct error *err);
MUST_USE int container_delete(struct container *container, bool force, struct error *err);

/* The container's first process, which is a child of the process that created it. */
pid_t container_pid(const struct container *container);
struct cgroup *container_cgroup(const struct container *container);
