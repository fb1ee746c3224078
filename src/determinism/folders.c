#include "determinism/folders.h"

#include <dirent.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statfs.h>

#include "base/file.h"

enum {
    CHUNK_SIZE = 64 * 1024,
    MEBIBYTE = 1024 * 1024,
    LISTING_OVERHEAD = 16 * 1024, /* even an empty folder takes pages of an arena */
    SIZE_LIMIT = 256 * MEBIBYTE,
};

/*
 * A folder as it was when a descriptor began to list it, so that removing entries meanwhile skips
 * none. It is kept until the process lists another by that number, or ends.
 */
struct listing {
    pid_t process; /* 0 if it is free */
    int fd;
    struct stat folder;
    struct arena arena;
    VECTOR(const struct dirent64 *) entries;
    size_t size;
};

watched_calls folders_watched_calls(struct arena *arena)
{
    watched_calls calls = {0};
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "getdents64"});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "getdents"});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "fstatfs"});
    return calls;
}

static void clear(struct folders *folders, struct listing *listing)
{
    folders->size -= listing->size;
    arena_free(&listing->arena);
    *listing = (struct listing){0};
}

void folders_forget(struct folders *folders, pid_t process)
{
    VECTOR_FOREACH (listing, &folders->listings)
        if ((*listing)->process == process)
            clear(folders, *listing);
}

static struct listing *find_listing(struct folders *folders, pid_t process, int fd)
{
    struct listing *spare = NULL;
    VECTOR_FOREACH (listing, &folders->listings) {
        if ((*listing)->process == process && (*listing)->fd == fd)
            return *listing;
        spare = (*listing)->process ? spare : *listing;
    }
    if (!spare)
        VECTOR_PUSH(folders->arena, &folders->listings,
                    spare = ARENA_NEW(folders->arena, struct listing));
    return spare;
}

static int compare_names(const void *one, const void *other)
{
    const struct dirent64 *const *a = one, *const *b = other;
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Returns -1 with errno set. Stops early past the limit. */
static int read_entries(struct folders *folders, struct listing *listing, int folder)
{
    char chunk[CHUNK_SIZE];
    listing->size += LISTING_OVERHEAD;
    folders->size += LISTING_OVERHEAD;
    ssize_t got = lseek(folder, 0, SEEK_SET);
    while (got >= 0 && folders->size <= SIZE_LIMIT &&
           (got = getdents64(folder, chunk, sizeof(chunk))) > 0) {
        char *kept = memcpy(arena_alloc(&listing->arena, (size_t)got, 1), chunk, (size_t)got);
        for (const struct dirent64 *entry = (void *)kept; (const char *)entry < kept + got;
             entry = (const void *)((const char *)entry + entry->d_reclen))
            VECTOR_PUSH(&listing->arena, &listing->entries, entry);
        listing->size += (size_t)got;
        folders->size += (size_t)got;
    }
    if (got >= 0 && listing->entries.count)
        qsort(listing->entries.items, listing->entries.count, sizeof(void *), compare_names);
    return got < 0 ? -1 : 0;
}

/* The older getdents has the name one byte earlier, and the type in the last byte. */
static void make_older(struct dirent64 *entry)
{
    unsigned char type = entry->d_type;
    memmove(&entry->d_type, entry->d_name, strlen(entry->d_name) + 1);
    ((unsigned char *)entry)[entry->d_reclen - 1] = type;
}

/* Gives the task entries from `*next` on. Returns the call's result. */
static int64_t give_entries(const struct listing *listing, const struct task *task, off_t *next)
{
    _Alignas(struct dirent64) char chunk[CHUNK_SIZE];
    size_t room = MIN((uint32_t)task->call.args[2], sizeof(chunk)), length = 0,
           index = (size_t)*next;
    for (; index < listing->entries.count; index++) {
        const struct dirent64 *entry = listing->entries.items[index];
        if (length + entry->d_reclen > room)
            break;
        struct dirent64 *copy = memcpy(chunk + length, entry, entry->d_reclen);
        copy->d_off = (off_t)index + 1;
        if (text_equal(task->call.name, "getdents"))
            make_older(copy);
        length += entry->d_reclen;
    }
    if (!length)
        return index < listing->entries.count ? -EINVAL : 0;
    if (!task_write(task, task->call.args[1], chunk, length))
        return -EFAULT;
    *next = (off_t)index;
    return (int64_t)length;
}

/*
 * The kernel checks who lists /proc/ID/map_files, so a listing of ours would show a job of root's
 * where the init's memory lies. It and /proc/ID/fd are told by their mode, as a mount can rename
 * them. Their order repeats as it is.
 */
static bool is_private_to_a_process(int folder, const struct stat *status)
{
    struct statfs system;
    return status->st_mode == (S_IFDIR | S_IRUSR | S_IXUSR) && fstatfs(folder, &system) == 0 &&
           system.f_type == PROC_SUPER_MAGIC;
}

static int answer_listing(struct folders *folders, const struct task *task, struct error *err)
{
    int fd = (int)task->call.args[0];
    AUTO_CLOSE int folder = task_copy_descriptor(task, task->process->id, fd);
    struct stat status;
    if (folder < 0)
        return process_blame_unless_invalid(task, err);
    if (fstat(folder, &status) < 0) { /* as for /proc/PID/fd of a process that has ended */
        task_skip_call(task, -errno);
        return 0;
    }
    if (is_private_to_a_process(folder, &status))
        return 0;
    off_t next = S_ISDIR(status.st_mode) ? lseek(folder, 0, SEEK_CUR) : -1;
    if (next < 0) /* no folder that is open for reading, so the call fails by itself */
        return 0;

    int64_t result = 0;
    struct listing *listing = find_listing(folders, task->process->id, fd);
    if (next == 0 || !file_is_same(&listing->folder, &status)) {
        clear(folders, listing);
        *listing = (struct listing){.process = task->process->id, .fd = fd, .folder = status};
        result = read_entries(folders, listing, folder) < 0 ? -errno : 0;
    }
    if (folders->size > SIZE_LIMIT)
        return error_set(err, "the folders that are being listed take more than %d MiB",
                         SIZE_LIMIT / MEBIBYTE);
    if (result < 0)
        clear(folders, listing);
    else
        result = give_entries(listing, task, &next);
    if (lseek(folder, next, SEEK_SET) < 0)
        return error_errno(err, "seek in a folder of process %d", task->id);
    task_skip_call(task, result);
    return 0;
}

/*
 * GNU's tree walkers sort a folder of over 10,000 entries again, by inode, unless fstatfs names one
 * of a few file systems. They use the answer only to choose shortcuts, and on NFS they take none.
 */
int folders_before_call(struct folders *folders, struct task *task, struct error *err)
{
    if (!text_equal(task->call.name, "fstatfs"))
        return answer_listing(folders, task, err);
    task->wants_result =
        text_matches_any(task->process->program, "find du grep rm chmod chown chgrp");
    return 0;
}

int folders_after_call(const struct task *task, struct error *err)
{
    const long type = NFS_SUPER_MAGIC;
    uint64_t address = task->call.args[1] + offsetof(struct statfs, f_type);
    return task->call.result < 0 || task_write(task, address, &type, sizeof(type))
               ? 0
               : process_blame_unless_invalid(task, err);
}
