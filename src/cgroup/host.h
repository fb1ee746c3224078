/* The host's cgroup hierarchies, and where the caller stands in each. */
#pragma once

#include <sys/types.h>

#include "base/mountinfo.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct hierarchy {
    const char *controllers; /* as in struct cgroup_folder */
    const char *mount;
    const char *own; /* the caller's cgroup: absolute, below `mount` */
};
typedef VECTOR(struct hierarchy) hierarchy_list;

/* Whether the host has cgroup v2 alone. */
bool cgroup_host_is_unified(void);

/* Reads the text of /proc/PID/cgroup, taking each hierarchy to be mounted where it usually is. */
hierarchy_list hierarchies_parse(struct arena *arena, const char *text, bool unified);

/* The caller's, as hierarchies_parse gives them. */
MUST_USE int hierarchies_read(struct arena *arena, bool unified, hierarchy_list *list,
                              struct error *err);

/*
 * Makes sure of where it is mounted; false if nowhere. `mounts` starts empty, and is read only if
 * the usual place turns out wrong.
 */
bool hierarchy_locate(struct arena *arena, struct hierarchy *hierarchy, mount_table *mounts);

/* hierarchies_read and then hierarchy_locate, for the hierarchy with this controller. */
bool hierarchy_find(struct arena *arena, bool unified, const char *controller,
                    struct hierarchy *found);

/* The v2 hierarchy is asked for as "". */
bool controllers_include(const char *controllers, const char *controller);

/* The folder of the cgroup `path`. */
char *hierarchy_folder(struct arena *arena, const struct hierarchy *hierarchy, const char *path);

/* Whether the caller may make the cgroup `path`, and start or move a process there. */
bool hierarchy_lets_make(struct arena *arena, const struct hierarchy *hierarchy, const char *path);
bool hierarchy_lets_move(struct arena *arena, const struct hierarchy *hierarchy, const char *path);

/* The caller's uid as the parent user namespace knows it. */
uid_t host_uid(struct arena *arena);

bool host_has_swap(void);
