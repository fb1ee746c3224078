/* Which limits the caller could give a container through a cgroup. */
#include "base/path.h"
#include "cgroup/control.h"
#include "cgroup/host.h"
#include "cgroup/systemd.h"

/* A limit on memory is useless unless it covers swap too. */
static bool covers_swap(struct arena *arena, const char *folder, const char *controller,
                        const char *swap_file)
{
    return !text_equal(controller, "memory") || !host_has_swap() ||
           access(path_join(arena, folder, swap_file), F_OK) == 0;
}

static bool offers(struct arena *arena, const char *folder, const char *controller)
{
    return control_offers(arena, folder, controller) &&
           covers_swap(arena, folder, controller, "memory.swap.max");
}

/* Whether we may make a sibling of the caller's cgroup, and it would have the controller. */
static bool fits_beside(struct arena *arena, const struct hierarchy *hierarchy,
                        const char *controller)
{
    const char *own = hierarchy_folder(arena, hierarchy, hierarchy->own);
    return !text_equal(hierarchy->own, "/") &&
           access(path_join(arena, path_parent(arena, own), "cgroup.procs"), W_OK) == 0 &&
           offers(arena, own, controller);
}

/* Only the real root lacks cgroup.type, and may both hold processes and enable controllers. */
static bool root_offers(struct arena *arena, const struct hierarchy *hierarchy,
                        const char *controller)
{
    return access(hierarchy->mount, W_OK) == 0 &&
           access(path_join(arena, hierarchy->mount, "cgroup.type"), F_OK) < 0 &&
           control_offers(arena, hierarchy->mount, controller);
}

/* Where systemd runs it is asked, as it would disable again a controller that we enabled. */
static bool can_limit_v2(struct arena *arena, const struct hierarchy *hierarchy,
                         const char *controller, enum cgroup_manager *manager)
{
    if (*manager == CGROUP_MANAGER_CGROUPFS && fits_beside(arena, hierarchy, controller))
        return true;
    struct service_manager systemd;
    if (!service_manager_find(arena, true, &systemd))
        return *manager == CGROUP_MANAGER_CGROUPFS && root_offers(arena, hierarchy, controller);

    const char *delegated = hierarchy_folder(arena, hierarchy, systemd.path);
    if (systemd.bus_folder ? !offers(arena, delegated, controller)
                           : !root_offers(arena, hierarchy, controller))
        return false;
    *manager = CGROUP_MANAGER_SYSTEMD;
    return true;
}

bool cgroup_can_limit(const char *controller, enum cgroup_manager *manager)
{
    AUTO_ARENA struct arena arena = {0};
    bool unified = cgroup_host_is_unified();
    struct hierarchy hierarchy;
    if (*manager == CGROUP_MANAGER_DISABLED ||
        !hierarchy_find(&arena, unified, controller, &hierarchy))
        return false;
    if (unified)
        return can_limit_v2(&arena, &hierarchy, controller, manager);

    struct service_manager systemd;
    if (*manager == CGROUP_MANAGER_SYSTEMD && !service_manager_find(&arena, false, &systemd))
        return false;
    const char *own = hierarchy_folder(&arena, &hierarchy, hierarchy.own);
    return access(own, W_OK) == 0 &&
           covers_swap(&arena, own, controller, "memory.memsw.limit_in_bytes");
}
