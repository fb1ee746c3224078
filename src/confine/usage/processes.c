/* The processes below the init, as /proc shows them. */
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "confine/usage/tally.h"
#include "linux/descendants.h"
#include "linux/procfs.h"

enum {
    FLAG_EXITING = 0x4, /* of a task, in /proc/PID/stat */
    KILL_ROUNDS = 100,  /* as they may be forking */
    PROC_FILE_LIMIT = 512 * 1024 * 1024,
};

char *read_proc(struct arena *arena, const char *folder, const char *name, struct error *err)
{
    struct buffer content;
    const char *path = text_format(arena, "%s/%s", folder, name);
    if (file_read(arena, AT_FDCWD, path, PROC_FILE_LIMIT, &content, err) == 0)
        return content.data;
    return skip_absent(err) < 0 ? NULL : text_copy(arena, "", 0);
}

uint64_t proc_bytes(const char *text, const char *label)
{
    return proc_number(text, label) * 1024;
}

int list_tasks(struct arena *arena, const char *parent, string_list *folders, struct error *err)
{
    folder_entries entries;
    if (folder_list(arena, AT_FDCWD, parent, &entries, err) < 0)
        return -1;
    VECTOR_FOREACH (entry, &entries) {
        uint64_t pid = 0;
        if (text_to_uint(entry->name, INT32_MAX, &pid) && pid != 1)
            VECTOR_PUSH(arena, folders, text_format(arena, "%s/%s", parent, entry->name));
    }
    return 0;
}

/* Returns 1 if the task is alive, 0 if not. */
static int read_task(struct arena *arena, const char *folder, struct process *task,
                     struct error *err)
{
    const char *text = read_proc(arena, folder, "stat", err);
    if (!text || !*text)
        return text ? 0 : -1;
    /* The task chooses its name, which may hold parentheses. */
    const char *rest = strrchr(text, ')') ?: "";
    task->folder = folder;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
    if (sscanf(rest, ") %*c %d %*d %*d %*d %*d %u", &task->parent, &task->flags) != 2)
        return error_set(err, "%s/stat is not in the expected form", folder);
    return !(task->flags & FLAG_EXITING);
}

/* A process lives on in its other threads when the first has ended, and looks like a zombie. */
static int read_process(struct arena *arena, const char *folder, struct process *process,
                        struct error *err)
{
    int alive = read_task(arena, folder, process, err);
    if (alive != 0)
        return alive;
    string_list threads = {0};
    if (list_tasks(arena, text_format(arena, "%s/task", folder), &threads, err) < 0)
        return skip_absent(err);
    for (size_t i = threads.count; i > 1 && alive == 0; i--)
        alive = read_task(arena, threads.items[i - 1], process, err);
    return alive;
}

int usage_check_proc(struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct statfs about;
    struct process init;
    const char *self = link_read(&arena, AT_FDCWD, "/proc/self");
    if (!self || !text_equal(self, "1") || statfs("/proc", &about) < 0 ||
        about.f_type != PROC_SUPER_MAGIC || read_task(&arena, "/proc/1", &init, err) != 1)
        return error_set(err, "the limits on processes and memory are watched through /proc; "
                              "mount the container's own procfs there, and let it be read");
    return 0;
}

static int list_descendants(struct arena *arena, string_list *folders, struct error *err)
{
    pid_list pids;
    if (descendants_list(arena, &pids, err) < 0)
        return -1;
    VECTOR_FOREACH (pid, &pids)
        VECTOR_PUSH(arena, folders, text_format(arena, "/proc/%d", *pid));
    string_list_sort(folders); /* one that was orphaned meanwhile is there twice */
    return 0;
}

/* Whatever was listed and is alive afterwards was alive when the listing ended. */
int usage_has_more_processes(uint64_t limit, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    string_list folders = {0};
    if ((getpid() == 1 ? list_tasks(&arena, "/proc", &folders, err)
                       : list_descendants(&arena, &folders, err)) < 0)
        return -1;
    if (folders.count <= limit)
        return 0;

    uint64_t count = 0;
    for (size_t i = 0; i < folders.count && count <= limit; i++) {
        struct process process;
        int alive = read_process(&arena, folders.items[i], &process, err);
        if (alive < 0)
            return -1;
        count += (uint64_t)alive;
    }
    return count > limit;
}

int list_processes(struct arena *arena, process_list *processes, struct error *err)
{
    string_list folders = {0};
    if (list_tasks(arena, "/proc", &folders, err) < 0)
        return -1;
    VECTOR_FOREACH (folder, &folders) {
        struct process process = {0};
        int alive = read_process(arena, *folder, &process, err);
        if (alive < 0)
            return -1;
        if (alive)
            VECTOR_PUSH(arena, processes, process);
    }
    return 0;
}

static bool kill_marked_once(void)
{
    AUTO_ARENA struct arena arena = {0};
    process_list processes = {0};
    struct error unseen;
    bool killed = false;
    (void)!list_processes(&arena, &processes, &unseen);
    VECTOR_FOREACH (process, &processes) {
        const char *limits = read_proc(&arena, process->folder, "limits", &unseen) ?: "";
        if (proc_number(limits, "\nMax resident set") == USAGE_EXEC_MARK)
            killed |= kill((pid_t)proc_number(process->folder, "/proc/"), SIGKILL) == 0;
    }
    return killed;
}

bool usage_kill_marked(void)
{
    int rounds = 0;
    while (getpid() == 1 && rounds < KILL_ROUNDS && kill_marked_once())
        rounds++;
    return rounds > 0;
}

uint64_t usage_oom_kills(void)
{
    AUTO_ARENA struct arena arena = {0};
    struct error unknown;
    return proc_number(read_proc(&arena, "/proc", "vmstat", &unknown) ?: "", "\noom_kill ");
}
