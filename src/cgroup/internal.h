/* What the files behind cgroup/cgroup.h share. */
#pragma once

#include "cgroup/cgroup.h"
#include "cgroup/device_rules.h"
#include "cgroup/settings.h"
#include "linux/channel.h"

/* The container's cgroup in one hierarchy. */
struct member {
    struct cgroup_folder folder;
    const char *path; /* in the file system */
    bool spare;       /* made only when `update` or `pause` needs it; never the tracker */
    bool joined;      /* it is no spare, or one that has been made since */
};

struct limits {
    setting_list settings;
    device_rules devices;
};

/* A systemd scope, inside which the container's cgroup lies. */
struct scope {
    const char *unit, *slice;
    const char *bus_folder; /* of the user's manager; NULL for the system's */
};

struct cgroup {
    struct arena *arena;
    struct settings_dialect dialect;
    /* The first is the tracker: it is made first and removed last, and lists the container's
     * processes. */
    VECTOR(struct member) members;
    /* Marks a cgroup that the config named as this container's. NULL where the name is random. */
    const char *claim;
    /*
     * The v2 cgroup has a parent of its own, which hands its controllers down. The kernel then
     * keeps anyone further up from disabling one, as systemd does once no unit of its needs it.
     */
    bool pinned;
    struct scope scope; /* `unit` is NULL without systemd */

    /* Only from cgroup_plan. */
    bool planned, disabled;
    bool limits_only, ephemeral; /* see struct cgroup_request */
    const struct json *nodes;    /* linux.devices */
    bool makes_nodes;            /* the process has CAP_MKNOD, and no user namespace */
    struct limits limits;
    string_list left_behind;   /* v2 cgroups that hold the caller and will not hold the container */
    struct child scope_helper; /* sandlock-systemd, while it keeps the scope from becoming empty */
    int64_t owner;             /* the host uid that the cgroup is handed to, or -1 */
};

#define CONTAINER_LEAF "container"
/* On the tracker: the `claim` of the container that it belongs to. */
#define CLAIM_ATTRIBUTE "user.sandlock.claim"

static inline bool member_is_v2(const struct member *member)
{
    return !*member->folder.controllers;
}

static inline bool is_tracker(const struct cgroup *cgroup, const struct member *member)
{
    return member == cgroup->members.items;
}

/* members.c */

void cgroup_add_member(struct cgroup *cgroup, struct cgroup_folder folder, bool spare);
/* Joined or spare, or NULL. On a v2 host the one member stands for every controller. */
struct member *cgroup_member(const struct cgroup *cgroup, const char *controller);
struct member *cgroup_joined_member(const struct cgroup *cgroup, const char *controller);
/* The first member, or NULL with an error that says that the container has no cgroup. */
MUST_USE struct member *cgroup_tracker(const struct cgroup *cgroup, struct error *err);

/* folders.c */

/* Whether sandlock-oci made it, and so will remove it. */
bool folder_is_ours(const char *path);
MUST_USE int member_make(struct cgroup *cgroup, const struct member *member, struct error *err);
/* Makes a spare, and moves in each of the container's processes that is not there yet. */
MUST_USE int member_join_late(struct cgroup *cgroup, struct member *member, struct error *err);
/* Notes which spares were joined since the cgroup was saved. */
void members_refresh(struct cgroup *cgroup);

/*
 * A cgroup that lies directly in a slice cannot have a parent that keeps its controllers, as with
 * `pinned`. An empty cgroup beside it does that, for those that are enabled by then.
 */
MUST_USE int pin_make(const struct cgroup *cgroup, struct error *err);
void pin_remove(const struct cgroup *cgroup);

/* limits.c */

MUST_USE int limits_read(struct cgroup *cgroup, const struct json *resources, struct limits *limits,
                         struct error *err);
/* Whether any limit needs one of these v1 controllers, or with NULL, any cgroup at all. */
bool limits_need(const struct limits *limits, const char *controllers);
/* Refuses, by its name, the first limit that the members cannot hold. */
MUST_USE int limits_check(const struct cgroup *cgroup, const struct limits *limits,
                          struct error *err);

/* ceilings.c */

/* Changes the settings of an update, so that they give no more than `bounds` allows. */
MUST_USE int settings_lower(const struct cgroup *cgroup, setting_list *settings,
                            const struct confinement *bounds, struct error *err);

/* apply.c */

/* The limits that were planned, on cgroups that have just been made. */
MUST_USE int limits_apply_first(struct cgroup *cgroup, struct error *err);

/* processes.c */

/* The processes in `folder` and below it, in order. */
MUST_USE int processes_list(struct arena *arena, const char *folder, pid_list *pids,
                            struct error *err);
MUST_USE int process_move(struct arena *arena, const char *folder, pid_t pid, struct error *err);
/* Moves in each of the container's processes, whatever they fork meanwhile. */
MUST_USE int processes_gather(struct cgroup *cgroup, const char *folder, struct error *err);
/* Returns once the tracker is empty. */
MUST_USE int processes_end(struct cgroup *cgroup, struct error *err);

/* owner.c */

/* The uid to delegate the cgroup to: the container's user, in our user namespace; -1 for none. */
int64_t owner_choose(struct json_reader *reader, const struct json *config);

/* Gives away the folder, and the files that the kernel says a delegate needs: never the limits. */
MUST_USE int owner_hand_over(struct arena *arena, const char *folder, int64_t owner,
                             struct error *err);

/* devices.c: these replace any rules that we gave the cgroup before. */
MUST_USE int devices_apply_v1(struct arena *arena, const char *folder, const device_rules *rules,
                              struct error *err);
MUST_USE int devices_apply_v2(struct arena *arena, const char *folder, const device_rules *rules,
                              struct error *err);
