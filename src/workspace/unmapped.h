/*
 * An ordinary user's namespace maps one user and one group, so no call from inside it can name
 * another. A helper process stays outside, to copy the groups and access lists that do.
 */
#pragma once

#include "base/error.h"

/* Before this process enters its user namespace. Root needs no helper, and gets none. */
MUST_USE int unmapped_start(struct error *err);
void unmapped_stop(void);

/* These return -1 with errno set, which is EINVAL where there is no helper. */
MUST_USE int unmapped_copy_group(int from, int to);
MUST_USE int unmapped_copy_access_lists(int from, int to);
