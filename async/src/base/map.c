/* Open addressing with linear probing, at most half full. */
#include <aw/crypto.h>
#include <aw/map.h>

struct aw_map_slot {
    aw_str key;
    uint64_t hash;
    void *value; /* null in a free slot. */
};

/* Keys may come from strangers, who must not be able to choose ones that collide. */
static uint64_t secret_seed;

[[gnu::constructor]] static void choose_seed()
{
    aw_randomize(&secret_seed, sizeof secret_seed);
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t aw_hash(aw_str bytes, uint64_t seed)
{
    const uint64_t odd = 0x9e3779b97f4a7c15; /* 2^64 divided by the golden ratio. */
    uint64_t hash = mix(seed ^ odd, odd) + bytes.size;
    for (size_t at = 0; at < bytes.size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes.data + at, bytes.size - at < 8 ? bytes.size - at : 8);
        hash = mix(hash ^ word, odd);
    }
    return mix(hash, odd);
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct aw_map_slot *probe(const aw_map *map, aw_str key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct aw_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->value || (slot->hash == hash && aw_str_equal(slot->key, key)))
            return slot;
    }
}

static void grow(aw_map *map)
{
    aw_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = aw_alloc(map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value)
            *probe(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    }
    free(old.slots);
}

void *aw_map_get(const aw_map *map, aw_str key)
{
    return map->count ? probe(map, key, aw_hash(key, secret_seed))->value : nullptr;
}

void aw_map_put(aw_map *map, aw_str key, void *value)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    uint64_t hash = aw_hash(key, secret_seed);
    struct aw_map_slot *slot = probe(map, key, hash);
    map->count += !slot->value;
    *slot = (struct aw_map_slot){key, hash, value};
}

void *aw_map_remove(aw_map *map, aw_str key)
{
    if (!map->count)
        return nullptr;
    struct aw_map_slot *slot = probe(map, key, aw_hash(key, secret_seed));
    void *value = slot->value;
    if (!value)
        return nullptr;

    /* Moves back each later entry that the hole would cut off from its home slot. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - map->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = nullptr;
    map->count--;
    return value;
}

void *aw_map_next(const aw_map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return nullptr;
}

void aw_map_free(aw_map *map)
{
    free(map->slots);
    *map = (aw_map){};
}
