/* Gives each distinct run of bytes a small number. A zeroed table is empty.
 * Ids count from 1; 0 is the empty run. Stored bytes never move, are aligned for any
 * 8-byte type and are followed by a NUL. Zero the padding of a struct that you intern. */
#pragma once

#include "base/array.h"

#include <stdbool.h>

struct intern_entry {
    const char *bytes;
    uint32_t length, hash;
};

struct intern {
    ARRAY(struct intern_entry) entries;
    uint32_t *slots;
    size_t slot_count;
    ARRAY(char *) blocks;
    char *free_at;
    size_t free_length;
};

uint32_t intern_add(struct intern *table, const void *bytes, size_t length);

/* 0 if the bytes are not in the table. */
uint32_t intern_find(const struct intern *table, const void *bytes, size_t length);

static inline const void *intern_bytes(const struct intern *table, uint32_t id)
{
    return id ? table->entries.items[id - 1].bytes : "";
}

static inline size_t intern_length(const struct intern *table, uint32_t id)
{
    return id ? table->entries.items[id - 1].length : 0;
}

/* One more than the highest id. */
static inline uint32_t intern_limit(const struct intern *table)
{
    return (uint32_t)table->entries.count + 1;
}

/* The same bytes under the same ids. */
struct intern intern_copy(const struct intern *table);

void intern_free(struct intern *table);
