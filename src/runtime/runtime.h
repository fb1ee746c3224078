/* The OCI lifecycle. Every caller goes through the same create, start and delete. */
#pragma once

#include "cgroup/cgroup.h"
#include "oci/bundle.h"
#include "oci/state.h"

struct runtime {
    struct arena *arena;
    const char *state_root; /* NULL for the default */
    enum cgroup_manager cgroup_manager;
    const char *checked_root; /* what runtime_state_root has found */
};

/* What CRIU does with the cgroups in a checkpoint, by its own numbers. */
enum checkpoint_cgroups {
    CHECKPOINT_CGROUPS_IGNORE = 0,
    CHECKPOINT_CGROUPS_SOFT = 3,
    CHECKPOINT_CGROUPS_FULL,
    CHECKPOINT_CGROUPS_STRICT,
};

/* For a checkpoint or a restore. Most are options of criu(8), and NULL where they are not given. */
struct checkpoint_options {
    const char *image_folder;
    const char *work_folder;   /* for the log; by default `image_folder` */
    const char *parent_folder; /* of an earlier pre-dump, relative to `image_folder` */
    const char *page_server;
    unsigned page_port;
    int status_fd; /* gets a NUL and is closed once lazy pages are served; or -1 */
    const char *lsm_profile, *lsm_mount_context;
    enum checkpoint_cgroups cgroups;
    bool leave_running, pre_dump, lazy_pages, auto_dedup;
    bool tcp_established, tcp_skip_in_flight, tcp_close;
    bool unix_sockets, shell_job, file_locks, link_remap;
};

struct create_options {
    const char *id;
    const char *pid_file;
    const char *console_socket;
    const char *pidfd_socket;
    const char *notify_socket;      /* where sd_notify(3) readiness is passed on to */
    const struct json *caller_data; /* stored for container_caller_data */
    /* Unless NULL, its processes come from this checkpoint, and run at once. */
    const struct checkpoint_options *restore;
    unsigned preserve_fds;
    bool activated; /* they are sockets for sd_listen_fds(3), so LISTEN_PID names the program */
    bool no_pivot, no_new_keyring;
    bool ignore_paused; /* for exec, whose process then stands still with the others */
    bool attached;      /* this process will start it and wait for it */

    /* It dies with its creator, and the next ephemeral container clears what is left of it. */
    bool ephemeral;
    bool keep_session;        /* without a terminal, it stays in the caller's session and group */
    bool keep_umask;          /* where the config has none, in place of 022 */
    bool keep_pipe_owner;     /* pipes among its standard streams are not given to its user */
    bool no_new_cwd;          /* a missing process.cwd is an error, and is not made */
    bool no_stored_env;       /* process.env may hold secrets, so the state store leaves it out */
    bool only_needed_cgroups; /* it joins only the hierarchies that its limits need */
    bool init_may_ptrace;     /* to measure the memory of processes that are not dumpable */
    bool nests; /* it may make mount namespaces, in which its mount points must stay in place */
    int init_channel; /* kept open for its init to talk to a supervisor; 0 for none */
};

struct container;

/* The absolute path of the state store, which is made if need be, and is private to this user. */
MUST_USE const char *runtime_state_root(struct runtime *runtime, struct error *err);

/* runtime_state_root, and the other folders that a later call by `uid` may take for its store. */
string_list runtime_state_roots(const struct runtime *runtime, uid_t uid);

/* The ids of all containers, sorted. */
MUST_USE int runtime_list(struct runtime *runtime, string_list *ids, struct error *err);

/* A failure leaves nothing behind. */
MUST_USE struct container *container_create(struct runtime *runtime, const struct bundle *bundle,
                                            const struct create_options *options,
                                            struct error *err);
/* Where there is no such container, the error's code is ENOENT. */
MUST_USE struct container *container_open(struct runtime *runtime, const char *id,
                                          struct error *err);
/* Lets go of the handle's descriptors. The container is not touched. */
void container_close(struct container *container);

/*
 * Returns once the program runs. One that cannot be executed leaves the container stopped, and any
 * other failure of the start itself, such as a hook's, deletes it.
 */
MUST_USE int container_start(struct container *container, struct error *err);
/* A container that has been deleted since it was opened is no error. */
MUST_USE int container_delete(struct container *container, bool force, struct error *err);
/* Deletes a container that was made in vain, adds any failure of that to `err`, and gives NULL. */
struct container *container_abandon(struct container *container, struct error *err);
MUST_USE int container_kill(struct container *container, int signal, bool all, struct error *err);
MUST_USE int container_set_paused(struct container *container, bool paused, struct error *err);
MUST_USE int container_update(struct container *container, const struct json *resources,
                              struct error *err);

/* Deletes it once it is saved, unless it is to run on. After a failure it runs on. */
MUST_USE int container_checkpoint(struct container *container,
                                  const struct checkpoint_options *options, struct error *err);

/* Waits until a started container with a notify socket is ready, or ends. */
MUST_USE int container_await_readiness(struct container *container, struct error *err);

/*
 * Starts an attached container unless it was restored, and stands in for its program until that
 * ends: signals and the terminal are passed on. Returns its exit status. The caller has called
 * signals_hold.
 */
MUST_USE int container_run_attached(struct container *container, struct error *err);

/*
 * Runs `process`, a process object, in the container. Of `options`, those about the process count.
 * Returns its exit status where they say `attached`, and otherwise 0 once it runs.
 */
MUST_USE int container_exec(struct container *container, const struct json *process,
                            const struct create_options *options, struct error *err);

enum container_status container_status(const struct container *container);
/* Fails with "cannot VERB container" unless its status is among the `allowed` bits. */
MUST_USE int container_require(const struct container *container, unsigned allowed,
                               const char *verb, struct error *err);
#define STATUS_BIT(status) (1U << (status))
#define STATUS_ALIVE \
    (STATUS_BIT(STATUS_CREATED) | STATUS_BIT(STATUS_RUNNING) | STATUS_BIT(STATUS_PAUSED))

bool container_is_ephemeral(const struct container *container);

struct json *container_state(const struct container *container);
/* A fresh copy of the config that it was created with, or NULL. */
MUST_USE struct json *container_config(const struct container *container, struct error *err);
/* Sets `*data` to NULL where it was created without one. */
MUST_USE int container_caller_data(const struct container *container, struct json **data,
                                   struct error *err);
/* Whether its first process has ended, or does within `milliseconds`. */
bool container_has_ended(const struct container *container, int milliseconds);

/* The container's first process, which is a child of the process that created it. */
pid_t container_pid(const struct container *container);
struct cgroup *container_cgroup(const struct container *container);
MUST_USE int container_list_processes(const struct container *container, pid_list *pids,
                                      struct error *err);
