/* Removing a container's cgroups, and no other's. folders.c says how they are marked. */
#include <sys/xattr.h>

#include "base/path.h"
#include "cgroup/control.h"
#include "cgroup/systemd.h"

/* Removes child cgroups too, and retries EBUSY: v1 releases dead tasks a moment late. */
static int remove_tree(struct arena *arena, const char *folder, struct error *err)
{
    struct backoff backoff = backoff_start();
    for (bool first = true; rmdir(folder) < 0 && errno != ENOENT; first = false) {
        if (errno != EBUSY || (!first && !backoff_pause(&backoff)))
            return error_errno(err, "remove the cgroup %s", folder);
        string_list tree;
        if (control_list_tree(arena, folder, &tree, err) < 0)
            return -1;
        for (size_t at = tree.count - 1; at > 0; at--)
            rmdir(tree.items[at]);
    }
    return 0;
}

/* Only the tracker's processes are ours to kill; a member that still holds others is kept. */
static int remove_member(struct cgroup *cgroup, const struct member *member, bool ours,
                         struct error *err)
{
    if (cgroup->claim && !folder_is_ours(member->path))
        return ours && is_tracker(cgroup, member) ? processes_end(cgroup, err) : 0;
    if (rmdir(member->path) == 0 || errno == ENOENT || !ours)
        return 0;
    pid_list others;
    if (processes_end(cgroup, err) < 0 ||
        processes_list(cgroup->arena, member->path, &others, err) < 0)
        return -1;
    return others.count ? 0 : remove_tree(cgroup->arena, member->path, err);
}

static void remove_parents(struct arena *arena, const struct member *member)
{
    for (const char *path = path_parent(arena, member->path);
         !text_equal(path, member->folder.hierarchy); path = path_parent(arena, path))
        if (folder_is_ours(path) ? rmdir(path) < 0 : access(path, F_OK) == 0)
            return;
}

enum ownership {
    OURS,
    UNCLAIMED,
    ANOTHERS,
};

static enum ownership find_ownership(const struct cgroup *cgroup)
{
    char found[64] = {0};
    if (!cgroup->members.count)
        return ANOTHERS;
    if (!cgroup->claim)
        return OURS;
    if (getxattr(cgroup->members.items->path, CLAIM_ATTRIBUTE, found, sizeof(found) - 1) < 0)
        return UNCLAIMED;
    return text_equal(found, cgroup->claim) ? OURS : ANOTHERS;
}

bool cgroup_is_ours(const struct cgroup *cgroup)
{
    return find_ownership(cgroup) == OURS;
}

int cgroup_destroy(struct cgroup *cgroup, struct error *err)
{
    enum ownership ownership = find_ownership(cgroup);
    if (ownership == ANOTHERS)
        return 0;
    members_refresh(cgroup);
    pin_remove(cgroup);

    for (size_t left = cgroup->members.count; left > 0; left--) {
        const struct member *member = &cgroup->members.items[left - 1];
        if (member->joined && remove_member(cgroup, member, ownership == OURS, err) < 0)
            return -1;
        if (cgroup->claim || cgroup->scope.unit || cgroup->pinned)
            remove_parents(cgroup->arena, member);
    }
    if (cgroup->claim && ownership == OURS)
        removexattr(cgroup->members.items->path, CLAIM_ATTRIBUTE);
    return cgroup->scope.unit && ownership == OURS ? scope_stop(cgroup, err) : 0;
}
