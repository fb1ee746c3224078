/* AppArmor profiles and SELinux labels. */
#pragma once

#include "oci/config.h"

/* Refuses a label that nothing on this host would enforce. */
MUST_USE int labels_check(const struct oci_config *config, struct error *err);

/* Sets the labels for the next execve of the caller or a child, and for keyrings made from now. */
MUST_USE int labels_set(int procfs, const struct oci_process *process, struct error *err);

/*
 * Our AppArmor profile only lets ordinary users make user namespaces. The host's root leaves it,
 * as the profiles of engines take signals from `unconfined`, crun and runc alone.
 */
void labels_leave_own_profile(void);
