/* What a step may ask about the way into the translator. modes.c says where each holds. */
#pragma once

#include <stdbool.h>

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
    bool runs_later;          /* the host's files may have changed by then */
    bool saves_environment;   /* the caller's variables would be written to a file */
    bool needs_init;          /* sandlock-init applies what OCI has no field for */
    bool exec_skips_init;     /* and so gets neither Landlock nor no-new-privs */
    bool needs_uid_0;         /* runc refuses a user namespace without it */
    bool follows_links;       /* in a mount's destination, so nothing can be mounted on a link */
    bool has_rro;             /* the option that makes a whole tree read-only */
    bool remounts_binds;      /* with only their options, dropping the flags of the host's mount */
    bool stock_seccomp;       /* linux.seccomp goes to another's libseccomp, which may be old */
    bool hooks_need_root;     /* the state that a hook is given may not name the root */
    bool hooks_block_signals; /* nobody can interrupt a hook that hangs */
    bool hides_from_hooks;    /* rootless crun keeps a createRuntime hook out of the container */
};
