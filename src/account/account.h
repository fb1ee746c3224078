/* Who is running, and where their home is: from the account database, never the environment. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Only an engine's calls (the OCI commands and the hook) may use the rootless engine's source. */
enum account_caller {
    ACCOUNT_FOR_USER,
    ACCOUNT_FOR_ENGINE,
};

enum account_source {
    ACCOUNT_FROM_HOST,
    ACCOUNT_FROM_ROOTLESS_ENGINE,
    ACCOUNT_FROM_JOB,
};

struct account {
    const char *name;
    const char *home; /* pw_dir in the form of path_join; links are not resolved */
    const char *shell;
    uid_t uid;
    gid_t gid;
    enum account_source source;
};

/* Fails with ERROR_ACCOUNT. */
MUST_USE int account_verify(struct arena *arena, enum account_caller caller,
                            struct account *account, struct error *err);

/* A lookup under way. Its fields belong to src/account. */
struct account_lookup {
    enum account_source source;
    uid_t uid;
    pid_t getent;
    int output;
};

/*
 * account_verify in two halves, so that other work can be done while getent runs. After a
 * successful begin, the same process must call finish, and must not reap children in between.
 */
MUST_USE int account_begin(struct arena *arena, enum account_caller caller,
                           struct account_lookup *lookup, struct error *err);
MUST_USE int account_finish(struct arena *arena, struct account_lookup *lookup,
                            struct account *account, struct error *err);

/* The source, in words for people. */
const char *account_source_name(enum account_source source);
