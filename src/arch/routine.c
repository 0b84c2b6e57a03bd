#include "arch/code.h"

enum { MAX_FUNCTION_BYTES = 1 << 20, MAX_PARTS = 16, MAX_CASES = 4096 };

/* NULL unless the file has all `size` of them. */
static const unsigned char *bytes_at(const struct code_file *file, uint64_t offset, uint64_t size)
{
    size_t available;
    const unsigned char *bytes = file->bytes_at(file->object, offset, &available);
    return bytes && available >= size ? bytes : NULL;
}

static bool jumps_directly(const struct instruction *instruction)
{
    return (instruction->opcode == OP_JUMP || instruction->opcode == OP_BRANCH) &&
           instruction->source.kind == OPERAND_CONSTANT;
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

/* To avoid a processor's erratum, a linker may move an instruction out of its function, between two
 * jumps. This puts it back in place of the first. */
static void take_back_moved(const struct code_file *file, struct decoder *decoder,
                            struct instruction *instruction)
{
    const struct instruction jump = *instruction;
    const uint64_t place = (uint64_t)jump.source.value;
    const unsigned char *code = bytes_at(file, place, (size_t)2 * jump.length);
    struct instruction moved[MAX_STEPS], back[MAX_STEPS];
    uint64_t start, size;
    if (!code || file->function_around(file->object, place, &start, &size) ||
        decoder_read(decoder, code, jump.length, place, moved) != 1 || moved->opcode >= OP_CALL ||
        moved->length != jump.length ||
        !decoder_read(decoder, code + jump.length, jump.length, place + jump.length, back) ||
        back->opcode != OP_JUMP || (uint64_t)back->source.value != jump.offset + jump.length)
        return;
    *instruction = *moved;
    instruction->offset = jump.offset;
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
        pass_veneer(file, steps);
        if (steps->opcode == OP_JUMP && jumps_directly(steps) &&
            (uint64_t)steps->source.value - start >= size)
            take_back_moved(file, decoder, steps);
        steps->is_joined = done == 0;
        *map_slot(&routine->by_offset, start + done) = routine->instructions.count;
        for (size_t i = 0; i < count; i++)
            array_push(&routine->instructions, steps[i]);
    }
    return true;
}

static struct instruction *case_of(const struct routine *routine, const struct jump_table *table,
                                   uint64_t number)
{
    const unsigned char *entry =
        bytes_at(routine->file, table->start + number * table->stride, table->size);
    if (!entry || number >= table->count || number >= MAX_CASES)
        return NULL;
    uint64_t distance = 0, sign = (uint64_t)table->is_signed << (table->size * 8 - 1);
    memcpy(&distance, entry, table->size);
    return routine_at(routine, table->base + ((distance ^ sign) - sign) * table->scale);
}

struct switches {
    struct map has_table; /* by the index of each one's instruction */
    size_t case_count;
};

static void mark_cases(struct routine *routine, const struct jump_table *table,
                       struct switches *switches)
{
    struct instruction *landing;
    for (uint64_t i = 0; (landing = case_of(routine, table, i)); i++) {
        switches->case_count += !landing->is_case;
        landing->is_joined = landing->is_case = true;
    }
}

/* Takes each address in the code for the table's, if all entries there lead into the routine. */
static bool guess_start(struct routine *routine, const struct instruction *instructions,
                        struct jump_table table, struct switches *switches)
{
    bool is_found = false;
    for (size_t i = 0; i < routine->instructions.count; i++) {
        if (instructions[i].opcode != OP_LOAD_ADDRESS || instructions[i].source.base != BASE_MODULE)
            continue;
        table.start = (uint64_t)instructions[i].source.value;
        uint64_t count = 0;
        while (case_of(routine, &table, count))
            count++;
        if (count == table.count) {
            mark_cases(routine, &table, switches);
            is_found = true;
        }
    }
    return is_found;
}

static void mark_tables(struct routine *routine, const struct instruction *instructions,
                        bool may_guess, struct switches *switches)
{
    for (size_t i = 0; i < routine->instructions.count; i++) {
        struct jump_table table;
        enum table_search found =
            jump_table_at(instructions, routine->instructions.count, i, &table);
        if (found == TABLE_NONE)
            continue;
        uint64_t *has_table = map_slot(&switches->has_table, i);
        if (found == TABLE_POSSIBLE) {
            mark_cases(routine, &table, switches);
            *has_table = true;
        } else if (found == TABLE_WITHOUT_START && may_guess && !*has_table) {
            *has_table = guess_start(routine, instructions, table, switches);
        }
    }
}

/* A table's address may be set up far from its switch, even in a case of another. */
static void fold_and_mark_tables(struct routine *routine, struct switches *switches)
{
    for (bool is_complete = false;;) {
        AUTO_FREE struct instruction *folded = routine_fold_constants(routine, is_complete);
        size_t known = switches->case_count;
        mark_tables(routine, folded, is_complete, switches);
        if (switches->case_count > known)
            continue;
        if (is_complete) {
            memcpy(routine->instructions.items, folded,
                   routine->instructions.count * sizeof *folded);
            return;
        }
        is_complete = true;
    }
}

/* False if the table of one is not found, since a jump could then be missed. */
static bool follow_switches(struct routine *routine)
{
    struct switches switches = {0};
    if (CONSTANTS_COME_IN_PARTS)
        fold_and_mark_tables(routine, &switches);
    else
        mark_tables(routine, routine->instructions.items, false, &switches);
    bool has_all = true;
    for (size_t i = 0; i < switches.has_table.capacity; i++)
        has_all &= !switches.has_table.slots[i].used || switches.has_table.slots[i].value;
    map_free(&switches.has_table);
    return has_all;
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
