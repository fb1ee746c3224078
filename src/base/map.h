/* A hash table from strings to pointers, in an arena. Starts as {0}. Keys are not copied. */
#pragma once

#include "base/text.h"

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* NULL if absent. */
void *map_get(const struct map *map, const char *key);
void map_put(struct arena *arena, struct map *map, const char *key, void *value);

/* Where keys are absolute paths: the value of `path`, or else of the nearest folder above it. */
void *map_nearest(const struct map *map, const char *path);
