#include "linux/usage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "linux/descendants.h"
#include "linux/procfs.h"

enum {
    FLAG_EXITING = 0x4, /* of a task, in /proc/PID/stat */
    FLAG_NOT_EXECUTED = 0x40,
    BYTES_PER_INODE = 1024, /* what tmpfs itself reckons */
    PROC_FILE_LIMIT = 512 * 1024 * 1024,
};

struct process {
    const char *folder; /* in /proc; that of a living thread */
    pid_t parent;
    unsigned flags;
};

/* Shared memory that several processes may hold. */
struct object {
    ino_t inode;
    uint64_t bytes;
};
typedef VECTOR(struct object) objects;

struct survey {
    struct arena *arena;
    struct error *err;
    uint64_t bytes;
    VECTOR(dev_t) devices; /* the tmpfs mounts, whose files are counted whole */
    objects memfds;        /* counted whole too */
    objects swapped;       /* what the rest of the shared memory has in swap */
};

/* A process may end at any time, or close its details to us with PR_SET_DUMPABLE. */
static int skip_absent(const struct error *err)
{
    return err->code == ENOENT || err->code == ESRCH || err->code == EACCES ? 0 : -1;
}

/* Returns "" if the file is not to be had, and NULL on failure. */
static char *read_proc(struct arena *arena, const char *folder, const char *name, struct error *err)
{
    struct buffer content;
    const char *path = text_format(arena, "%s/%s", folder, name);
    if (file_read(arena, AT_FDCWD, path, PROC_FILE_LIMIT, &content, err) == 0)
        return content.data;
    return skip_absent(err) < 0 ? NULL : text_copy(arena, "", 0);
}

/* Lists the folders of the tasks in `parent` as paths, without pid 1. */
static int list_tasks(struct arena *arena, const char *parent, string_list *folders,
                      struct error *err)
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
        return error_set(err, "limits.processes and limits.memory are watched through /proc; mount "
                              "the container's own procfs there, and let it be read");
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

/* The bytes in a line such as "\nPss:   12 kB", or 0 without one. */
static uint64_t field(const char *text, const char *label)
{
    return proc_number(text, label) * 1024;
}

static int compare_objects(const void *a, const void *b)
{
    const struct object *left = a, *right = b;
    return (left->inode > right->inode) - (left->inode < right->inode);
}

/* Sorts the objects, and counts each inode once. */
static uint64_t sum_objects(objects *list)
{
    if (!list->count)
        return 0;
    qsort(list->items, list->count, sizeof(list->items[0]), compare_objects);
    uint64_t sum = 0, largest = 0;
    for (size_t i = 0; i < list->count; i++) {
        largest = MAX(largest, list->items[i].bytes);
        if (i + 1 == list->count || list->items[i + 1].inode != list->items[i].inode) {
            sum += largest;
            largest = 0;
        }
    }
    return sum;
}

static bool counts_device(const struct survey *survey, dev_t device)
{
    VECTOR_FOREACH (own, &survey->devices)
        if (*own == device)
            return true;
    return false;
}

static int add_folder(struct survey *survey, const char *path)
{
    struct statfs space;
    struct stat about;
    if (statfs(path, &space) < 0 || stat(path, &about) < 0)
        return error_errno(survey->err, "measure %s", path);
    /* With size=0, a tmpfs has no bound and says nothing of what it holds. */
    if (!space.f_blocks)
        return error_set(survey->err, "the tmpfs on %s has no size; give it one", path);
    if (counts_device(survey, about.st_dev))
        return 0;
    survey->bytes += (space.f_blocks - space.f_bfree) * (uint64_t)space.f_bsize +
                     (space.f_files - space.f_ffree) * BYTES_PER_INODE;
    VECTOR_PUSH(survey->arena, &survey->devices, about.st_dev);
    return 0;
}

static int add_system_v_segments(struct survey *survey)
{
    char *table = read_proc(survey->arena, "/proc/sysvipc", "shm", survey->err);
    if (!table)
        return -1;
    for (const char *line; (line = strsep(&table, "\n"));) {
        uint64_t resident = 0, swapped = 0;
        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
        if (sscanf(line,
                   "%*d %*d %*o %*u %*u %*u %*u %*u %*u %*u %*u %*u %*u %*u %" SCNu64 " %" SCNu64,
                   &resident, &swapped) == 2)
            survey->bytes += resident + swapped;
    }
    return 0;
}

static int find_memfds(struct survey *survey, const struct process *process)
{
    AUTO_ARENA struct arena arena = {0};
    const char *folder = text_format(&arena, "%s/fd", process->folder);
    folder_entries entries;
    if (folder_list(&arena, AT_FDCWD, folder, &entries, survey->err) < 0)
        return skip_absent(survey->err);
    VECTOR_FOREACH (entry, &entries) {
        /* By name first: a stat could wait for ever on some other file system's server. */
        const char *link = text_format(&arena, "%s/%s", folder, entry->name);
        const char *target = link_read(&arena, AT_FDCWD, link);
        struct stat about;
        if (target && text_after(target, "/memfd:") && stat(link, &about) == 0)
            VECTOR_PUSH(survey->arena, &survey->memfds,
                        (struct object){about.st_ino, (uint64_t)about.st_blocks * S_BLKSIZE});
    }
    return 0;
}

static bool is_counted_whole(const struct survey *survey, dev_t device, ino_t inode,
                             const char *name)
{
    if (text_after(name, "/memfd:") && survey->memfds.count)
        return bsearch(&(struct object){.inode = inode}, survey->memfds.items, survey->memfds.count,
                       sizeof(struct object), compare_objects);
    return counts_device(survey, device) || text_after(name, "/SYSV");
}

/* Takes one entry of smaps. Returns its share of the pages that are already counted as files. */
static uint64_t examine_mapping(struct survey *survey, const char *entry)
{
    unsigned high = 0, low = 0;
    uintmax_t inode = 0;
    char sharing = 0;
    int name = 0;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
    if (sscanf(entry, "%*x-%*x %*3c%c %*x %x:%x %ju %n", &sharing, &high, &low, &inode, &name) != 4)
        return 0;
    if (is_counted_whole(survey, makedev(high, low), inode, entry + name)) {
        uint64_t share = field(entry, "\nPss:");
        return share - MIN(share, field(entry, "\nAnonymous:"));
    }
    if (sharing == 's')
        VECTOR_PUSH(survey->arena, &survey->swapped,
                    (struct object){inode, field(entry, "\nSwap:")});
    return 0;
}

static uint64_t examine_mappings(struct survey *survey, char *smaps)
{
    uint64_t counted = 0;
    for (char *last_line; smaps && (last_line = strstr(smaps, "\nVmFlags:"));) {
        *last_line++ = '\0';
        counted += examine_mapping(survey, smaps);
        smaps = strchr(last_line, '\n');
    }
    return counted;
}

/* Replaces `*bytes` with the process's share of its pages, if it lets us see them. */
static int measure_share(struct survey *survey, const struct process *process, uint64_t *bytes)
{
    AUTO_ARENA struct arena arena = {0};
    survey->err->code = 0;
    const char *rollup = read_proc(&arena, process->folder, "smaps_rollup", survey->err);
    if (!rollup || survey->err->code == EACCES)
        return rollup ? 0 : -1;

    uint64_t shared = field(rollup, "\nPss_Shmem:"), counted = 0;
    if (shared || field(rollup, "\nSwap:")) {
        char *smaps = read_proc(&arena, process->folder, "smaps", survey->err);
        if (!smaps)
            return -1;
        counted = examine_mappings(survey, smaps);
    }
    *bytes =
        field(rollup, "\nPss_Anon:") + field(rollup, "\nSwapPss:") + shared - MIN(shared, counted);
    return 0;
}

/* Between vfork and execve, a child runs in its parent's memory while the parent sleeps. */
static bool borrows_memory(struct arena *arena, const struct process *process, const char *status)
{
    if (!(process->flags & FLAG_NOT_EXECUTED))
        return false;
    struct error ignored;
    const char *parents =
        read_proc(arena, text_format(arena, "/proc/%d", process->parent), "status", &ignored);
    return parents && strstr(parents, "\nState:\tD") &&
           field(parents, "\nRssAnon:") == field(status, "\nRssAnon:");
}

static int add_process(struct survey *survey, const struct process *process,
                       enum usage_precision precision)
{
    AUTO_ARENA struct arena arena = {0};
    const char *status = read_proc(&arena, process->folder, "status", survey->err);
    if (!status)
        return -1;
    uint64_t bytes =
        field(status, "\nRssAnon:") + field(status, "\nRssShmem:") + field(status, "\nVmSwap:");
    if (precision == USAGE_EXACT && borrows_memory(&arena, process, status))
        return 0;
    if (precision == USAGE_EXACT && measure_share(survey, process, &bytes) < 0)
        return -1;
    survey->bytes += bytes + field(status, "\nVmPTE:") + field(status, "\nHugetlbPages:");
    return 0;
}

static int add_processes(struct survey *survey, enum usage_precision precision)
{
    string_list folders = {0};
    VECTOR(struct process) processes = {0};
    if (list_tasks(survey->arena, "/proc", &folders, survey->err) < 0)
        return -1;
    VECTOR_FOREACH (folder, &folders) {
        struct process process;
        int alive = read_process(survey->arena, *folder, &process, survey->err);
        if (alive < 0 || (alive && find_memfds(survey, &process) < 0))
            return -1;
        if (alive)
            VECTOR_PUSH(survey->arena, &processes, process);
    }
    survey->bytes += sum_objects(&survey->memfds);
    VECTOR_FOREACH (process, &processes)
        if (add_process(survey, process, precision) < 0)
            return -1;
    survey->bytes += sum_objects(&survey->swapped);
    return 0;
}

int usage_measure_memory(const string_list *folders, enum usage_precision precision,
                         uint64_t *bytes, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct survey survey = {.arena = &arena, .err = err};
    VECTOR_FOREACH (folder, folders)
        if (add_folder(&survey, *folder) < 0)
            return -1;
    if (add_system_v_segments(&survey) < 0 || add_processes(&survey, precision) < 0)
        return -1;
    *bytes = survey.bytes;
    return 0;
}

uint64_t usage_oom_kills(void)
{
    AUTO_ARENA struct arena arena = {0};
    struct error unknown;
    return proc_number(read_proc(&arena, "/proc", "vmstat", &unknown) ?: "", "\noom_kill ");
}
