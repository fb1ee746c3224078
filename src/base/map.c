#include "base/map.h"

struct map_slot {
    const char *key;
    void *value;
};

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *find(const struct map *map, const char *key, size_t length)
{
    for (size_t at = text_hash(key, length);; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key || (strncmp(slot->key, key, length) == 0 && !slot->key[length]))
            return slot;
    }
}

void *map_get(const struct map *map, const char *key)
{
    return map->count ? find(map, key, strlen(key))->value : NULL;
}

static void grow(struct arena *arena, struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 32};
    larger.slots = arena_alloc(arena, larger.capacity, sizeof(struct map_slot));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *find(&larger, map->slots[i].key, strlen(map->slots[i].key)) = map->slots[i];
    *map = larger;
}

void map_put(struct arena *arena, struct map *map, const char *key, void *value)
{
    if (2 * map->count >= map->capacity)
        grow(arena, map);
    struct map_slot *slot = find(map, key, strlen(key));
    map->count += !slot->key;
    *slot = (struct map_slot){key, value};
}

void *map_ensure(struct arena *arena, struct map *map, const char *key, size_t size)
{
    void *value = map_get(map, key);
    if (!value)
        map_put(arena, map, text_duplicate(arena, key), value = arena_alloc(arena, 1, size));
    return value;
}

bool map_add(struct arena *arena, struct map *map, const char *key)
{
    size_t before = map->count;
    map_ensure(arena, map, key, 1);
    return map->count > before;
}

void *map_nearest(const struct map *map, const char *path)
{
    if (!map->count)
        return NULL;
    for (size_t length = strlen(path); length > 1;) {
        void *value = find(map, path, length)->value;
        if (value)
            return value;
        do
            length--;
        while (length > 0 && path[length] != '/');
    }
    return map_get(map, "/");
}
