/* A line of text by which a later look tells whether a file has changed, and in what. */
#pragma once

#include <sys/stat.h>

#include "base/text.h"

/* In the order of the text. Not the device, whose number a reboot may change. */
enum stamp_part {
    STAMP_MODE = 1 << 0,
    STAMP_INODE = 1 << 1,
    STAMP_SIZE = 1 << 2,
    STAMP_MTIME = 1 << 3,
    STAMP_CTIME = 1 << 4,
    STAMP_LINKS = 1 << 5,
    STAMP_ATTRIBUTES = 1 << 6, /* a hash of the owner and the extended attributes */

    STAMP_ALL = (1 << 7) - 1,
    /* What stays when a file gains, loses or changes a name. */
    STAMP_OF_FILE = STAMP_ALL & ~(STAMP_CTIME | STAMP_LINKS),
    /* What stays when a folder's entries change. */
    STAMP_OF_FOLDER = STAMP_MODE | STAMP_INODE | STAMP_ATTRIBUTES,
};

#define STAMP_ABSENT "absent"
#define STAMP_CONFLICT "conflict" /* no file has this one */

/* `status` is that of `node`, and has the mode 0 where there is no file. */
const char *stamp_of(struct arena *arena, int node, const struct stat *status);

/* The parts that differ. A stamp of format 1 ends early, and what it lacks does not differ. */
unsigned stamp_compare(const char *old, const char *now);
bool stamp_has(const char *stamp, enum stamp_part part);
