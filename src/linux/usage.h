/* What the processes of this pid namespace use, pid 1 aside, as /proc shows it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Fails unless /proc is the procfs of the namespace whose pid 1 we are. */
MUST_USE int usage_check_proc(struct error *err);

/*
 * 1 if more than `limit` processes were alive at one moment, 0 if not. Zombies are not alive. A
 * caller that is no pid 1 counts its descendants.
 */
MUST_USE int usage_has_more_processes(uint64_t limit, struct error *err);

enum usage_precision {
    USAGE_AT_MOST, /* quick, and counts a shared page for each process that has it */
    USAGE_EXACT,   /* walks page tables */
};

/*
 * The bytes that the kernel cannot drop, in memory or in swap: private and shared memory, page
 * tables, memfds, System V segments, and the files on the tmpfs mounts in `folders`.
 */
MUST_USE int usage_measure_memory(const string_list *folders, enum usage_precision precision,
                                  uint64_t *bytes, struct error *err);

/* How many processes the kernel has killed for lack of memory, on the whole machine; else 0. */
uint64_t usage_oom_kills(void);
