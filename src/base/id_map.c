#include "base/id_map.h"

#include <fcntl.h>

#include "base/file.h"

enum {
    ID_MAP_LIMIT = 64 * 1024
};

static bool take_id(char **text, uint64_t *id)
{
    if (!*text)
        return false;
    *text += strspn(*text, " ");
    return text_to_uint(strsep(text, " \n"), UINT32_MAX, id);
}

int id_map_read(struct arena *arena, const char *path, id_extents *map, struct error *err)
{
    struct buffer content;
    if (file_read(arena, AT_FDCWD, path, ID_MAP_LIMIT, &content, err) < 0)
        return -1;

    *map = (id_extents){0};
    for (char *text = content.data; text && *text;) {
        struct id_extent extent;
        if (!take_id(&text, &extent.inside) || !take_id(&text, &extent.outside) ||
            !take_id(&text, &extent.count))
            return error_set(err, "line %zu of %s is malformed", map->count + 1, path);
        VECTOR_PUSH(arena, map, extent);
    }
    return 0;
}

id_t id_map_outside(const id_extents *map, id_t inside)
{
    VECTOR_FOREACH (extent, map)
        if (inside >= extent->inside && inside - extent->inside < extent->count)
            return (id_t)(extent->outside + inside - extent->inside);
    return (id_t)-1;
}

int id_map_overflow_uid(struct arena *arena, uid_t *uid, struct error *err)
{
    static const char path[] = "/proc/sys/kernel/overflowuid";
    struct buffer content;
    uint64_t id = 0;
    if (file_read(arena, AT_FDCWD, path, ID_MAP_LIMIT, &content, err) < 0)
        return -1;
    if (!take_id(&content.data, &id))
        return error_set(err, "%s is malformed", path);
    *uid = (uid_t)id;
    return 0;
}
