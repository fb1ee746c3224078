/* Adds up the memory of a container. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "confine/usage/tally.h"
#include "linux/procfs.h"

enum {
    FLAG_NOT_EXECUTED = 0x40,     /* of a task, in /proc/PID/stat */
    BYTES_PER_INODE = 1024,       /* what tmpfs itself reckons */
    BYTES_PER_THREAD = 24 * 1024, /* its stack in the kernel, and its record */
    BYTES_PER_IPC_ITEM = 64,      /* a semaphore, or the header of a message */
};

static int compare_objects(const void *a, const void *b)
{
    const struct object *left = a, *right = b;
    return (left->inode > right->inode) - (left->inode < right->inode);
}

uint64_t objects_settle(object_list *list)
{
    if (!list->count)
        return 0;
    qsort(list->items, list->count, sizeof(list->items[0]), compare_objects);
    struct object *last = list->items;
    VECTOR_FOREACH (object, list) {
        if (object->inode != last->inode)
            *++last = *object;
        last->bytes = MAX(last->bytes, object->bytes);
    }
    list->count = (size_t)(last - list->items) + 1;

    uint64_t sum = 0;
    VECTOR_FOREACH (object, list)
        sum += object->bytes;
    return sum;
}

struct object *objects_find(const object_list *list, uint64_t inode)
{
    return list->count ? bsearch(&(struct object){.inode = inode}, list->items, list->count,
                                 sizeof(struct object), compare_objects)
                       : NULL;
}

static bool counts_device(const struct tally *tally, dev_t device)
{
    VECTOR_FOREACH (own, &tally->devices)
        if (*own == device)
            return true;
    return false;
}

static int add_folder(struct tally *tally, const char *path)
{
    struct statfs space;
    struct stat about;
    if (statfs(path, &space) < 0 || stat(path, &about) < 0)
        return error_errno(tally->err, "measure %s", path);
    /* With size=0, a tmpfs has no bound and says nothing of what it holds. */
    if (!space.f_blocks)
        return error_set(tally->err, "the tmpfs on %s has no size; give it one", path);
    if (counts_device(tally, about.st_dev))
        return 0;
    tally->files += (space.f_blocks - space.f_bfree) * (uint64_t)space.f_bsize +
                    (space.f_files - space.f_ffree) * BYTES_PER_INODE;
    VECTOR_PUSH(tally->arena, &tally->devices, about.st_dev);
    return 0;
}

/* The sum of one column, counted from 0, of a table in /proc. Its heading counts as 0. */
static uint64_t sum_column(const char *table, unsigned column)
{
    uint64_t sum = 0;
    for (const char *at = table; (at = strchr(at, '\n')) && *++at;) {
        for (unsigned i = 0; i < column; i++) {
            at += strspn(at, " ");
            at += strcspn(at, " \n");
        }
        sum += strtoull(at, NULL, 10);
    }
    return sum;
}

static int add_system_v(struct tally *tally)
{
    enum {
        SEGMENT_RESIDENT = 14,
        SEGMENT_SWAPPED = 15,
        QUEUE_BYTES = 3,
        QUEUE_MESSAGES = 4,
        SET_SEMAPHORES = 3
    };
    const char *segments = read_proc(tally->arena, "/proc/sysvipc", "shm", tally->err);
    const char *queues = read_proc(tally->arena, "/proc/sysvipc", "msg", tally->err);
    const char *sets = read_proc(tally->arena, "/proc/sysvipc", "sem", tally->err);
    if (!segments || !queues || !sets)
        return -1;
    tally->files += sum_column(segments, SEGMENT_RESIDENT) + sum_column(segments, SEGMENT_SWAPPED);
    tally->other += sum_column(queues, QUEUE_BYTES) +
                    (sum_column(queues, QUEUE_MESSAGES) + sum_column(sets, SET_SEMAPHORES)) *
                        BYTES_PER_IPC_ITEM;
    return 0;
}

bool mapping_parse(const char *text, struct mapping *mapping)
{
    uint64_t start = 0, end = 0, offset = 0;
    unsigned high = 0, low = 0;
    char sharing = 0;
    int name = 0;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
    if (sscanf(text, "%" SCNx64 "-%" SCNx64 " %*3c%c %" SCNx64 " %x:%x %" SCNu64 " %n", &start,
               &end, &sharing, &offset, &high, &low, &mapping->inode, &name) != 7)
        return false;
    mapping->reach = offset + end - start;
    mapping->shared = sharing == 's';
    mapping->device = makedev(high, low);
    mapping->name = text + name;
    return true;
}

bool mapping_is_counted_whole(const struct tally *tally, const struct mapping *mapping)
{
    if (text_after(mapping->name, "/memfd:"))
        return objects_find(&tally->memfds, mapping->inode);
    return counts_device(tally, mapping->device) || text_after(mapping->name, "/SYSV");
}

/* Takes one entry of smaps. Returns its share of the pages that are already counted as files. */
static uint64_t examine_mapping(struct tally *tally, const char *entry)
{
    struct mapping mapping;
    if (!mapping_parse(entry, &mapping))
        return 0;
    if (mapping_is_counted_whole(tally, &mapping)) {
        uint64_t share = proc_bytes(entry, "\nPss:");
        return share - MIN(share, proc_bytes(entry, "\nAnonymous:"));
    }
    if (mapping.shared)
        VECTOR_PUSH(tally->arena, &tally->swapped,
                    (struct object){mapping.inode, proc_bytes(entry, "\nSwap:")});
    return 0;
}

static uint64_t examine_mappings(struct tally *tally, char *smaps)
{
    uint64_t counted = 0;
    for (char *last_line; smaps && (last_line = strstr(smaps, "\nVmFlags:"));) {
        *last_line++ = '\0';
        counted += examine_mapping(tally, smaps);
        smaps = strchr(last_line, '\n');
    }
    return counted;
}

/* Adds the process's share of its pages. Returns 0 if it does not let us see them, and else 1. */
static int add_share(struct tally *tally, const struct process *process)
{
    AUTO_ARENA struct arena arena = {0};
    tally->err->code = 0;
    const char *rollup = read_proc(&arena, process->folder, "smaps_rollup", tally->err);
    if (!rollup || tally->err->code == EACCES)
        return rollup ? 0 : -1;

    uint64_t shared = proc_bytes(rollup, "\nPss_Shmem:"), counted = 0;
    if (shared || proc_bytes(rollup, "\nSwap:")) {
        char *smaps = read_proc(&arena, process->folder, "smaps", tally->err);
        if (!smaps)
            return -1;
        counted = examine_mappings(tally, smaps);
    }
    tally->other += proc_bytes(rollup, "\nPss_Anon:") + proc_bytes(rollup, "\nSwapPss:");
    tally->mapped += shared - MIN(shared, counted);
    return 1;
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
           proc_bytes(parents, "\nRssAnon:") == proc_bytes(status, "\nRssAnon:");
}

static int add_process(struct tally *tally, const struct process *process)
{
    AUTO_ARENA struct arena arena = {0};
    const char *status = read_proc(&arena, process->folder, "status", tally->err);
    if (!status)
        return -1;
    bool is_exact = tally->precision == USAGE_EXACT;
    if (is_exact && borrows_memory(&arena, process, status))
        return 0;
    int shared_out = is_exact ? add_share(tally, process) : 0;
    if (shared_out < 0)
        return -1;
    if (!shared_out) {
        tally->other += proc_bytes(status, "\nRssAnon:") + proc_bytes(status, "\nVmSwap:");
        tally->mapped += proc_bytes(status, "\nRssShmem:");
    }
    tally->other += proc_bytes(status, "\nVmPTE:") + proc_bytes(status, "\nHugetlbPages:") +
                    proc_number(status, "\nThreads:") * BYTES_PER_THREAD +
                    proc_number(status, "\nFDSize:") * sizeof(void *);
    return 0;
}

int usage_start_meter(struct memory_meter *meter, const string_list *folders, bool owns_network,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    *meter = (struct memory_meter){.folders = folders, .owns_network = owns_network};
    return read_machine_shared(&arena, &meter->shared_elsewhere, err);
}

int usage_measure_memory(struct memory_meter *meter, enum usage_precision precision,
                         uint64_t *bytes, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct tally tally = {.meter = meter, .precision = precision, .arena = &arena, .err = err};
    if (list_processes(&arena, &tally.processes, err) < 0 || tally_sockets(&tally) < 0 ||
        tally_descriptors(&tally) < 0 || add_system_v(&tally) < 0)
        return -1;
    VECTOR_FOREACH (folder, meter->folders)
        if (add_folder(&tally, *folder) < 0)
            return -1;
    if (tally_unmapped(&tally) < 0)
        return -1;
    VECTOR_FOREACH (process, &tally.processes)
        if (add_process(&tally, process) < 0)
            return -1;
    *bytes = tally.files + tally.other + objects_settle(&tally.swapped) +
             MAX(tally.mapped, meter->estimate);
    return 0;
}
