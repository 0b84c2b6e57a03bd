/* A hash table from words to words. A zeroed one is empty, and no reset of the copy touches it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct map {
    struct map_entry *entries;
    uint32_t capacity, count;
};

/* Folds one more word into a key. */
uint64_t map_mix(uint64_t key, uint64_t word);
/* 0 if the key has no value. */
uint64_t map_get(const struct map *map, uint64_t key);
/* The value must not be 0. */
void map_put(struct map *map, uint64_t key, uint64_t value);
