/* Who the calling process is. */
#pragma once

#include "oci/process.h"

/*
 * In a user namespace that we have just entered, takes the ids that what we make should belong to:
 * those of its root, or where it has none, those of `user`.
 */
MUST_USE int credentials_become_root(const struct oci_user *user, struct error *err);

/* Takes the user's ids and groups. Capabilities stay until capabilities_set. */
MUST_USE int credentials_become_user(const struct oci_user *user, struct error *err);

/* Lets go of the caller's session keyring, whose keys the container could otherwise read. */
MUST_USE int credentials_new_keyring(struct error *err);

/* Clears PR_SET_DUMPABLE, against ptrace and /proc/PID/fd. A change of ids can undo it. */
MUST_USE int credentials_hide_process(struct error *err);
