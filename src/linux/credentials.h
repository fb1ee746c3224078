/* Who the calling process is, and what it may do. */
#pragma once

#include "oci/process.h"

/* Those that this process could hand on: it holds them, and its bounding set allows them. */
uint64_t capabilities_available(void);
/* Those that the kernel has, all of which a process holds in a user namespace that it enters. */
uint64_t capabilities_known(void);

/* What the kernel will let a process with `available` have of `wanted`. */
struct oci_capabilities capabilities_grantable(const struct oci_capabilities *wanted,
                                               uint64_t available);

MUST_USE int capabilities_limit_bounding(uint64_t bounding, struct error *err);

/* Sets all but the bounding set. `borrowed` stay effective and permitted until the next call. */
MUST_USE int capabilities_set(const struct oci_capabilities *sets, uint64_t borrowed,
                              struct error *err);

/*
 * In a user namespace that we have just entered, takes the ids that what we make should belong to:
 * those of its root, or where it has none, those of `user`.
 */
MUST_USE int credentials_become_root(const struct oci_user *user, struct error *err);

/* Takes the user's ids and groups. Capabilities stay until capabilities_set. */
MUST_USE int credentials_become_user(const struct oci_user *user, struct error *err);

/* Lets go of the caller's session keyring, whose keys the container could otherwise read. */
MUST_USE int credentials_new_keyring(struct error *err);

/* Keeps this process's memory and descriptors from others. A change of ids can undo it. */
MUST_USE int credentials_hide_process(struct error *err);
