/* The `process` object of a config, which is also the document that `exec` is given. */
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "format/json_reader.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Bit N is capability N. */
struct oci_capabilities {
    uint64_t bounding, permitted, effective, inheritable, ambient;
};

/* The members of `capabilities`; a NULL ends them. */
extern const char *const oci_capability_sets[];

struct oci_user {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
    bool keeps_groups; /* the caller's, in place of `groups` */
    int umask;         /* -1 if not given */
};

struct oci_rlimit {
    const char *name;
    int resource;
    struct rlimit limit;
};
typedef VECTOR(struct oci_rlimit) oci_rlimits;

struct oci_scheduler {
    uint32_t policy, priority;
    int32_t nice;
    uint64_t flags, runtime, deadline, period;
};

/* A pointer is NULL where the field is absent. */
struct oci_process {
    string_list args;
    string_list env; /* no name twice */
    const char *cwd;
    bool terminal;
    unsigned short rows, columns;
    struct oci_user user;
    struct oci_capabilities capabilities;
    string_list unknown_capabilities; /* which the spec says to warn of, not to refuse */
    oci_rlimits rlimits;
    bool no_new_privileges;
    const char *oom_score_adj; /* in decimal */
    const struct oci_scheduler *scheduler;
    int io_priority; /* as ioprio_set(2) takes it; 0 if not given */
    const cpu_set_t *initial_cpus, *final_cpus;
    const char *apparmor_profile, *selinux_label;
};

void oci_process_read(struct json_reader *reader, const struct json *object,
                      struct oci_process *process);

/* Sets a variable in a `process` object that is yet to be read, and may be NULL or malformed. */
void oci_process_add_env(struct arena *arena, struct json *object, const char *variable);

/* A list such as "0-3,7", of CPUs or of memory nodes. NULL if it is absent or empty. */
const cpu_set_t *oci_number_set_read(struct json_reader *reader, const struct json *object,
                                     const char *key);

/* The union of an array of the table's names. */
uint64_t oci_flags_read(struct json_reader *reader, const struct json *object, const char *key,
                        const struct named_value *table);

/* "CAP_CHOWN", or NULL past the last one that libcap knows. */
const char *oci_capability_name(struct arena *arena, int number);

/* What stands before the "=" of "NAME=VALUE". */
const char *environment_name(struct arena *arena, const char *variable);
/* The value of the variable `name` in `env`, or NULL. */
const char *environment_get(const string_list *env, const char *name);
/* Adds "NAME=VALUE" to `env`, in place of another value of that name. */
void environment_set(struct arena *arena, string_list *env, const char *variable);
