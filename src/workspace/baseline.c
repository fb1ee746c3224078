#include "workspace/baseline.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/path.h"
#include "linux/pid.h"
#include "protect/placeholders.h"
#include "workspace/node.h"
#include "workspace/removals.h"

/* The boot time by the wall clock, which moves only when that is set. It errs late, not early. */
static int64_t latest_boot_time(void)
{
    int64_t uptime = clock_nanoseconds(CLOCK_BOOTTIME);
    return clock_nanoseconds(CLOCK_REALTIME) - uptime;
}

void baseline_start(struct workspace *workspace)
{
    workspace->started = clock_nanoseconds(CLOCK_REALTIME);
    workspace->booted = workspace->started - clock_nanoseconds(CLOCK_BOOTTIME);
}

void baseline_follow_clock(struct workspace *workspace)
{
    struct error unknown;
    const char *boot = boot_id(workspace->arena, &unknown);
    int64_t set_back = workspace->booted - latest_boot_time();
    if (!workspace->booted || set_back <= 0 || !boot || !text_equal(boot, workspace->boot ?: ""))
        return;
    workspace->started -= set_back;
    workspace->prepared -= set_back;
    removals_dismiss(workspace->removals); /* its notes went by the old time */
}

int baseline_examine_workdir(const struct workspace *workspace, struct host_entry *entry)
{
    *entry = (struct host_entry){.path = "/", .original = true};
    if (fstat(workspace->lower, &entry->status) < 0)
        return -1;
    entry->unchanged = !workspace_is_after_start(workspace, entry->status.st_ctim);
    return 0;
}

int baseline_open_folder(const struct workspace *workspace, const struct host_entry *entry,
                         struct host_folder *folder)
{
    *folder = (struct host_folder){.entry = entry, .fd = -1};
    if (!S_ISDIR(entry->status.st_mode))
        return 0;
    struct stat status;
    AUTO_CLOSE int node = -1;
    if (node_find(workspace->lower, entry->path, &node, &status) < 0)
        return -1;
    if (S_ISDIR(status.st_mode) && status.st_ino == entry->status.st_ino)
        folder->fd = take_fd(&node);
    return 0;
}

/* Not cached: a fresh fstat also vouches for all that was read from the folder before it. */
static bool has_same_entries(const struct workspace *workspace, const struct host_folder *folder)
{
    struct stat status;
    return folder->entry->original && fstat(folder->fd, &status) == 0 &&
           !workspace_is_after_start(workspace, status.st_ctim);
}

static const struct watched_folder *watch_of(const struct workspace *workspace,
                                             const struct host_entry *entry)
{
    return removals_find_folder(workspace->removals, entry->path, entry->status.st_ino);
}

/* A folder's ctime follows its entries, so it does not tell whether the folder itself was moved. */
static bool is_original(const struct workspace *workspace, const struct host_folder *parent,
                        const struct host_entry *entry)
{
    if (entry->unchanged || has_same_entries(workspace, parent))
        return true;
    const struct watched_folder *own = watch_of(workspace, entry);
    if (own && own->seen)
        return true;
    if (!parent->entry->original || entry->arrived_later)
        return false;
    const struct watched_folder *above = watch_of(workspace, parent->entry);
    if (above && removals_events(workspace->removals, above, path_name(entry->path)))
        return false;
    return (above && above->from_start) || (own && own->from_start);
}

static bool is_born_later(const struct workspace *workspace, int node)
{
    struct statx status;
    return statx(node, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
           status.stx_mask & STATX_BTIME &&
           workspace_is_after_start(
               workspace, (struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
}

/* Another job's commit makes its folders a while before it renames them into place. */
static bool arrived_later(const struct workspace *workspace, const struct host_entry *parent,
                          const struct host_entry *entry, int node)
{
    if (parent->arrived_later || entry->unchanged)
        return parent->arrived_later;
    const struct watched_folder *above = watch_of(workspace, parent);
    return is_born_later(workspace, node) ||
           (above &&
            removals_events(workspace->removals, above, path_name(entry->path)) == IN_MOVED_TO);
}

int baseline_examine(const struct workspace *workspace, const struct host_folder *folder,
                     const char *path, int node, struct host_entry *entry)
{
    *entry = (struct host_entry){.path = path};
    if (node >= 0 && fstat(node, &entry->status) < 0)
        return -1;
    /* Another running job's placeholder is no file of the host's, so it counts as absent. */
    if (is_placeholder(&entry->status))
        entry->status = (struct stat){0};
    if (!entry->status.st_mode)
        return 0;
    bool changed = workspace_is_after_start(workspace, entry->status.st_ctim);
    entry->unchanged = folder->entry->original && !changed;
    if (S_ISDIR(entry->status.st_mode)) {
        entry->arrived_later = arrived_later(workspace, folder->entry, entry, node);
        entry->original = is_original(workspace, folder, entry);
    }
    return 0;
}

bool baseline_may_have_removed(const struct workspace *workspace, const struct host_folder *folder,
                               const char *name, bool copied)
{
    if (folder->fd < 0)
        return true;
    if (has_same_entries(workspace, folder))
        return false;
    const struct watched_folder *watched = watch_of(workspace, folder->entry);
    return !watched || removals_events(workspace->removals, watched, name) ||
           (copied && !(watched->from_start && folder->entry->original));
}
