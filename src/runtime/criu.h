/* One request to CRIU, through `criu swrk`. The numbers are those of its rpc.proto. */
#pragma once

#include "linux/channel.h"
#include "oci/config.h"
#include "runtime/runtime.h"

/* Beside CRIU's images: what the standard streams were, as the record's "streams" has it. */
#define STREAMS_FILE "descriptors.json"

enum criu_request {
    CRIU_DUMP = 1,
    CRIU_RESTORE = 2,
    CRIU_PRE_DUMP = 4,
};

enum criu_option {
    CRIU_IMAGES_FD = 1,
    CRIU_PID = 2,
    CRIU_LEAVE_RUNNING = 3,
    CRIU_UNIX_SOCKETS = 4,
    CRIU_TCP_ESTABLISHED = 5,
    CRIU_EVASIVE_DEVICES = 6,
    CRIU_SHELL_JOB = 7,
    CRIU_FILE_LOCKS = 8,
    CRIU_LOG_LEVEL = 9,
    CRIU_LOG_FILE = 10,
    CRIU_PAGE_SERVER = 11,
    CRIU_NOTIFY = 12,
    CRIU_ROOT = 13,
    CRIU_PARENT_IMAGES = 14,
    CRIU_TRACK_MEMORY = 15,
    CRIU_AUTO_DEDUP = 16,
    CRIU_WORK_FD = 17,
    CRIU_LINK_REMAP = 18,
    CRIU_EXTERNAL_MOUNT = 23,
    CRIU_CGROUP_ROOT = 25,
    CRIU_RESTORE_AS_SIBLING = 26,
    CRIU_INHERIT_FD = 27,
    CRIU_CGROUPS_MODE = 34,
    CRIU_EXTERNAL = 37,
    CRIU_EMPTY_NAMESPACES = 38,
    CRIU_JOIN_NAMESPACE = 39,
    CRIU_ONLY_CONTROLLER = 43,
    CRIU_FREEZE_CGROUP = 44,
    CRIU_TCP_SKIP_IN_FLIGHT = 46,
    CRIU_LAZY_PAGES = 48,
    CRIU_ORPHAN_PTS_MASTER = 50,
    CRIU_CONFIG_FILE = 51,
    CRIU_TCP_CLOSE = 52,
    CRIU_LSM_PROFILE = 53,
    CRIU_LSM_MOUNT_CONTEXT = 63,
};

struct criu {
    struct arena *arena;
    enum criu_request request;
    struct buffer options;
    const char *log; /* its path */
    int images, work;
    struct child child;
    VECTOR(int) inherited;

    void *context;
    /* These may be NULL. The second runs in the child, after the first. */
    int (*when_forked)(void *context, pid_t pid, struct error *err);
    int (*before_execute)(void *context, struct error *err);
    /* `event` names one of CRIU's action scripts. `*fd` is -1, or may be taken. */
    int (*notify)(void *context, const char *event, pid_t pid, int *fd, struct error *err);
};

#define CRIU(in_arena, kind) \
    ((struct criu){.arena = (in_arena), .request = (kind), .images = -1, .work = -1})
void criu_close(struct criu *criu);
#define AUTO_CRIU __attribute__((cleanup(criu_close)))

/* Refuses a container that CRIU would not bring back as it is. */
MUST_USE int criu_check(const struct oci_config *config, struct error *err);

/* Opens the folders, and sets the options that a dump and a restore share. */
MUST_USE int criu_begin(struct criu *criu, const struct checkpoint_options *options,
                        const struct cgroup *cgroup, struct error *err);

void criu_set_number(struct criu *criu, enum criu_option option, uint64_t value);
void criu_set_text(struct criu *criu, enum criu_option option, const char *text);
void criu_set_text_pair(struct criu *criu, enum criu_option option, const char *first,
                        const char *second);
void criu_set_text_and_number(struct criu *criu, enum criu_option option, const char *text,
                              uint64_t number);
/* On restore, `fd` stands for what the dump knew as `key`. The caller still owns it. */
MUST_USE int criu_inherit(struct criu *criu, const char *key, int fd, struct error *err);

/* The key for a joined namespace that CRIU leaves out of its images; NULL if it needs none. */
const char *criu_namespace_key(int type);

/* Runs CRIU in the v2 cgroup `cgroup`, unless that is -1. An error quotes its log. */
MUST_USE int criu_run(struct criu *criu, int cgroup, struct error *err);
