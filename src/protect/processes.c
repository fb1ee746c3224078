#include "protect/processes.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/path.h"
#include "linux/in_root.h"

enum {
    TEXT_LIMIT = 4096,
    LONGEST_CALL_NS = 1000 * 1000, /* of processor time, that opening a file takes */
};

struct busy_thread {
    char path[32]; /* PID/task/TID */
    uint64_t run_time;
    unsigned advances; /* how often that was seen to grow by LONGEST_CALL_NS */
};

static const char *read_of(struct arena *arena, int proc, const char *thread, const char *name)
{
    return file_read_or_empty(arena, proc, path_join(arena, thread, name), TEXT_LIMIT).data;
}

/* An open can also sleep as an idle thread does: for a FUSE server, or for the end of a lease. */
static bool is_opening(long call)
{
#ifdef SYS_open
    if (call == SYS_open || call == SYS_creat)
        return true;
#endif
    return call == SYS_openat || call == SYS_openat2;
}

static bool is_busy(int proc, struct busy_thread *thread)
{
    AUTO_ARENA struct arena arena = {0};
    const char *call = read_of(&arena, proc, thread->path, "syscall");
    const char *state = strrchr(read_of(&arena, proc, thread->path, "stat"), ')') ?: "";
    uint64_t run_time = strtoull(read_of(&arena, proc, thread->path, "schedstat"), NULL, 10);
    /* Waiting for a lease, Linux 6.1 wakes at each tick, and so uses time within one call. */
    if (is_opening(strtol(call, NULL, 10)))
        thread->advances = 0;
    if (!thread->advances || run_time >= thread->run_time + LONGEST_CALL_NS) {
        thread->run_time = run_time;
        thread->advances++;
    }
    /* The first reading may be a tick old, so only the growth after the second counts. */
    return thread->advances < 3 &&
           (text_after(state, ") R") || text_after(state, ") D") || text_after(call, "running") ||
            is_opening(strtol(call, NULL, 10)));
}

void processes_find_busy(struct arena *arena, int root, busy_threads *threads)
{
    AUTO_ARENA struct arena scratch = {0};
    AUTO_CLOSE int proc = in_root_open(root, "/proc", LINKS_REFUSED);
    folder_entries processes = folder_list_or_empty(&scratch, proc, ".");
    threads->count = 0;
    VECTOR_FOREACH (process, &processes) {
        if (!isdigit((unsigned char)*process->name))
            continue;
        const char *folder = path_join(&scratch, process->name, "task");
        folder_entries tasks = folder_list_or_empty(&scratch, proc, folder);
        for (size_t i = 0; i < tasks.count; i++) {
            struct busy_thread thread = {0};
            snprintf(thread.path, sizeof(thread.path), "%s/%s", folder, tasks.items[i].name);
            if (is_busy(proc, &thread))
                VECTOR_PUSH(arena, threads, thread);
        }
    }
}

bool processes_still_busy(int root, busy_threads *threads)
{
    AUTO_CLOSE int proc = in_root_open(root, "/proc", LINKS_REFUSED);
    for (size_t i = threads->count; i-- > 0;)
        if (!is_busy(proc, &threads->items[i]))
            threads->items[i] = threads->items[--threads->count];
    return threads->count > 0;
}

static bool leads_to(int proc, const char *link, const struct file_identity *file)
{
    AUTO_CLOSE int fd = openat(proc, link, O_PATH | O_CLOEXEC);
    struct file_identity held;
    return fd >= 0 && identify(fd, &held) == 0 && held.mount_id == file->mount_id &&
           held.inode == file->inode;
}

bool processes_hold(int root, const struct file_identity *file)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int proc = in_root_open(root, "/proc", LINKS_REFUSED);
    folder_entries processes;
    struct error unlisted;
    if (folder_list(&arena, proc, ".", &processes, &unlisted) < 0)
        return true;
    VECTOR_FOREACH (process, &processes) {
        if (!isdigit((unsigned char)*process->name))
            continue;
        const char *folder = path_join(&arena, process->name, "fd");
        folder_entries descriptors = folder_list_or_empty(&arena, proc, folder);
        VECTOR_FOREACH (descriptor, &descriptors)
            if (leads_to(proc, path_join(&arena, folder, descriptor->name), file))
                return true;
        if (leads_to(proc, path_join(&arena, process->name, "cwd"), file))
            return true;
    }
    return false;
}
