/* Which homes may stand for ${HOME}. */
#pragma once

#include "account/passwd.h"

/*
 * Refuses a home that is relative or a system folder, and a HOME (`claimed`, or NULL) that is
 * another folder. Leaves `account->home` in the form of path_join.
 */
MUST_USE int home_verify(struct arena *arena, struct account *account, const char *claimed,
                         struct error *err);
