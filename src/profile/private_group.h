/* Many systems give each user a group of their own, and a umask that lets it write. */
#pragma once

#include "profile/lookup.h"

/*
 * Whether `group`, as this process sees it, is the owner's primary group, has the owner's name,
 * and holds nobody else. Only /etc/group and /etc/passwd are asked; any doubt is a no.
 */
bool profile_owner_has_group_alone(struct arena *arena, gid_t group,
                                   const struct profile_owner *owner);
