#include "arch/x86_64/routine.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/object.h"

enum { MAX_FUNCTION_BYTES = 1 << 20, MAX_PARTS = 16, MAX_CASES = 4096 };

struct span {
    uint64_t start, size;
};

static bool read_at(const struct object *object, uint64_t offset, void *value, size_t size)
{
    size_t available;
    const unsigned char *bytes = object_bytes_at(object, offset, &available);
    if (!bytes || available < size)
        return false;
    memcpy(value, bytes, size);
    return true;
}

/* Stripped code has no symbols, but the sorted table of .eh_frame_hdr lists every function. */
static bool span_from_unwind_table(const struct object *object, uint64_t offset, struct span *span)
{
    const struct object_segment *segment = object_segment_find(object, PT_GNU_EH_FRAME);
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        uint32_t pointer, count;
    } header;
    if (!segment || !read_at(object, segment->offset, &header, sizeof header) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    struct {
        int32_t start, description;
    } entry, best = {0};
    for (uint32_t low = 0, high = header.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t position = segment->offset + sizeof header + middle * sizeof entry;
        if (!read_at(object, position, &entry, sizeof entry))
            return false;
        if (segment->offset + (uint64_t)entry.start <= offset) {
            best = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    struct {
        uint32_t length, common_entry, start, size;
    } description;
    uint64_t position = segment->offset + (uint64_t)best.description;
    if (!best.description || !read_at(object, position, &description, sizeof description))
        return false;
    *span = (struct span){segment->offset + (uint64_t)best.start, description.size};
    return offset - span->start < span->size;
}

static bool span_around(struct object *object, uint64_t offset, struct span *span)
{
    if (span_from_unwind_table(object, offset, span))
        return true;
    struct object_symbol symbol;
    if (!object_symbol_at(object, offset, &symbol))
        return false;
    *span = (struct span){symbol.start, symbol.size};
    return true;
}

static bool in_linkage_table(struct object *object, uint64_t offset)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        uint64_t start;
        size_t size;
        if (object_section(object, sections[i], &start, &size) && offset - start < size)
            return true;
    }
    return false;
}

static bool decode_part(struct routine *routine, struct decoder *decoder, struct object *object,
                        uint64_t offset)
{
    struct span span;
    size_t available;
    if (!span_around(object, offset, &span) || span.size > MAX_FUNCTION_BYTES)
        return false;
    const unsigned char *bytes = object_bytes_at(object, span.start, &available);
    if (!bytes || available < span.size)
        return false;
    for (uint64_t done = 0; done < span.size;) {
        struct instruction instruction;
        if (!decoder_read(decoder, bytes + done, span.size - done, span.start + done, &instruction))
            return false;
        instruction.is_joined = done == 0;
        *map_slot(&routine->by_offset, instruction.offset) = routine->instructions.count;
        array_push(&routine->instructions, instruction);
        done += instruction.length;
    }
    return true;
}

/* Any address that the code takes might be a switch's table. Marking too much only loses facts. */
static void mark_cases(struct routine *routine, struct object *object, const struct operand *table)
{
    bool relative = table->base == BASE_MODULE;
    if (table->kind != OPERAND_MEMORY || !(relative || table->base == BASE_NONE))
        return;
    uint64_t start = (uint64_t)table->value;
    for (uint64_t i = 0; i < MAX_CASES; i++) {
        int32_t entry;
        if (!read_at(object, start + i * (relative ? 4 : 8), &entry, sizeof entry))
            return;
        struct instruction *landing = routine_at(routine, (relative ? start : 0) + (uint64_t)entry);
        if (!landing)
            return;
        landing->is_joined = landing->is_case = true;
    }
}

uint64_t linkage_stub_slot(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address)
{
    /* [endbr64] [bnd] jmp *slot(%rip) */
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    if (code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    int32_t distance;
    memcpy(&distance, &code[at + 2], sizeof distance);
    return address + at + 6 + (uint64_t)distance;
}

const char *routine_import_called(const struct object *object,
                                  const struct instruction *instruction, const import_list *imports)
{
    unsigned char stub[LINKAGE_STUB_BYTES];
    uint64_t destination = (uint64_t)instruction->source.value;
    if (instruction->opcode != OP_CALL || instruction->source.kind != OPERAND_CONSTANT ||
        !read_at(object, destination, stub, sizeof stub))
        return NULL;
    uint64_t slot = linkage_stub_slot(stub, destination);
    array_each (import, imports)
        if (slot && import->slot == slot)
            return import->name;
    return NULL;
}

static bool never_returns(const char *name)
{
    static const char *const names[] = {
        "abort",          "exit",       "_exit", "__assert_fail", "__stack_chk_fail",
        "_Unwind_Resume", "__cxa_throw"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* What follows such a call is another path's code, and must not seem to be reached from here. */
static void mark_dead_ends(struct routine *routine, struct object *object)
{
    import_list fatal = imports_find(object, never_returns);
    array_each (call, &routine->instructions)
        if (routine_import_called(object, call, &fatal))
            call->opcode = OP_STOP;
    array_free(&fatal);
}

static bool jumps_directly(const struct instruction *instruction)
{
    return (instruction->opcode == OP_JUMP || instruction->opcode == OP_BRANCH) &&
           instruction->source.kind == OPERAND_CONSTANT;
}

bool routine_decode(struct routine *routine, struct decoder *decoder, struct object *object,
                    uint64_t offset)
{
    *routine = (struct routine){0};
    if (!decoder || !object || !decode_part(routine, decoder, object, offset))
        return false;
    size_t own = routine->instructions.count;
    for (size_t i = 0, parts = 1; i < own; i++) {
        const struct instruction jump = routine->instructions.items[i];
        uint64_t destination = (uint64_t)jump.source.value;
        if (!jumps_directly(&jump) || routine_at(routine, destination) ||
            in_linkage_table(object, destination))
            continue;
        if (++parts > MAX_PARTS || !decode_part(routine, decoder, object, destination))
            return false;
    }
    array_each (instruction, &routine->instructions) {
        struct instruction *landing = routine_at(routine, (uint64_t)instruction->source.value);
        if (landing && jumps_directly(instruction))
            landing->is_joined = true;
        mark_cases(routine, object, &instruction->source);
    }
    mark_dead_ends(routine, object);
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
