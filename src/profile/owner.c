#include "profile/owner.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/id_map.h"

enum {
    DATABASE_LIMIT = 16 * 1024 * 1024,
    GROUP_GID = 2,
    GROUP_MEMBERS = 3,
    PASSWD_GID = 3,
    LEAST_FIELDS = 4,
};

typedef VECTOR(string_list) entry_list;

/* The entries of a passwd or group file that have `gid` in the field `column`. */
static int find_entries(struct arena *arena, const char *path, size_t column, gid_t gid,
                        entry_list *found)
{
    struct buffer content;
    struct error ignored;
    if (file_read(arena, AT_FDCWD, path, DATABASE_LIMIT, &content, &ignored) < 0)
        return -1;

    while (content.data) {
        string_list fields = text_split(arena, strsep(&content.data, "\n"), ':');
        uint64_t id = 0;
        if (fields.count >= LEAST_FIELDS && text_to_uint(fields.items[column], UINT32_MAX, &id) &&
            id == gid)
            VECTOR_PUSH(arena, found, fields);
    }
    return 0;
}

static bool is_primary_group(struct arena *arena, gid_t group, const struct profile_owner *owner)
{
    id_extents map;
    struct error ignored;
    if (!owner->rootless_engine)
        return group == owner->gid;
    return id_map_read(arena, "/proc/self/gid_map", &map, &ignored) == 0 &&
           id_map_outside(&map, group) == owner->gid;
}

bool profile_owner_has_group_alone(struct arena *arena, gid_t group,
                                   const struct profile_owner *owner)
{
    entry_list groups = {0};
    entry_list users = {0};
    if (!is_primary_group(arena, group, owner) ||
        find_entries(arena, "/etc/group", GROUP_GID, owner->gid, &groups) < 0 ||
        find_entries(arena, "/etc/passwd", PASSWD_GID, owner->gid, &users) < 0)
        return false;

    VECTOR_FOREACH (user, &users)
        if (!text_equal(user->items[0], owner->name))
            return false;
    if (groups.count != 1 || !text_equal(groups.items[0].items[0], owner->name))
        return false;
    const char *members = groups.items[0].items[GROUP_MEMBERS];
    return !*members || text_equal(members, owner->name);
}
