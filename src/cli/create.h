/* What `create`, `restore` and the OCI form of `run` share. */
#pragma once

#include "cli/containers.h"

struct create_arguments {
    struct create_options options;
    const char *bundle, *config, *preserve_fds;
    bool no_subreaper;
    bool detach, keep; /* for those that run it too */
};

/* Rows of a flag table. */
#define CREATE_FLAGS(given)                                                       \
    {"bundle", 'b', "DIR", "the bundle; by default the current folder",           \
     .value = &(given)->bundle},                                                  \
        {"config", 'f', "FILE", "read this in place of the bundle's config.json", \
         .value = &(given)->config},                                              \
        PROCESS_FLAGS(&(given)->options, &(given)->preserve_fds),                 \
        {"no-pivot", 0, NULL, "do without pivot_root, as on a ramdisk",           \
         .on = &(given)->options.no_pivot},                                       \
        {"no-new-keyring", 0, NULL, "keep the caller's session keyring",          \
         .on = &(given)->options.no_new_keyring},                                 \
    {                                                                             \
        "no-subreaper", 0, NULL, "taken for runc's callers; changes nothing",     \
            .on = &(given)->no_subreaper                                          \
    }

#define RUN_FLAGS(given)                                                                  \
    {"detach", 'd', NULL, "return once the program runs", .on = &(given)->detach},        \
    {                                                                                     \
        "keep", 0, NULL, "do not delete the container when it ends", .on = &(given)->keep \
    }

/* Parses the arguments by `flags`, which fill in `given`, and loads the bundle that they name. */
MUST_USE int create_prepare(struct invocation *invocation, const struct flag *flags,
                            struct create_arguments *given, struct bundle *bundle,
                            struct error *err);

/* Creates it under its profiles, and has it watched if the global flags ask for that. */
MUST_USE struct container *create_container(struct invocation *invocation,
                                            const struct bundle *bundle,
                                            const struct create_options *options,
                                            struct error *err);

/* Creates and starts it. Unless it is detached, returns its exit status. */
MUST_USE int run_container(struct invocation *invocation, struct create_arguments *given,
                           const struct bundle *bundle, struct error *err);
