#include "arch/code.h"

enum { MAX_FUNCTION_BYTES = 1 << 20, MAX_PARTS = 16, MAX_CASES = 4096 };

/* NULL unless the file has all `size` of them. */
static const unsigned char *bytes_at(const struct code_file *file, uint64_t offset, uint64_t size)
{
    size_t available;
    const unsigned char *bytes = file->bytes_at(file->object, offset, &available);
    return bytes && available >= size ? bytes : NULL;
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
    for (uint64_t done = 0; done < size;) {
        struct instruction instruction;
        if (!decoder_read(decoder, bytes + done, size - done, start + done, &instruction))
            return false;
        instruction.is_joined = done == 0;
        *map_slot(&routine->by_offset, instruction.offset) = routine->instructions.count;
        array_push(&routine->instructions, instruction);
        done += instruction.length;
    }
    return true;
}

/* Any address that the code takes might be a switch's table. Marking too much only loses facts. */
static void mark_cases(struct routine *routine, const struct operand *operand)
{
    struct jump_table table;
    if (!jump_table_at(operand, &table))
        return;
    for (uint64_t i = 0; i < MAX_CASES; i++) {
        int32_t distance;
        const unsigned char *entry =
            bytes_at(routine->file, table.start + i * table.stride, sizeof distance);
        if (!entry)
            return;
        memcpy(&distance, entry, sizeof distance);
        struct instruction *landing = routine_at(routine, table.base + (uint64_t)distance);
        if (!landing)
            return;
        landing->is_joined = landing->is_case = true;
    }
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
        mark_cases(routine, &instruction->source);
        /* What follows such a call is another path's code, and is not reached from it. */
        if (words_contain(&file->fatal_slots, routine_slot_called(routine, instruction)))
            instruction->opcode = OP_STOP;
    }
    return true;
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
