#include "programs/mpi_reader/map.h"

#include "programs/mpi_reader/sandbox.h"

enum { FIRST_CAPACITY = 256 };

struct map_entry {
    uint64_t key, value;
};

uint64_t map_mix(uint64_t key, uint64_t word)
{
    uint64_t mixed = (key ^ key >> 31) * 0xbf58476d1ce4e5b9U + word + 1;
    mixed = (mixed ^ mixed >> 29) * 0x9e3779b97f4a7c15U;
    return mixed ^ mixed >> 32;
}

static struct map_entry *entry_for(const struct map *map, uint64_t key)
{
    uint64_t at = map_mix(0, key);
    while (map->entries[at % map->capacity].value && map->entries[at % map->capacity].key != key)
        at++;
    return &map->entries[at % map->capacity];
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? entry_for(map, key)->value : 0;
}

static void grow(struct map *map)
{
    const struct map old = *map;
    map->capacity = old.capacity ? 4 * old.capacity : FIRST_CAPACITY;
    map->entries = memory_reserve(map->capacity * sizeof *map->entries);
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *entry_for(map, old.entries[i].key) = old.entries[i];
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 2)
        grow(map);
    struct map_entry *entry = entry_for(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}
