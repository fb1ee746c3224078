/* Landlock. Restricting the calling process needs no-new-privs or CAP_SYS_ADMIN. */
#pragma once

#include "oci/confinement.h"

/* 0 where Landlock is absent. So is ABI 1, which forbids every rename across folders. */
int landlock_abi(void);

/*
 * Adds one layer. Besides the rules, it allows opening the standard streams again with the access
 * that they have, and unless `rules->alone`, listing any folder. Without Landlock it does
 * nothing, or fails if the mounts do not enforce the same rules.
 */
MUST_USE int landlock_restrict_files(struct arena *arena, const struct file_rules *rules,
                                     struct error *err);

/* From now on, the caller and its descendants can signal only each other. */
MUST_USE int landlock_scope_signals(bool may_mount, struct error *err);
