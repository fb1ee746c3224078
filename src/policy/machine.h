/* This machine, as the translator asks about it. */
#pragma once

#include "account/account.h"
#include "base/map.h"
#include "cgroup/cgroup.h"
#include "translate/host.h"

struct machine {
    struct host host;
    struct arena *arena;
    /* How the cgroups that `can_limit` promised are to be had. */
    enum cgroup_manager cgroup_manager;
    struct map examined;
    mount_table mounts;
};

/* What is at `path` just now, without following it. */
struct host_file machine_examine(struct arena *arena, const char *path);

/* Each answer is kept, so that one translation sees one state of a path. */
struct machine *machine_new(struct arena *arena, enum cgroup_manager cgroup_manager);
void machine_set_account(struct machine *machine, const struct account *account);
