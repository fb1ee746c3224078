/* AppArmor profiles and SELinux labels. */
#pragma once

#include "oci/config.h"

/* Refuses a label that nothing on this host would enforce. */
MUST_USE int labels_check(const struct oci_config *config, struct error *err);

/* They hold from the next execve of the caller or of a child, and for keyrings made from now. */
MUST_USE int labels_set(int procfs, const struct oci_process *process, struct error *err);
