/* What `create` and the OCI form of `run` share. */
#pragma once

#include "cli/containers.h"

struct create_arguments {
    struct create_options options;
    const char *bundle, *config, *preserve_fds;
    bool no_subreaper;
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

/* Parses the arguments by `flags`, which fill in `given`, and loads the bundle that they name. */
MUST_USE int create_prepare(struct invocation *invocation, const struct flag *flags,
                            struct create_arguments *given, struct bundle *bundle,
                            struct error *err);
