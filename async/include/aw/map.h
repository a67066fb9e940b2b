/* A hash map from bytes to pointers. Ready when zeroed. One thread at a time. */
#pragma once

#include <aw/memory.h>

typedef struct aw_map {
    struct aw_map_slot *slots;
    size_t count, capacity;
} aw_map;

void *aw_map_get(const aw_map *map, aw_str key);

/* Adds or replaces. `key` is borrowed while it is in the map; `value` is not null. */
void aw_map_put(aw_map *map, aw_str key, void *value);

/* Returns the value that was removed, or null. */
void *aw_map_remove(aw_map *map, aw_str key);

/* The next value in no particular order, or null. `*cursor` starts at 0. */
void *aw_map_next(const aw_map *map, size_t *cursor);

void aw_map_free(aw_map *map);

/* A fast hash that depends on its arguments alone. It is not cryptographic. */
uint64_t aw_hash(aw_str bytes, uint64_t seed);
