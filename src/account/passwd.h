/* An account, and the line of passwd(5) that it is read from. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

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

enum {
    PASSWD_SIZE_LIMIT = 64 * 1024
};

/* Takes exactly one whole line of seven fields. The home is as written; the source is not set. */
MUST_USE int passwd_parse(struct arena *arena, const struct buffer *text, struct account *account,
                          struct error *err);

/* Reads the account from the /etc/passwd generated for the enclosing job, after verifying it. */
MUST_USE int job_passwd_read(struct arena *arena, struct account *account, struct error *err);
