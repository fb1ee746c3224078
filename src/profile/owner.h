/* The account whose profiles are looked up. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

struct profile_owner {
    const char *home;
    const char *name;
    uid_t uid;
    gid_t gid;
    bool rootless_engine; /* the account appears as uid 0, and root as the overflow uid */
};

/*
 * Many systems give each user a group of their own, and a umask that lets it write.
 * Whether `group`, as this process sees it, is the owner's primary group, has the owner's name,
 * and holds nobody else. Only /etc/group and /etc/passwd are asked; any doubt is a no.
 */
bool profile_owner_has_group_alone(struct arena *arena, gid_t group,
                                   const struct profile_owner *owner);
