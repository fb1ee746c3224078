/* A folder with all that is in it. */
#pragma once

#include "base/error.h"

/*
 * Removes `name` from the folder `dir`, at any depth. Follows no link and enters no mount. What is
 * gone already is no error.
 */
MUST_USE int tree_remove(int dir, const char *name, struct error *err);
