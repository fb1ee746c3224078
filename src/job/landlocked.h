/* The process of a job under --isolation=landlock, which confines itself where it stands. */
#pragma once

#include "linux/seccomp.h"
#include "oci/confinement.h"
#include "oci/process.h"
#include "runtime/runtime.h"

struct landlocked {
    struct arena *arena;
    struct oci_process process;
    struct confinement confinement;
    VECTOR(struct seccomp_filter) filters; /* in the order of loading */
    pid_t launcher;
    unsigned preserve_fds;
    int supervisor; /* for the init's events */
    int channel;    /* see runtime/channel.h */
    const char *program;
    size_t next_step;
};

/* In the launcher: reads the translated config, and compiles its filters. */
MUST_USE int landlocked_plan(struct landlocked *job, struct runtime *runtime,
                             const struct json *config, struct error *err);

/* In a new process, which becomes the init. It reports MESSAGE_READY and awaits MESSAGE_START. */
_Noreturn void landlocked_main(struct landlocked *job);
