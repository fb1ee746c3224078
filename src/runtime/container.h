/* A container, as the parts of the runtime share it. */
#pragma once

#include "oci/hooks.h"
#include "runtime/store.h"

/* In a detached container's folder: where its process waits to be started, and answers. */
#define START_FIFO "start"

/* How CRIU names those standard streams that a restore connects anew. */
#define PIPE_STREAM_PREFIX "pipe:["
#define NULL_STREAM_PREFIX "file["

struct container {
    struct runtime *runtime;
    struct arena *arena;
    struct entry entry;
    bool ours; /* this process is creating it or has, so knows more than the record does */

    /* Recorded before anything is made. */
    struct oci_state state;
    const struct json *hooks; /* the config's, or NULL */
    struct cgroup *cgroup;    /* NULL if its creator was killed before recording anything */
    const char *notify_socket;
    bool no_new_keyring;
    uint64_t mount_below_root; /* its id, where the container has our mount namespace; else 0 */

    enum container_status reached; /* creating, created or running */
    pid_t pid;                     /* 0 until there is a process */
    int pidfd;                     /* -1 also where the process is gone */

    /* These are -1 where there is none. */
    int channel;       /* to an attached container's process, until it is started */
    int terminal;      /* the master, where no console socket took it */
    int notifications; /* what the container sends with sd_notify(3) */
};

/* A handle that has only a valid name so far, or NULL. */
MUST_USE struct container *container_new(struct runtime *runtime, const char *id,
                                         struct error *err);

/* Reads the record of an open entry. */
MUST_USE int container_load(struct container *container, struct error *err);
/* Takes the lock, and catches up with what was done before we had it. */
MUST_USE int container_lock(struct container *container, struct error *err);

MUST_USE int container_record_plan(struct container *container, struct error *err);
MUST_USE int container_record_process(struct container *container, struct error *err);
/* Records our standard streams, which the container has too, for a checkpoint. */
MUST_USE int container_record_streams(struct container *container, struct error *err);
MUST_USE int container_record_status(struct container *container, enum container_status status,
                                     struct error *err);

/* `env`, unless NULL, is for the hooks that have none of their own. */
MUST_USE int container_run_hooks(const struct container *container, enum hook_stage stage,
                                 const string_list *env, struct error *err);

/* With the lock held: kills the processes, and removes the cgroups and the entry. */
MUST_USE int container_destroy(struct container *container, struct error *err);

/* Destroys the ephemeral containers whose creators were killed. */
void runtime_remove_abandoned(struct runtime *runtime);
