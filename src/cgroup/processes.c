/* Listing, moving, signalling and freezing all of a container's processes. */
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>

#include "cgroup/control.h"
#include "cgroup/internal.h"
#include "linux/pid.h"

enum {
    PIDFDS_AT_ONCE = 256 /* well within any limit on open files */
};

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static bool has_pid(const pid_list *pids, pid_t pid)
{
    return pids->count && bsearch(&pid, pids->items, pids->count, sizeof(pid), compare_pids);
}

static bool is_gone(const struct error *err)
{
    return err->code == ENOENT || err->code == ENODEV;
}

int processes_list(struct arena *arena, const char *folder, pid_list *pids, struct error *err)
{
    AUTO_ARENA struct arena scratch = {0};
    string_list tree;
    *pids = (pid_list){0};
    if (control_list_tree(&scratch, folder, &tree, err) < 0)
        return -1;
    VECTOR_FOREACH (cgroup, &tree) {
        /* EOPNOTSUPP: a threaded cgroup, whose processes are listed further up. */
        const char *text = control_read(&scratch, *cgroup, "cgroup.procs", err);
        if (!text && !is_gone(err) && err->code != EOPNOTSUPP)
            return -1;
        string_list words = control_words(&scratch, text);
        VECTOR_FOREACH (word, &words)
            VECTOR_PUSH(arena, pids, (pid_t)control_number(*word));
    }
    if (pids->count)
        qsort(pids->items, pids->count, sizeof(pid_t), compare_pids);
    return 0;
}

int cgroup_list_processes(struct cgroup *cgroup, pid_list *pids, struct error *err)
{
    const struct member *tracker = cgroup_tracker(cgroup, err);
    return tracker ? processes_list(cgroup->arena, tracker->path, pids, err) : -1;
}

int process_move(struct arena *arena, const char *folder, pid_t pid, struct error *err)
{
    return control_write(arena, folder, "cgroup.procs", text_format(arena, "%d", pid), err);
}

int processes_gather(struct cgroup *cgroup, const char *folder, struct error *err)
{
    for (struct backoff backoff = backoff_start(); backoff_left_ms(&backoff);) {
        AUTO_ARENA struct arena arena = {0};
        pid_list all;
        pid_list inside;
        if (processes_list(&arena, cgroup->members.items->path, &all, err) < 0 ||
            processes_list(&arena, folder, &inside, err) < 0)
            return -1;
        bool complete = true;
        VECTOR_FOREACH (pid, &all) {
            /* 0 stands for a process that we cannot see, but when written it means ourselves. */
            if (!*pid || has_pid(&inside, *pid))
                continue;
            complete = false;
            if (process_move(&arena, folder, *pid, err) < 0 && err->code != ESRCH)
                return -1;
        }
        if (complete)
            return 0;
    }
    return error_set(err, "move the container into %s: it keeps making new processes", folder);
}

/* A pid may be recycled once it is read, so the list is read again once the pidfds are open. */
static int signal_batch(const char *folder, const pid_t *pids, size_t count, int signal,
                        struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    int pidfds[PIDFDS_AT_ONCE];
    int result = 0;
    for (size_t i = 0; i < count; i++)
        if ((pidfds[i] = pidfd_open(pids[i], 0)) < 0 && !pid_is_gone(errno))
            result = error_errno(err, "open process %d", pids[i]);

    pid_list inside = {0};
    if (result == 0)
        result = processes_list(&arena, folder, &inside, err);
    for (size_t i = 0; i < count; i++) {
        if (pidfds[i] >= 0 && has_pid(&inside, pids[i]) &&
            pidfd_send_signal(pidfds[i], signal, NULL, 0) < 0 && errno != ESRCH)
            result = error_errno(err, "signal process %d", pids[i]);
        close_fd(&pidfds[i]);
    }
    return result;
}

/* Signals each process in `folder` and below it. Returns how many there were. */
static int signal_each(const char *folder, int signal, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    pid_list pids;
    if (processes_list(&arena, folder, &pids, err) < 0)
        return -1;
    for (size_t done = 0; done < pids.count; done += PIDFDS_AT_ONCE) {
        size_t left = pids.count - done;
        if (signal_batch(folder, pids.items + done, left < PIDFDS_AT_ONCE ? left : PIDFDS_AT_ONCE,
                         signal, err) < 0)
            return -1;
    }
    return (int)pids.count;
}

static int end_one_by_one(struct cgroup *cgroup, struct error *err)
{
    const char *tracker = cgroup->members.items->path;
    const struct member *freezer = cgroup_joined_member(cgroup, "freezer");
    struct backoff backoff = backoff_start();
    do {
        int found = signal_each(tracker, SIGKILL, err);
        if (found <= 0)
            return found;
        /* What v1 has frozen does not die until it is thawed. */
        if (freezer && !member_is_v2(freezer) &&
            control_write(cgroup->arena, freezer->path, "freezer.state", "THAWED", err) < 0 &&
            !is_gone(err))
            return -1;
    } while (backoff_pause(&backoff));
    return error_set(err, "the processes of %s did not end; one may be stuck in the kernel",
                     tracker);
}

int processes_end(struct cgroup *cgroup, struct error *err)
{
    const struct member *tracker = cgroup->members.items;
    /* After cgroup.kill, some kernels kill whatever is cloned into that cgroup from then on. */
    if (!member_is_v2(tracker) || !folder_is_ours(tracker->path))
        return end_one_by_one(cgroup, err);
    if (control_write(cgroup->arena, tracker->path, "cgroup.kill", "1", err) < 0 ||
        control_await(cgroup->arena, tracker->path, "populated", false, err) < 0)
        return is_gone(err) ? 0 : -1;
    return 0;
}

int cgroup_signal_all(struct cgroup *cgroup, int signal, struct error *err)
{
    const struct member *tracker = cgroup_tracker(cgroup, err);
    if (!tracker)
        return -1;
    if (signal == SIGKILL)
        return processes_end(cgroup, err);
    return signal_each(tracker->path, signal, err) < 0 ? -1 : 0;
}

/* v2's freezer is preferred: what it has frozen can still be killed. */
static struct member *find_freezer(const struct cgroup *cgroup)
{
    struct member *v2 = cgroup_joined_member(cgroup, "");
    return v2 ? v2 : cgroup_member(cgroup, "freezer");
}

static int set_frozen_v2(struct cgroup *cgroup, const struct member *freezer, bool frozen,
                         struct error *err)
{
    if (control_write(cgroup->arena, freezer->path, "cgroup.freeze", frozen ? "1" : "0", err) < 0)
        return -1;
    return frozen ? control_await(cgroup->arena, freezer->path, "frozen", true, err) : 0;
}

static int set_frozen_v1(struct cgroup *cgroup, const struct member *freezer, bool frozen,
                         struct error *err)
{
    struct backoff backoff = backoff_start();
    do {
        if (control_write(cgroup->arena, freezer->path, "freezer.state",
                          frozen ? "FROZEN" : "THAWED", err) < 0)
            return -1;
        if (!frozen || cgroup_is_frozen(cgroup))
            return 0;
    } while (backoff_pause(&backoff));
    return error_set(err, "%s did not freeze; a process may be stuck in the kernel", freezer->path);
}

int cgroup_set_frozen(struct cgroup *cgroup, bool frozen, struct error *err)
{
    if (!cgroup_tracker(cgroup, err))
        return -1;
    struct member *freezer = find_freezer(cgroup);
    if (!freezer)
        return error_set(err, "no cgroup with the freezer controller can be had; mount it");
    if (frozen && member_join_late(cgroup, freezer, err) < 0)
        return -1;

    if (!freezer->joined)
        return 0;

    __typeof__(set_frozen_v1) *set = member_is_v2(freezer) ? set_frozen_v2 : set_frozen_v1;
    if (set(cgroup, freezer, frozen, err) == 0)
        return 0;
    /* The OCI specification has no state for a container that is half frozen. */
    struct error ignored;
    set(cgroup, freezer, false, &ignored);
    return !frozen && is_gone(err) ? 0 : -1;
}

const char *cgroup_freezer_folder(const struct cgroup *cgroup)
{
    const struct member *freezer = find_freezer(cgroup);
    return freezer && freezer->joined ? freezer->path : NULL;
}

bool cgroup_is_frozen(struct cgroup *cgroup)
{
    const struct member *freezer = find_freezer(cgroup);
    if (!freezer || !freezer->joined)
        return false;
    if (member_is_v2(freezer))
        return control_number(control_peek(cgroup->arena, freezer->path, "cgroup.freeze"));
    const char *state = control_peek(cgroup->arena, freezer->path, "freezer.state");
    return state && text_equal(state, "FROZEN");
}
