/* Who is running, and where their home is: from the account database, never the environment. */
#pragma once

#include "account/getent.h"

/* Only an engine's calls (the OCI commands and the hook) may use the rootless engine's source. */
enum account_caller {
    ACCOUNT_FOR_USER,
    ACCOUNT_FOR_ENGINE,
};

/* Fails with ERROR_ACCOUNT. */
MUST_USE int account_verify(struct arena *arena, enum account_caller caller,
                            struct account *account, struct error *err);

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
