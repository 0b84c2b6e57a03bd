#include "arch/code.h"

enum { MAX_FUNCTION_BYTES = 1 << 20, MAX_PARTS = 16, MAX_CASES = 4096 };

/* NULL unless the file has all `size` of them. */
static const unsigned char *bytes_at(const struct code_file *file, uint64_t offset, uint64_t size)
{
    size_t available;
    const unsigned char *bytes = file->bytes_at(file->object, offset, &available);
    return bytes && available >= size ? bytes : NULL;
}

static void pass_veneer(const struct code_file *file, struct instruction *instruction)
{
    if (instruction->opcode < OP_CALL || instruction->source.kind != OPERAND_CONSTANT)
        return;
    uint64_t destination = (uint64_t)instruction->source.value;
    const unsigned char *code = bytes_at(file, destination, LINKAGE_STUB_BYTES);
    uint64_t beyond = code ? veneer_destination(code, destination) : 0;
    if (beyond)
        instruction->source.value = (int64_t)beyond;
}

static bool decode_part(struct routine *routine, struct decoder *decoder, uint64_t offset)
{
    const struct code_file *file = routine->file;
    uint64_t start, size;
    if (!file->function_around(file->object, offset, &start, &size) || size > MAX_FUNCTION_BYTES)
        return false;
    const unsigned char *bytes = bytes_at(file, start, size);
    if (!bytes)
        return false;
    for (uint64_t done = 0; done < size; done += array_last(&routine->instructions)->length) {
        struct instruction steps[MAX_STEPS];
        size_t count = decoder_read(decoder, bytes + done, size - done, start + done, steps);
        if (!count)
            return false;
        steps[0].is_joined = done == 0;
        pass_veneer(file, &steps[0]);
        *map_slot(&routine->by_offset, start + done) = routine->instructions.count;
        for (size_t i = 0; i < count; i++)
            array_push(&routine->instructions, steps[i]);
    }
    return true;
}

static bool mark_cases(struct routine *routine, const struct jump_table *table)
{
    bool has_grown = false;
    for (uint64_t i = 0; i < table->count && i < MAX_CASES; i++) {
        const unsigned char *entry =
            bytes_at(routine->file, table->start + i * table->stride, table->size);
        if (!entry)
            break;
        uint64_t distance = 0, sign = (uint64_t)table->is_signed << (table->size * 8 - 1);
        memcpy(&distance, entry, table->size);
        distance = (distance ^ sign) - sign;
        struct instruction *landing = routine_at(routine, table->base + distance * table->scale);
        if (!landing)
            break;
        has_grown |= !landing->is_case;
        landing->is_joined = landing->is_case = true;
    }
    return has_grown;
}

/* For each switch, by the index of its instruction: whether its table has been found. */
static bool mark_tables(struct routine *routine, const struct instruction *instructions,
                        struct map *switches)
{
    bool has_grown = false;
    for (size_t i = 0; i < routine->instructions.count; i++) {
        struct jump_table table;
        enum table_search found =
            jump_table_at(instructions, routine->instructions.count, i, &table);
        if (found != TABLE_NONE)
            *map_slot(switches, i) |= found == TABLE_POSSIBLE;
        if (found == TABLE_POSSIBLE)
            has_grown |= mark_cases(routine, &table);
    }
    return has_grown;
}

/* A table's address may be set up far from its switch, even in a case of another. */
static void fold_and_mark_tables(struct routine *routine, struct map *switches)
{
    for (bool is_complete = false;;) {
        AUTO_FREE struct instruction *folded = routine_fold_constants(routine, is_complete);
        if (mark_tables(routine, folded, switches))
            continue;
        if (is_complete) {
            memcpy(routine->instructions.items, folded,
                   routine->instructions.count * sizeof *folded);
            return;
        }
        is_complete = true;
    }
}

/* Marking too much only loses facts. False if a switch has no table. */
static bool follow_switches(struct routine *routine)
{
    struct map switches = {0};
    if (CONSTANTS_COME_IN_PARTS)
        fold_and_mark_tables(routine, &switches);
    else
        mark_tables(routine, routine->instructions.items, &switches);
    bool has_all = true;
    for (size_t i = 0; i < switches.capacity; i++)
        has_all &= !switches.slots[i].used || switches.slots[i].value;
    map_free(&switches);
    return has_all;
}

static bool jumps_directly(const struct instruction *instruction)
{
    return (instruction->opcode == OP_JUMP || instruction->opcode == OP_BRANCH) &&
           instruction->source.kind == OPERAND_CONSTANT;
}

uint64_t routine_slot_called(const struct routine *routine, const struct instruction *instruction)
{
    if ((instruction->opcode != OP_CALL && instruction->opcode != OP_JUMP) ||
        instruction->source.kind != OPERAND_CONSTANT)
        return 0;
    uint64_t destination = (uint64_t)instruction->source.value;
    const unsigned char *stub = bytes_at(routine->file, destination, LINKAGE_STUB_BYTES);
    return stub ? linkage_stub_slot(stub, destination) : 0;
}

bool routine_decode(struct routine *routine, struct decoder *decoder, const struct code_file *file,
                    uint64_t offset)
{
    *routine = (struct routine){.file = file};
    if (!decoder || !decode_part(routine, decoder, offset))
        return false;
    size_t own = routine->instructions.count;
    for (size_t i = 0, parts = 1; i < own; i++) {
        const struct instruction jump = routine->instructions.items[i];
        uint64_t destination = (uint64_t)jump.source.value;
        if (!jumps_directly(&jump) || routine_at(routine, destination) ||
            file->is_linkage_stub(file->object, destination))
            continue;
        if (++parts > MAX_PARTS || !decode_part(routine, decoder, destination))
            return false;
    }
    array_each (instruction, &routine->instructions) {
        struct instruction *landing = routine_at(routine, (uint64_t)instruction->source.value);
        if (landing && jumps_directly(instruction))
            landing->is_joined = true;
        /* What follows such a call is another path's code, and is not reached from it. */
        if (words_contain(&file->fatal_slots, routine_slot_called(routine, instruction)))
            instruction->opcode = OP_STOP;
    }
    return follow_switches(routine);
}

void routine_free(struct routine *routine)
{
    array_free(&routine->instructions);
    map_free(&routine->by_offset);
}

struct instruction *routine_at(const struct routine *routine, uint64_t offset)
{
    const uint64_t *index = map_find(&routine->by_offset, offset);
    return index ? &routine->instructions.items[*index] : NULL;
}

struct instruction *routine_next(const struct routine *routine, const struct instruction *at)
{
    return at->length ? routine_at(routine, at->offset + at->length)
                      : &routine->instructions.items[at - routine->instructions.items + 1];
}
