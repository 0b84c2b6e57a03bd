#include "base/intern.h"

#include "base/hash.h"

/* Blocks start small because a front end makes thousands of short-lived tables. */
enum { FIRST_BLOCK = 1024, BLOCK_DOUBLINGS = 8, ALIGNMENT = 8 };

static uint32_t *probe(const struct intern *table, const void *bytes, size_t length, uint32_t hash)
{
    const size_t mask = table->slot_count - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        const uint32_t id = table->slots[at];
        if (id == 0)
            return &table->slots[at];
        const struct intern_entry *entry = &table->entries.items[id - 1];
        if (entry->hash == hash && entry->length == length &&
            memcmp(entry->bytes, bytes, length) == 0)
            return &table->slots[at];
    }
}

static void grow_slots(struct intern *table)
{
    free(table->slots);
    table->slot_count = table->slot_count ? table->slot_count * 2 : 64;
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    const size_t mask = table->slot_count - 1;
    for (size_t i = 0; i < table->entries.count; i++) {
        size_t at = table->entries.items[i].hash & mask;
        while (table->slots[at])
            at = (at + 1) & mask;
        table->slots[at] = (uint32_t)i + 1;
    }
}

static const char *store(struct intern *table, const void *bytes, size_t length)
{
    const size_t needed = (length + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
    if (needed > table->free_length) {
        const size_t blocks = table->blocks.count;
        const size_t usual = (size_t)FIRST_BLOCK
                             << (blocks < BLOCK_DOUBLINGS ? blocks : BLOCK_DOUBLINGS);
        table->free_length = needed > usual ? needed : usual;
        table->free_at = *array_push(&table->blocks, xmalloc(table->free_length));
    }
    char *copy = memcpy(table->free_at, bytes, length);
    copy[length] = '\0';
    table->free_at += needed;
    table->free_length -= needed;
    return copy;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t length)
{
    if (length == 0)
        return 0;
    if (table->entries.count * 2 >= table->slot_count)
        grow_slots(table);
    const uint32_t hash = (uint32_t)hash_bytes(0, bytes, length);
    uint32_t *slot = probe(table, bytes, length, hash);
    if (*slot == 0) {
        array_push(&table->entries,
                   (struct intern_entry){store(table, bytes, length), (uint32_t)length, hash});
        *slot = (uint32_t)table->entries.count;
    }
    return *slot;
}

uint32_t intern_find(const struct intern *table, const void *bytes, size_t length)
{
    if (length == 0 || table->slot_count == 0)
        return 0;
    return *probe(table, bytes, length, (uint32_t)hash_bytes(0, bytes, length));
}

struct intern intern_copy(const struct intern *table)
{
    struct intern copy = {.slots = xmemdup(table->slots, table->slot_count * sizeof *table->slots),
                          .slot_count = table->slot_count};
    array_reserve(&copy.entries, table->entries.count);
    array_each (entry, &table->entries)
        array_push(&copy.entries, *entry)->bytes = store(&copy, entry->bytes, entry->length);
    return copy;
}

void intern_free(struct intern *table)
{
    array_each (block, &table->blocks)
        free(*block);
    array_free(&table->blocks);
    array_free(&table->entries);
    free(table->slots);
    *table = (struct intern){0};
}
