/* What the processes of this pid namespace use, pid 1 aside, as /proc shows it. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"
#include "base/text.h"

/* Fails unless /proc is the procfs of the namespace whose pid 1 we are. */
MUST_USE int usage_check_proc(struct error *err);

/*
 * 1 if more than `limit` processes were alive at one moment, 0 if not. Zombies are not alive. A
 * caller that is no pid 1 counts its descendants.
 */
MUST_USE int usage_has_more_processes(uint64_t limit, struct error *err);

/*
 * The soft RLIMIT_RSS of what `exec` starts. Linux does not enforce that limit, every descendant
 * inherits it, and /proc shows it to all. A process that takes it on gains only to be killed first.
 */
#define USAGE_EXEC_MARK (RLIM_INFINITY - 1)

/* Kills the processes that have the mark, as far as it may. Returns whether there were any. */
bool usage_kill_marked(void);

enum usage_precision {
    USAGE_AT_MOST, /* quick, and counts a shared page for each process that has it */
    USAGE_EXACT,   /* walks page tables */
};

/* Something with an inode that holds memory, and that several processes may have. */
struct object {
    uint64_t inode, bytes;
};
typedef VECTOR(struct object) object_list;

/* What one measurement leaves for the next. */
struct memory_meter {
    const string_list *folders; /* the tmpfs mounts whose files count */
    bool owns_network;          /* every socket of the network namespace counts */
    uint32_t largest_buffer;    /* the largest send buffer seen on a Unix socket */
    /* For usage/unmapped.c. */
    int64_t shared_elsewhere; /* the machine's shared memory, less our files */
    uint64_t estimate;        /* how much of that is ours */
    object_list bounds;       /* the most that each mapped object can hold */
    struct arena arena;       /* of `bounds` */
};

/* Before the program starts. */
MUST_USE int usage_start_meter(struct memory_meter *meter, const string_list *folders,
                               bool owns_network, struct error *err);

/*
 * The bytes that the kernel cannot drop, in memory or in swap: private and shared memory, memfds,
 * files in the meter's folders, System V objects, page tables, threads, and the buffers of sockets
 * and pipes.
 */
MUST_USE int usage_measure_memory(struct memory_meter *meter, enum usage_precision precision,
                                  uint64_t *bytes, struct error *err);

/* How many processes the kernel has killed for lack of memory, on the whole machine; else 0. */
uint64_t usage_oom_kills(void);
