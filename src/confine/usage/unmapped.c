/*
 * Shared memory that has no size to ask for: an anonymous mapping, or a memfd that we cannot see
 * open. Its pages leave every figure of the process with MADV_DONTNEED or munmap, and stay only in
 * the machine's total. So the growth of that total is taken for the container's, up to what its
 * objects can hold.
 */
#include <sys/param.h>

#include "confine/usage/tally.h"

int read_machine_shared(struct arena *arena, int64_t *bytes, struct error *err)
{
    const char *totals = read_proc(arena, "/proc", "meminfo", err);
    if (!totals)
        return -1;
    if (!strstr(totals, "\nShmem:"))
        return error_set(err, "the memory limit is watched through /proc/meminfo; let it be read");
    *bytes = (int64_t)proc_bytes(totals, "\nShmem:");
    return 0;
}

static bool is_without_size(const struct tally *tally, const struct mapping *mapping)
{
    return text_after(mapping->name, "/dev/zero (deleted)") ||
           text_after(mapping->name, "[anon_shmem:") ||
           (text_after(mapping->name, "/memfd:") && !mapping_is_counted_whole(tally, mapping));
}

/*
 * An object is as large as it was ever seen mapped. One that is new may have been filled and cut
 * down to a page since the last measurement, and so may hold all of the `growth`.
 */
static int find_objects(struct tally *tally, const struct process *process, uint64_t growth,
                        object_list *found)
{
    AUTO_ARENA struct arena arena = {0};
    char *maps = read_proc(&arena, process->folder, "maps", tally->err);
    if (!maps)
        return -1;
    for (const char *line; (line = strsep(&maps, "\n"));) {
        struct mapping mapping;
        if (!mapping_parse(line, &mapping) || !is_without_size(tally, &mapping))
            continue;
        const struct object *known = objects_find(&tally->meter->bounds, mapping.inode);
        VECTOR_PUSH(
            tally->arena, found,
            (struct object){mapping.inode, MAX(mapping.reach, known ? known->bytes : growth)});
    }
    return 0;
}

int tally_unmapped(struct tally *tally)
{
    struct memory_meter *meter = tally->meter;
    int64_t total = 0;
    if (read_machine_shared(tally->arena, &total, tally->err) < 0)
        return -1;
    int64_t growth = total - (int64_t)tally->files - meter->shared_elsewhere;
    meter->shared_elsewhere += growth;
    meter->estimate = (uint64_t)MAX((int64_t)meter->estimate + growth, 0);
    if (!meter->estimate || tally->hides_descriptors)
        return 0;

    object_list found = {0};
    VECTOR_FOREACH (process, &tally->processes)
        if (find_objects(tally, process, (uint64_t)MAX(growth, 0), &found) < 0)
            return -1;
    uint64_t most = objects_settle(&found);
    meter->estimate = MIN(meter->estimate, most);
    meter->bounds.count = 0;
    VECTOR_EXTEND(&meter->arena, &meter->bounds, &found);
    return 0;
}
