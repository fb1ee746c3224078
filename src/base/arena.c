#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Under AddressSanitizer each object is a block of its own, so that overruns are seen. */
#ifdef __SANITIZE_ADDRESS__
enum {
    BLOCK_SIZE = 0
};
#else
enum {
    BLOCK_SIZE = 64 * 1024
};
#endif

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char data[];
};

void out_of_memory(void)
{
    fputs("sandlock-oci: out of memory\n", stderr);
    _exit(125); /* Process 1 of a namespace ignores SIGABRT, and if traced would then spin. */
}

static void add_block(struct arena *arena, size_t room)
{
    struct arena_block *block = malloc(sizeof(*block) + room);
    if (!block)
        out_of_memory();
    block->next = arena->blocks;
    arena->blocks = block;
    arena->next = block->data;
    arena->left = room;
}

void arena_reserve(struct arena *arena, size_t size)
{
    add_block(arena, size);
    size_t into_page = (uintptr_t)arena->next % (size_t)getpagesize();
    madvise(arena->next - into_page, size, MADV_POPULATE_WRITE);
}

/* An arena that has filled a block is likely to fill the next. */
static void grow(struct arena *arena, size_t room)
{
    (arena->blocks && BLOCK_SIZE > 0 ? arena_reserve : add_block)(arena, room);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        out_of_memory();
    size_t padded = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    if (!arena->next || padded > arena->left)
        grow(arena, padded > BLOCK_SIZE ? padded : BLOCK_SIZE);

    void *object = arena->next;
    arena->next += padded;
    arena->left -= padded;
    return memset(object, 0, bytes);
}

void *arena_grow(struct arena *arena, void *items, size_t needed, size_t *capacity, size_t size)
{
    if (items && needed <= *capacity)
        return items;

    size_t longer = needed > 2 * *capacity ? needed + 4 : 2 * *capacity;
    void *copy = arena_alloc(arena, longer, size);
    if (items)
        memcpy(copy, items, *capacity * size);
    *capacity = longer;
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
