/* A hash table from strings to pointers, in an arena. Starts as {0}. */
#pragma once

#include "base/text.h"

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* NULL if absent. */
void *map_get(const struct map *map, const char *key);
/* The key is not copied. */
void map_put(struct arena *arena, struct map *map, const char *key, void *value);
/* For a map that serves as a set. Adds a copy of `key`, and returns whether it is new. */
bool map_add(struct arena *arena, struct map *map, const char *key);
/* The value of `key`. If it has none, a copy of the key gets `size` zeroed bytes. */
void *map_ensure(struct arena *arena, struct map *map, const char *key, size_t size);

/* Where keys are absolute paths: the value of `path`, or else of the nearest folder above it. */
void *map_nearest(const struct map *map, const char *path);
