/* Landlock. Restricting the calling process needs no-new-privs or CAP_SYS_ADMIN. */
#pragma once

#include "oci/confinement.h"

enum {
    LANDLOCK_ABI_SIGNALS = 6, /* from here on, landlock_scope_signals has an effect */
    LANDLOCK_ABI_SOCKETS = 9, /* from here on, `sockets` are the only ones within reach */
};

/* 0 where Landlock is absent. So is ABI 1, which forbids every rename across folders. */
int landlock_abi(void);

/*
 * Adds one layer. Besides the rules, it allows listing any folder, and opening the standard streams
 * again with the access that they have. Without Landlock it does nothing, or refuses an `except`.
 */
MUST_USE int landlock_restrict_files(struct arena *arena, const struct file_rules *rules,
                                     struct error *err);

/* From now on, the caller and its descendants can signal only each other. */
MUST_USE int landlock_scope_signals(struct error *err);
