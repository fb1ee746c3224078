/*
 * Compiled filters, kept in a private folder. An entry holds the whole key that it was made from,
 * and one that is damaged, foreign or for another key is a miss. Nothing here fails.
 */
#pragma once

#include "base/text.h"

enum {
    SECCOMP_CACHE_ENTRIES = 64
};

bool seccomp_cache_find(struct arena *arena, int cache, const struct buffer *key,
                        struct buffer *program);
void seccomp_cache_store(struct arena *arena, int cache, const struct buffer *key,
                         const struct buffer *program);
