/* How the ids of this process's user namespace look from outside: user_namespaces(7). */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct id_extent {
    uint64_t inside, outside, count;
};
typedef VECTOR(struct id_extent) id_extents;

/* Whether the kernel would take it as a line of a map. */
static inline bool id_extent_is_valid(const struct id_extent *extent)
{
    return extent->count > 0 && extent->inside + extent->count <= UINT32_MAX &&
           extent->outside + extent->count <= UINT32_MAX;
}

/* `path` is /proc/self/uid_map or gid_map. */
MUST_USE int id_map_read(struct arena *arena, const char *path, id_extents *map, struct error *err);

/* (id_t)-1 if `inside` is not mapped. */
id_t id_map_outside(const id_extents *map, id_t inside);

/* kernel.overflowuid: the owner that stat shows for a file whose real owner is not mapped. */
MUST_USE int id_map_overflow_uid(struct arena *arena, uid_t *uid, struct error *err);
