/*
 * libseccomp's time grows with the square of the calls that a filter names, and an engine's names a
 * thousand. Nearly all are simply allowed, and make a few ranges of numbers, which are tested
 * first.
 */
#pragma once

#include <linux/filter.h>

#include "oci/seccomp_rules.h"

typedef VECTOR(struct sock_filter) instructions;

static inline void emit(struct arena *arena, instructions *code, uint16_t operation,
                        uint32_t operand, uint8_t if_true, uint8_t if_false)
{
    VECTOR_PUSH(arena, code, (struct sock_filter){operation, if_true, if_false, operand});
}

/* Code that allows those calls, and falls through with all others, whose rules are put in `rest`.
 */
instructions seccomp_allow_ranges(struct arena *arena, const struct seccomp_rules *rules,
                                  seccomp_rule_list *rest);
