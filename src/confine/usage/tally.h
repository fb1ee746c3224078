/* One measurement of memory, as the files of this folder share it. */
#pragma once

#include "base/map.h"
#include "confine/usage/usage.h"

struct process {
    const char *folder; /* in /proc; that of a living thread */
    pid_t parent;
    unsigned flags;
};
typedef VECTOR(struct process) process_list;

/* 0 if the error only means that the process has ended or is not dumpable; otherwise -1. */
static inline int skip_absent(const struct error *err)
{
    return err->code == ENOENT || err->code == ESRCH || err->code == EACCES ? 0 : -1;
}

/* Returns "" if the file is not to be had, and NULL on failure. */
char *read_proc(struct arena *arena, const char *folder, const char *name, struct error *err);

/* The bytes in a line such as "\nPss:   12 kB", or 0 without one. */
uint64_t proc_bytes(const char *text, const char *label);

/* Lists the folders of the tasks in `parent` as paths, without pid 1. */
MUST_USE int list_tasks(struct arena *arena, const char *parent, string_list *folders,
                        struct error *err);

/* Those of this pid namespace that are alive. */
MUST_USE int list_processes(struct arena *arena, process_list *processes, struct error *err);

/* Sorts the objects, and leaves the largest of each inode. Returns their sum. */
uint64_t objects_settle(object_list *list);
/* In a settled list; NULL if absent. */
struct object *objects_find(const object_list *list, uint64_t inode);

struct tally {
    struct memory_meter *meter;
    enum usage_precision precision;
    struct arena *arena;
    struct error *err;
    process_list processes;

    uint64_t files;         /* shared memory whose size the kernel tells: it is counted whole */
    uint64_t mapped;        /* the rest of the shared memory, as far as it is in page tables */
    uint64_t other;         /* all else */
    bool hides_descriptors; /* some are in SCM_RIGHTS, or in a process that we cannot read */

    VECTOR(dev_t) devices; /* of the tmpfs mounts among `files` */
    object_list memfds;    /* among `files` too */
    object_list swapped;   /* what the rest of the shared memory has in swap */
    object_list sockets;   /* those of our network namespace, with their buffers */
    object_list carriers;  /* those of them whose queue may hold descriptors */
};

/* Call these in this order. */
MUST_USE int tally_sockets(struct tally *tally);
MUST_USE int tally_descriptors(struct tally *tally);
MUST_USE int tally_unmapped(struct tally *tally);

/* From an answer to SO_MEMINFO. */
uint64_t socket_bytes(const uint32_t *meminfo);

/* The shared memory of the whole machine. */
MUST_USE int read_machine_shared(struct arena *arena, int64_t *bytes, struct error *err);

/* The first line of an entry of maps or smaps. */
struct mapping {
    uint64_t reach; /* the offset in its file at which it ends */
    bool shared;
    dev_t device;
    uint64_t inode;
    const char *name; /* runs on to the end of the text */
};
bool mapping_parse(const char *text, struct mapping *mapping);
bool mapping_is_counted_whole(const struct tally *tally, const struct mapping *mapping);
