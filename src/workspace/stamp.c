#include "workspace/stamp.h"

#include <inttypes.h>

#include "base/clock.h"
#include "workspace/node.h"

const char *stamp_of(struct arena *arena, int node, const struct stat *status)
{
    if (!status->st_mode)
        return STAMP_ABSENT;
    return text_format(arena, "%o,%ju,%jd,%jd.%ld,%" PRId64 ",%ju,%" PRIx64 ",", status->st_mode,
                       (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                       (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                       nanoseconds_of(status->st_ctim), (uintmax_t)status->st_nlink,
                       node_hash_attributes(node, status));
}

unsigned stamp_compare(const char *old, const char *now)
{
    if (!strchr(old, ',') || !strchr(now, ','))
        return text_equal(old, STAMP_ABSENT) && text_equal(now, STAMP_ABSENT) ? 0 : STAMP_ALL;
    unsigned different = 0;
    for (unsigned part = 1; strchr(old, ',') && strchr(now, ','); part <<= 1) {
        size_t length = strcspn(old, ",") + 1;
        if (strncmp(old, now, length) != 0)
            different |= part;
        old += length;
        now += strcspn(now, ",") + 1;
    }
    return different;
}

bool stamp_has(const char *stamp, enum stamp_part part)
{
    for (unsigned each = 1; (stamp = strchr(stamp, ',')); each <<= 1, stamp++)
        if (each == part)
            return true;
    return false;
}
