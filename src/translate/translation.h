/* A translation in progress, and its steps. modes.c has their order. */
#pragma once

#include "oci/base.h"
#include "oci/confinement.h"
#include "translate/translate.h"
#include "translate/view/view.h"

/* Where sandlock-init and its settings are mounted. */
#define INIT_FOLDER "/dev/.sandlock"

/* The fix to suggest where Landlock alone would have to take rights away inside a write grant. */
#define NARROW_THE_GRANT "grant only the folders beside it, or move it out of the grant"

/* A profile that sets this variable, even to nothing, has Java told what it cannot find out. */
#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"

#define OR_OUR_RUNTIME ", or use sandlock-oci as the runtime"
#define NEEDS_OWN_PIDS                                                              \
    "cannot be held in a pid namespace that is shared; give the container its own " \
    "(podman: --pid=private)"

/* A path that a profile opens, and where it leads. */
struct grant {
    const struct profile_text *written;
    bool writable, overlay;
    struct resolution at;
    bool is_root;             /* `chroot` or `fs_storage`, which grant nothing by themselves */
    bool by_link;             /* see struct content */
    struct place *mounted;    /* where a `mount` entry shows it */
    struct resolution way_in; /* how that entry's VIRTUAL path leads there */
};
typedef VECTOR(struct grant) grant_list;

/* What a step may ask about the way into the translator. modes.c says where each holds. */
struct mode {
    /* Whether the config is ours, for a job, or an engine's. */
    bool paths_are_hosts;    /* and relative ones start at the caller's directory */
    bool own_mounts_known;   /* a tmpfs or the like holds only what the view puts in it */
    bool closed_by_default;  /* a profile that names no files or variables withholds them */
    bool runs_as_caller;     /* so root's job owns root's files */
    bool engine_has_network; /* rules filter its network, where a job's would make one */
    bool engine_has_limits;  /* of its limit and the profile's, the lower holds */
    bool engine_can_exec;    /* more processes may join the container later */

    /* What the runtime does with the bundle. */
    bool has_namespaces;      /* and mounts and cgroups; otherwise only Landlock and seccomp */
    bool finds_cgroup;        /* a delegated one, though the config names none */
    bool disarms_git;         /* after the job, in the repositories that it could write */
    bool clears_placeholders; /* after the job, and so may leave them in the host's folders */
    bool mounts_overlays;     /* with their layers in a tmpfs of the container's own */
    bool can_nest;           /* keeps protected paths in place in the namespaces that a job makes */
    bool may_be_archived;    /* by tar, which drops sockets and stops at a closed folder */
    bool runs_later;         /* the host's files may have changed by then */
    bool saves_environment;  /* the caller's variables would be written to a file */
    bool needs_init;         /* sandlock-init applies what OCI has no field for */
    bool exec_skips_init;    /* and so gets neither Landlock nor no-new-privs */
    bool needs_uid_0;        /* runc refuses a user namespace without it */
    bool follows_links;      /* in a mount's destination, so nothing can be mounted on a link */
    bool has_rro;            /* the option that makes a whole tree read-only */
    bool remounts_binds;     /* with only their options, dropping the flags of the host's mount */
    bool stock_seccomp;      /* linux.seccomp goes to another's libseccomp, which may be old */
    bool passes_descriptors; /* the caller's reach our hooks */
    bool hooks_block_signals; /* nobody can interrupt a hook that hangs */
    bool hides_from_hooks;    /* rootless crun keeps a createRuntime hook out of the container */
};

struct translation {
    struct arena *arena;
    struct host *host;
    const struct translate_request *request;
    struct translated *result;
    struct error *err;

    struct mode mode;
    profile_list policies;                    /* all of them apply */
    struct oci_base base;                     /* the config that the steps start from */
    struct json *config, *process, *platform; /* the result, and its "process" and "linux" */
    struct confinement confinement;
    uid_t uid; /* the ids that a job has inside */
    gid_t gid;

    const mount_table *mounts; /* the host's */
    struct view *host_view;
    struct view *full_view;  /* all that could be granted: the host, a chroot, a container */
    struct view *view;       /* what the program will see; the full view if no grant narrows it */
    const char *start;       /* where relative paths start, in the full view */
    grant_list host_sources; /* of `chroot` and `mount` */
    grant_list read_grants;
    const char *kept_home;                /* on the host, or NULL */
    struct place *home;                   /* the job's own, or NULL */
    const char *checkout;                 /* the top of the one that `repository` grants, or NULL */
    string_list variables;                /* that steps add to the environment */
    const char *java_options;             /* likewise, or NULL */
    grant_list secret_files, fixed_files; /* of the host: to be denied, and to stay read-only */
    VECTOR(struct json *) http_layers;    /* for each policy, its "http" for the gateway, or NULL */
    struct {
        const char *name, *email;
    } git_user; /* as git outside would have them in the repository that takes commits */
    struct map git_configs; /* by their paths on the host */
    struct file_rules file_rules;
    bool uses_landlock;
    bool has_gateway;
    const char *hosts_file, *resolver_file; /* on the host: those that the gateway reads, or NULL */
};

typedef int translation_step(struct translation *t);

/* Grouped by their files. */
translation_step translate_job_base, translate_engine_base, refuse_crun_overrides,
    translate_kernel_paths;
translation_step translate_job_root, translate_container_root, refuse_unmounted_root,
    translate_full_view;
translation_step translate_workdir, translate_write_through, refuse_workdir_bypasses;
translation_step translate_kept_home, translate_grants, translate_hidden_volumes;
translation_step translate_gpus, translate_devices, translate_device_rules, translate_terminal;
translation_step translate_job_account, translate_container_account, translate_bundle_owner;
translation_step translate_http, translate_determinism;
translation_step translate_network_files, translate_network_sysctls, translate_network;
translation_step translate_hosts_file, translate_ssh_config;
translation_step translate_denials, translate_git_commits;
translation_step translate_sockets;
translation_step translate_process, translate_path_search;
translation_step refuse_saved_variables, translate_job_environment, translate_container_environment,
    translate_fixed_variables;
translation_step refuse_what_exec_keeps, refuse_hosts_devices, translate_privileges;
translation_step translate_limits, refuse_higher_limits;
translation_step translate_nesting, translate_syscalls;
translation_step translate_nosuid_root, remove_earlier_nosuid_hook, translate_nosuid;
translation_step translate_layout, translate_submounts;
translation_step translate_landlock_only_base, translate_landlock_only_view;
translation_step translate_spare_files, translate_landlock;
translation_step translate_summary;
translation_step translate_confinement;
translation_step translate_mounts;
translation_step translate_protected_paths, translate_watcher_hook;

/* Fails with a message that begins with the place of the rule. `origin` may be NULL. */
#define translation_refuse(t, origin, ...) \
    (error_set((t)->err, __VA_ARGS__), origin_blame(origin, (t)->err), error_result())

/* Refuses a path that leads nowhere. */
MUST_USE int translation_refuse_missing(struct translation *t, const struct profile_text *written,
                                        const struct resolution *at);

/* Refuses a missing path that a shell should have expanded, before it is made or skipped. */
MUST_USE int translation_refuse_unexpanded(struct translation *t,
                                           const struct profile_text *written,
                                           const struct resolution *at);

/* A profile's path, made absolute from `start`, which is NULL if it is gone. NULL on failure. */
MUST_USE const char *translation_absolute(struct translation *t, const char *start,
                                          const struct profile_text *path);

/* Whether Landlock has this ABI here. If so, the program will not be started with an older one. */
bool translation_rely_on_landlock(struct translation *t, int abi);
/* Why translation_rely_on_landlock was false, as the end of a sentence about Landlock. */
const char *translation_landlock_lack(const struct translation *t);

/* The host's path of sandlock-init, or NULL. */
MUST_USE const char *translation_find_init(struct translation *t);

/* Adds `text` to the array `key` of `object`, unless it is there. */
void translation_include(struct translation *t, struct json *object, const char *key,
                         const char *text);

/* Keeps the items of the array `key` for which `keep` says so. */
void translation_keep_if(struct translation *t, struct json *object, const char *key,
                         bool (*keep)(struct translation *t, const struct json *item));

/* Appends a hook to those of `stage`, and returns it. */
struct json *translation_add_hook(struct translation *t, const char *stage, const char *program,
                                  const string_list *args);
/* Sets a resource limit, unless the config has a lower one. */
void translation_lower_rlimit(struct translation *t, const char *type, uint64_t value);

/* Resolves a path on the host, not in the full view. translate_grants checks its links. */
MUST_USE int translation_find_on_host(struct translation *t, const struct profile_text *written,
                                      bool writable, struct resolution *at);

/* Where `at` is missing, has the caller make a folder there, and takes it for one from now on. */
void translation_plan_folder(struct translation *t, struct resolution *at);
/* Whether `folder` is the home or above it, in the full view. */
bool translation_holds_home(struct translation *t, const char *folder);
/* Whether this is a folder of the host that a job can neither enter, list nor open up. */
bool translation_is_closed(struct translation *t, const struct resolution *at);

/* Adds the links on the way to `at`, so that the path works inside as it is spelled. */
void grants_place_waypoints(struct view *view, const struct resolution *at);
/* These three are parts of translate_grants. Refuses or drops the overlays that cannot be had. */
MUST_USE int overlays_choose(struct translation *t, const struct profile *policy,
                             grant_list *grants);
void repository_grant(struct translation *t, const struct profile *policy, grant_list *grants);
MUST_USE int home_place(struct translation *t, const struct profile *policy);

/* The first rule of [http] or [credentials], or NULL. */
const struct origin *http_first_rule(const struct profile *policy);
/* Adds a network rule for each host that http.allow opens. */
void http_add_hosts(struct translation *t, const struct profile *policy, profile_texts *allowed);
/* Once the job's environment is complete: refuses a variable that equals an env: secret. */
MUST_USE int http_refuse_exposed_secrets(struct translation *t);
/* Lists each rule once, in the array `key`. */
void network_add_rules(struct translation *t, struct json *object, const char *key,
                       const profile_texts *rules);

/* Puts the grant under `key`, unless a write grant is there. */
void grant_index(struct translation *t, struct map *index, const char *key, struct grant *grant);

/* A link that a job could have made may lead only to what is granted without its help. */
MUST_USE int grants_refuse_planted_links(struct translation *t, const grant_list *grants);

/* Whether root, by writing to this file system, changes the host's kernel or its own limits. */
bool controls_the_kernel(const char *type);

/* For a key that the init enforces, which takes a pid namespace that is the container's own. */
MUST_USE int translation_need_init(struct translation *t, const struct origin *origin);

/* A tmpfs that is there whatever is granted. `options` are in quotes: "'mode=1777'". */
struct content base_tmpfs(struct translation *t, const char *options);
struct content base_empty_ramfs(struct translation *t);

/* The folders for temporary files, of which a job has its own. */
#define SCRATCH_FOLDERS "/tmp /var/tmp"
#define IN_SCRATCH_FOLDERS SCRATCH_FOLDERS " /tmp/* /var/tmp/*"

/* Whether an engine mounted it, and what is written there outlasts the container. */
bool place_is_volume(const struct place *place);

/* Makes writes fail where the private /tmp or home stands in for a volume that was not granted. */
void volumes_close_hidden(struct translation *t);

/* Whether it is a disk or the kernel's memory, which hold every file that a profile denies. */
bool device_undoes_file_rules(struct translation *t, mode_t type, dev_t number);

/* Of an entry of linux.devices, or of a device rule. */
dev_t device_number_of(struct arena *arena, const struct json *object);

/* The paths in /dev that every runtime provides by itself, and then NULL. */
extern const char *const standard_devices[];

/*
 * Rebuilds the read-only `tree`, from its root down to `folder`, out of one mount for each entry.
 * Places can then be added or left out there, and the host's later changes do not show.
 */
MUST_USE int layout_unfold(struct translation *t, struct place *tree, const char *folder);
