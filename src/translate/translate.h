/* The one translator: base config + policy + facts about the host → a bundle. */
#pragma once

#include "git/index.h"
#include "oci/bundle.h"
#include "oci/protected_path.h"
#include "profile/network_rule.h"
#include "profile/profile.h"
#include "translate/host.h"

#define PROFILE_ANNOTATION "io.sandlock.profile"
#define MEMBER_ANNOTATION PROFILE_ANNOTATION "/" /* and the name of a pod's container */
#define EXPLAIN_ANNOTATION "io.sandlock.explain"
#define EXPLAIN_WHILE_TRACED                                                                \
    "--explain traces the program, as [determinism] does, and a process can have only one " \
    "tracer; leave out one of them"
#define NETWORK_HELPER "sandlock-network"

/* Where a container with HTTP rules finds the CA: alone, after the system's roots, and for Java. */
#define TRUST_FOLDER "/dev/.trust"
#define TRUST_CA "ca.pem"
#define TRUST_BUNDLE "bundle.pem"
#define TRUST_JAVA "java.jks"

/* Every file of a translated bundle, config.json aside, is in this folder of it. */
#define BUNDLE_FILES "sandlock"

enum translate_target {
    TARGET_OWN,   /* our runtime, now */
    TARGET_STOCK, /* any runtime, at any time */
    TARGET_HOOK,  /* a stock runtime under an engine, whose `exec` skips sandlock-init */
};

struct translate_request {
    enum translate_target target;
    /* These are expanded, and each may be NULL. */
    const struct profile *policy;
    const struct profile *narrowing;        /* named by an annotation, so it may only take away */
    const struct profile *member_narrowing; /* likewise, for this one container of a pod */

    const struct json *base; /* an engine's config; NULL for a job */
    const char *base_folder; /* where its relative paths start */
    string_list command;     /* in place of the profile's */
    const char *terminal;    /* the caller's, to show as /dev/console; or NULL */
    bool explains;           /* fill in hidden_path_folders */
    bool records_network;    /* a job gets a gateway even if it has no rule */
    bool audits_network;
    port_ranges open_ports;         /* of TCP, at any address, for a job without namespaces */
    uint64_t preserved_descriptors; /* that the job inherits, from 3 up */

    bool lacks_image; /* the base's root only stands for one, which may have any path */
    bool is_in_pod;
    pid_t pod_process;      /* whose network is the pod's; or 0 */
    const char *pod_folder; /* for network/pod.h, where there is such a process */

    const char *bundle_folder;   /* NULL if the config may name its files by relative paths */
    const char *program;         /* sandlock-oci, which a stock runtime runs as a hook */
    const char *init_program;    /* sandlock-init, unless the target is our own runtime */
    const char *network_program; /* NETWORK_HELPER */

    /* A job without namespaces. No OCI runtime can run its config. */
    bool landlock_only;
    const char *scratch_name; /* of such a job's temporary folder; nobody can guess it */

    /* Host paths that stay read-only, or out of the view, whatever the profile grants. */
    string_list unwritable, hidden;
};

typedef VECTOR(const struct profile *) profile_list;
/* Those that the request has, in the order in which they apply. */
profile_list request_profiles(struct arena *arena, const struct translate_request *request);

/*
 * A mount point inside a folder of the host. The caller sees to it that it exists: the kernel drops
 * a mount whose mount point is removed.
 */
struct placeholder {
    const char *path;   /* on the host */
    mode_t mode;        /* its type and permissions, should it be missing */
    bool lasting;       /* it may stay afterwards; otherwise the host must be left as it was */
    const char *target; /* of a link */
    bool readable;      /* the host's programs must be able to read it, as an empty file */
};
typedef VECTOR(struct placeholder) placeholder_list;

enum workdir_action {
    ACTION_COMMIT,
    ACTION_ABORT,
    ACTION_KEEP,
};

/* A folder of the host that the caller covers with an overlay, before any source is opened. */
struct workdir {
    const char *path;    /* NULL for none */
    const char *storage; /* NULL for the default */
    uint64_t disk;       /* in bytes; 0 for no limit */
    enum workdir_action on_exit, on_error;
    string_list write_through; /* folders in it that are not covered */
    string_list git_indexes;   /* those in it that the job can write */
};

struct git_checkout {
    const char *top;        /* NULL for a bare repository */
    const char *folder;     /* $GIT_DIR */
    size_t id_size;         /* of its objects */
    struct git_index index; /* when the job starts */
};

/* Where the caller looks, after the job, for what git would run, to disarm it. Host paths. */
struct git_access {
    bool may_commit; /* then all of `folders` is searched, and otherwise what has changed */
    bool has_relative_commands; /* so that a new worktree would run files of its own */
    string_list folders;        /* the parts of the checkouts that the job can write */
    string_list protected;      /* what it cannot change in them, or is meant to */
    string_list missing;        /* files that git would read or run, and that have no placeholder */
    VECTOR(struct git_checkout) checkouts;
};

enum plan_access {
    PLAN_READ,
    PLAN_WRITE,
    PLAN_DENY,
    PLAN_OWN,  /* a file system of the job's own */
    PLAN_LINK, /* a symbolic link */
    PLAN_COPY, /* the workdir, whose changes go to an overlay */
    PLAN_OVERLAY,
    PLAN_REACH,
    PLAN_LISTEN,
    PLAN_AUTH, /* a rule that adds a secret to requests */
};
/* "read", "write", ... */
const char *plan_access_name(enum plan_access access);

/* A line of what `run --dry-run` prints. */
struct plan_line {
    enum plan_access access;
    const char *path;
    const char *detail; /* its source, target or file system; may be empty */
};

struct translated {
    struct json *config;
    bundle_files files;            /* with `landlock_only`, those to make in `scratch` */
    const char *start;             /* where the profile's relative paths started */
    placeholder_list placeholders; /* parents first */
    protected_paths protected_paths;
    bool watch_from_start; /* a rule of the profile names some of them */
    struct git_access git;
    struct workdir workdir;
    VECTOR(struct plan_line) plan_lines;
    const char *terminal; /* what /dev/console shows, or NULL */
    bool landlock_only;
    const char *scratch;            /* such a job's temporary folder, to be made; or NULL */
    string_list withheld_variables; /* their names, sorted */
    string_list notes;              /* which `run` and `convert` print */
    string_list notes_on_failure;   /* possible causes, for `run` to print if the job fails */
    string_list remarks;            /* on rules that may not do what was meant, for `check` */
    string_list missing_folders;    /* on the host, to be made before translating again */
    string_list hidden_path_folders;
    const char *program_folder; /* to grant, where only the host finds the program; or NULL */
    bool uses_secret_variable;  /* so the caller's environment must be in no core dump */
    bool nests;                 /* the job may make namespaces of its own */
    bool is_traced;             /* by its init, for [determinism] */
};

MUST_USE int translate(struct arena *arena, struct host *host,
                       const struct translate_request *request, struct translated *result,
                       struct error *err);

/* Refuses by name an `io.sandlock.*` annotation that the target could not honour. */
MUST_USE int annotations_refuse_unknown(const struct json *config, enum translate_target target,
                                        struct error *err);

/* Whether an engine's config has a network that no other container, nor the host, has. */
bool config_has_own_network(struct arena *arena, const struct json *config);

/* Whether every runtime provides this path in /dev by itself. */
bool device_is_standard(const char *path);

/* Whether a translation could have put an entry of this name in BUNDLE_FILES. */
bool is_bundle_file_name(const char *name);

/* The system calls that answer this errno to any arguments, unless a profile allows them. */
string_list syscalls_refused_with(struct arena *arena, int error);
/* The name by which syscalls.extra_allow allows such a call, or NULL. */
const char *syscall_group_of(struct arena *arena, const char *call);

/* Whether this entry of a config's hooks, which may be NULL, runs NETWORK_HELPER. */
bool is_network_hook(const struct json *hook);
