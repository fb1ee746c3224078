/* Copies what is in one folder into another, for tmpcopyup. */
#pragma once

#include "base/error.h"

/*
 * Keeps types, modes, times and those owners that this user namespace has. Follows no link. `to`
 * must be empty and out of others' reach. `path` is for messages.
 */
MUST_USE int copy_folder(int from, int to, const char *path, struct error *err);
