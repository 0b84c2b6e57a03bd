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

/* The slot of the imported function that the instruction calls, or 0. */
static uint64_t slot_called(const struct routine *routine, const struct instruction *instruction)
{
    if (instruction->opcode != OP_CALL || instruction->source.kind != OPERAND_CONSTANT)
        return 0;
    uint64_t destination = (uint64_t)instruction->source.value;
    const unsigned char *stub = bytes_at(routine->file, destination, LINKAGE_STUB_BYTES);
    return stub ? linkage_stub_slot(stub, destination) : 0;
}

static bool jumps_directly(const struct instruction *instruction)
{
    return (instruction->opcode == OP_JUMP || instruction->opcode == OP_BRANCH) &&
           instruction->source.kind == OPERAND_CONSTANT;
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
        if (words_contain(&file->fatal_slots, slot_called(routine, instruction)))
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

static void add_successors(const struct routine *routine, const struct instruction *at,
                           word_array *pending)
{
    bool jumps = at->opcode == OP_JUMP || at->opcode == OP_BRANCH;
    if (at->opcode != OP_JUMP && at->opcode != OP_STOP)
        array_push(pending, at->offset + at->length);
    if (jumps && at->source.kind == OPERAND_CONSTANT) {
        array_push(pending, (uint64_t)at->source.value);
    } else if (jumps) {
        array_each (landing, &routine->instructions)
            if (landing->is_case)
                array_push(pending, landing->offset);
    }
}

/* Whether a path leads from a call's return back to the call, without a call through any slot of
 * `barred`. `first_met`, if it is 0, gets the first such slot that stood in the way. */
static bool comes_round(const struct routine *routine, uint64_t return_offset,
                        const word_array *barred, uint64_t *first_met)
{
    AUTO_FREE bool *visited = xcalloc(routine->instructions.count, sizeof *visited);
    AUTO_ARRAY word_array pending = {0};
    array_push(&pending, return_offset);
    bool found = false;
    while (pending.count && !found) {
        const struct instruction *at = routine_at(routine, pending.items[--pending.count]);
        if (!at || visited[at - routine->instructions.items])
            continue;
        visited[at - routine->instructions.items] = true;
        found = at->opcode == OP_CALL && at->offset + at->length == return_offset;
        uint64_t slot = slot_called(routine, at);
        if (!words_contain(barred, slot))
            add_successors(routine, at, &pending);
        else if (!*first_met)
            *first_met = slot;
    }
    return found;
}

struct loop routine_loop_around(const struct routine *routine, uint64_t return_offset)
{
    const struct code_file *file = routine->file;
    uint64_t poll = 0, other = 0;
    struct loop loop = {.exists = comes_round(routine, return_offset, &(word_array){0}, &other)};
    if (loop.exists && !comes_round(routine, return_offset, &file->poll_slots, &poll) &&
        comes_round(routine, return_offset, &file->communication_slots, &other))
        loop.poll_slot = poll;
    return loop;
}
