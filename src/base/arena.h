/*
 * Memory that is freed all at once. A command is short and its inputs are bounded, so whatever a
 * function returns lives in the arena that it was given. Allocation never fails: it exits.
 */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"

/* Starts as {0}. */
struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

/* Says so and exits. */
_Noreturn void out_of_memory(void);

void arena_free(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Zeroed room for `count` objects. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

/* Has the kernel map room for `size` more bytes in one step, not by a fault for each page. */
void arena_reserve(struct arena *arena, size_t size);

/* A growing array in an arena. Starts as {0}. Pushing may move the items. */
#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define VECTOR_PUSH(arena, vector, ...)                                                          \
    do {                                                                                         \
        (vector)->items = arena_grow(arena, (vector)->items, (vector)->count + 2,                \
                                     &(vector)->capacity, sizeof(__typeof__(*(vector)->items))); \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                        \
        (vector)->count++;                                                                       \
    } while (0)

#define VECTOR_FOREACH(item, vector)                             \
    for (__typeof__((vector)->items[0]) *item = (vector)->items; \
         item && item < (vector)->items + (vector)->count; item++)

#define VECTOR_EXTEND(arena, vector, more) \
    VECTOR_FOREACH (pushed, more)          \
    VECTOR_PUSH(arena, vector, *pushed)

/* Returns `items`, or a longer copy of them, with room for `needed`. New room is zeroed. */
__attribute__((returns_nonnull)) void *arena_grow(struct arena *arena, void *items, size_t needed,
                                                  size_t *capacity, size_t size);
