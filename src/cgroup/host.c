#include "cgroup/host.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

#include "base/id_map.h"
#include "base/path.h"
#include "cgroup/control.h"

#define HYBRID_MOUNT CGROUP_ROOT "/unified"

bool cgroup_host_is_unified(void)
{
    struct statfs status;
    return statfs(CGROUP_ROOT, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

bool controllers_include(const char *controllers, const char *controller)
{
    size_t wanted = strlen(controller);
    if (!*controllers)
        return wanted == 0;
    while (*controllers) {
        size_t length = strcspn(controllers, ", ");
        if (length == wanted && strncmp(controllers, controller, length) == 0)
            return true;
        controllers += length + (controllers[length] != '\0');
    }
    return false;
}

char *hierarchy_folder(struct arena *arena, const struct hierarchy *hierarchy, const char *path)
{
    return path_join(arena, hierarchy->mount, path);
}

static const char *usual_mount(struct arena *arena, const char *controllers, bool unified)
{
    if (!*controllers)
        return unified ? CGROUP_ROOT : HYBRID_MOUNT;
    const char *name = text_after(controllers, "name=");
    return path_join(arena, CGROUP_ROOT, name ? name : controllers);
}

hierarchy_list hierarchies_parse(struct arena *arena, const char *text, bool unified)
{
    hierarchy_list list = {0};
    string_list lines = text_split(arena, text, '\n');
    VECTOR_FOREACH (line, &lines) {
        const char *first = strchr(*line, ':');
        const char *second = first ? strchr(first + 1, ':') : NULL;
        /* A cgroup outside the caller's cgroup namespace has no folder that we could name. */
        if (!second || path_below(second + 1, "/.."))
            continue;
        const char *controllers = text_copy(arena, first + 1, (size_t)(second - first - 1));
        if (unified && *controllers)
            continue;
        const char *mount = usual_mount(arena, controllers, unified);
        VECTOR_PUSH(arena, &list, (struct hierarchy){controllers, mount, second + 1});
    }
    return list;
}

static bool shows_own_cgroup(struct arena *arena, const struct hierarchy *hierarchy)
{
    const char *own = hierarchy_folder(arena, hierarchy, hierarchy->own);
    return access(path_join(arena, own, "cgroup.procs"), F_OK) == 0;
}

/* A container may be given only its own part of a hierarchy, mounted where the root would be. */
static bool find_mount(struct arena *arena, const mount_table *mounts, struct hierarchy *hierarchy)
{
    const char *controller = text_split(arena, hierarchy->controllers, ',').items[0];
    VECTOR_FOREACH (mount, mounts) {
        bool same = *controller ? text_equal(mount->type, "cgroup") &&
                                      controllers_include(mount->super_options, controller)
                                : text_equal(mount->type, "cgroup2");
        const char *own = same ? path_below(hierarchy->own, mount->root) : NULL;
        if (!own)
            continue;
        struct hierarchy moved = {hierarchy->controllers, mount->point, path_join(arena, "/", own)};
        if (shows_own_cgroup(arena, &moved)) {
            *hierarchy = moved;
            return true;
        }
    }
    return false;
}

int hierarchies_read(struct arena *arena, bool unified, hierarchy_list *list, struct error *err)
{
    const char *text = control_read(arena, "/proc/self", "cgroup", err);
    if (!text)
        return -1;
    *list = hierarchies_parse(arena, text, unified);
    return 0;
}

bool hierarchy_locate(struct arena *arena, struct hierarchy *hierarchy, mount_table *mounts)
{
    struct error ignored;
    if (shows_own_cgroup(arena, hierarchy))
        return true;
    /* The kernel lists the v2 hierarchy on a v1 host too, if it was ever mounted. */
    if (text_equal(hierarchy->mount, HYBRID_MOUNT))
        return false;
    return (mounts->count || mountinfo_read(arena, mounts, &ignored) == 0) &&
           find_mount(arena, mounts, hierarchy);
}

bool hierarchy_find(struct arena *arena, bool unified, const char *controller,
                    struct hierarchy *found)
{
    struct error ignored;
    hierarchy_list list;
    if (hierarchies_read(arena, unified, &list, &ignored) < 0)
        return false;
    VECTOR_FOREACH (hierarchy, &list) {
        if (unified || controllers_include(hierarchy->controllers, controller)) {
            *found = *hierarchy;
            return hierarchy_locate(arena, found, &(mount_table){0});
        }
    }
    return false;
}

bool hierarchy_lets_make(struct arena *arena, const struct hierarchy *hierarchy, const char *path)
{
    while (access(hierarchy_folder(arena, hierarchy, path), W_OK) < 0) {
        if (errno != ENOENT || text_equal(path, "/"))
            return false;
        path = path_parent(arena, path);
    }
    return true;
}

/* On v2, moving a process takes write access to cgroup.procs of the common ancestor. */
bool hierarchy_lets_move(struct arena *arena, const struct hierarchy *hierarchy, const char *path)
{
    if (*hierarchy->controllers)
        return true;
    const char *common = hierarchy->own;
    while (!path_below(path, common))
        common = path_parent(arena, common);
    const char *folder = hierarchy_folder(arena, hierarchy, common);
    return access(path_join(arena, folder, "cgroup.procs"), W_OK) == 0;
}

uid_t host_uid(struct arena *arena)
{
    struct error ignored;
    id_extents map;
    if (id_map_read(arena, "/proc/self/uid_map", &map, &ignored) < 0)
        return geteuid();
    return id_map_outside(&map, geteuid());
}

bool host_has_swap(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) < 0 || machine.totalswap > 0;
}
