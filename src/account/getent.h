/* The host's account database, through getent(1): a static program cannot load NSS modules. */
#pragma once

#include "account/passwd.h"

/* A lookup under way. Its fields belong to src/account. */
struct account_lookup {
    enum account_source source;
    uid_t uid;
    pid_t getent;
    int output;
};

/* Starts the query for `lookup->uid`. `root` is the uid that root's files seem to have. */
MUST_USE int getent_start(struct arena *arena, uid_t root, struct account_lookup *lookup,
                          struct error *err);

/* Waits for the answer. Leaves no process or descriptor, whatever the result. */
MUST_USE int getent_finish(struct arena *arena, struct account_lookup *lookup,
                           struct account *account, struct error *err);
