/*
 * Programs read the clock and get random bytes from the vDSO, without a call that a tracer could
 * see. So each new program's copy is patched: its symbols for the clock lead to functions that add
 * the offset, and the one for getrandom is removed, so that the call is made.
 */
#pragma once

/* A bit for each of CLOCK_REALTIME, CLOCK_REALTIME_COARSE, CLOCK_REALTIME_ALARM and CLOCK_TAI. */
#define WALL_CLOCKS (1 << 0 | 1 << 5 | 1 << 8 | 1 << 11)
#define LAST_WALL_CLOCK 11

#ifndef __ASSEMBLER__
#include "linux/task.h"
#include "oci/confinement.h"

/* All 64-bit programs have the same vDSO as we do, so one patch serves them all. */
struct vdso_patch {
    const uint64_t *original;
    uint64_t *patched;
    size_t size; /* 0 if the kernel has no vDSO */
};

MUST_USE int vdso_plan(struct arena *arena, const struct determinism *settings,
                       int64_t clock_offset, struct vdso_patch *patch, struct error *err);

/* `address` is the task's vDSO. Fails with errno set. */
MUST_USE bool vdso_apply(const struct vdso_patch *patch, const struct task *task, uint64_t address);
#endif
