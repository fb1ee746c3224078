/*
 * The one way to follow a path in a container's root, whose links a hostile image chose and whose
 * files another container may be swapping. Each function returns an O_PATH descriptor, which the
 * caller owns and acts on, or -1 with errno set.
 */
#pragma once

#include <sys/types.h>

#include "base/text.h"

enum link_rule {
    LINKS_FOLLOWED, /* as they would be inside the container; never those of /proc/PID */
    LINKS_BUT_LAST, /* the same, but one at the end is itself what is opened */
    LINKS_REFUSED,  /* with ELOOP */
    LINKS_LITERAL,  /* one at the end is itself what is opened; any other is refused */
};

MUST_USE int in_root_open(int root, const char *path, enum link_rule links);
/* in_root_open from this process's own root, for a folder that a container can change. */
MUST_USE int in_host_open(const char *path, enum link_rule links);
/* in_host_open of a folder with LINKS_REFUSED, for where a seccomp filter may deny openat2. */
MUST_USE int in_host_open_folder(const char *path);

struct in_root_recipe {
    enum link_rule links;
    mode_t type; /* S_IFDIR or S_IFREG */
    /* Unless NULL, asked about each folder before something is made in it; false gives EXDEV. */
    bool (*may_change)(const void *context, int folder);
    const void *context;
};

/* Opens an absolute path, first making what is missing of it, or of where its links lead. */
MUST_USE int in_root_make(int root, const char *path, const struct in_root_recipe *recipe);
