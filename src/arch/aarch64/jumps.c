/* The sequences by which code reaches other code: linkage stubs, veneers, tail calls, switches. */
#include "arch/decode.h"

#include "encoding.h"

static const uint32_t BTI_C = 0xd503245f, BR_X16 = 0xd61f0200;

static bool loads_page(uint32_t word, unsigned number)
{
    return is_adrp(word) && rd(word) == number;
}

uint64_t linkage_stub_slot(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address)
{
    /* [bti c]; adrp x16, slot; ldr x17, [x16, slot]; and in the end br x17 */
    size_t at = word_at(code, 0) == BTI_C;
    uint32_t page = word_at(code, at), load = word_at(code, at + 1);
    if (!loads_page(page, X16) || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    return relative_address(page, address + at * INSTRUCTION_BYTES) +
           (uint64_t)field(load, 21, 10) * 8;
}

uint64_t veneer_destination(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address)
{
    /* adrp x16, far; add x16, x16, far; br x16 */
    if (loads_page(word_at(code, 0), X16) && (word_at(code, 1) & 0xffc003ff) == 0x91000210 &&
        word_at(code, 2) == BR_X16)
        return relative_address(word_at(code, 0), address) + field(word_at(code, 1), 21, 10);
    /* ldr x16, 1f; adr x17, .; add x16, x16, x17; br x16; 1: the distance */
    const uint32_t relative[] = {0x58000090, 0x10000011, 0x8b110210, BR_X16};
    /* ldr x16, 1f; br x16; 1: the address, in a program that is not relocated */
    const uint32_t absolute[] = {0x58000050, BR_X16};
    bool is_relative = memcmp(code, relative, sizeof relative) == 0;
    if (!is_relative && memcmp(code, absolute, sizeof absolute) != 0)
        return 0;
    uint64_t literal;
    memcpy(&literal, code + (is_relative ? sizeof relative : sizeof absolute), sizeof literal);
    return is_relative ? address + INSTRUCTION_BYTES + literal : literal;
}

bool function_jumps_to(const unsigned char *code, size_t size, uint64_t address,
                       uint64_t destination)
{
    for (size_t i = 0; i < size / INSTRUCTION_BYTES; i++)
        if (is_b(word_at(code, i)) &&
            branch_destination(word_at(code, i), address + i * INSTRUCTION_BYTES) == destination)
            return true;
    return false;
}

/* ---- switches ---- */

enum { BOUND_REACH = 32, HIGHER = 8, LOWER_OR_SAME = 9 };

/* The only instruction that can run just before `at`, or NULL. */
static const struct instruction *only_predecessor(const struct instruction *first, size_t count,
                                                  const struct instruction *at)
{
    if (at == first || at->is_case)
        return NULL;
    const struct instruction *only =
        at[-1].opcode == OP_JUMP || at[-1].opcode == OP_STOP ? NULL : at - 1;
    for (const struct instruction *other = first; at->is_joined && other < first + count; other++) {
        if ((other->opcode != OP_JUMP && other->opcode != OP_BRANCH) ||
            other->source.kind != OPERAND_CONSTANT || (uint64_t)other->source.value != at->offset)
            continue;
        if (only)
            return NULL;
        only = other;
    }
    return only;
}

static bool is_branch_if(uint32_t word, unsigned condition)
{
    return (word & 0xff00001f) == (0x54000000 | condition);
}

/* Of those that the decoder follows, only adds, subs and ands set flags: all have bit 29. */
static bool keeps_flags(const struct instruction *at)
{
    bool is_transfer = flag(at->word, 27) && !flag(at->word, 25);
    return is_transfer || at->opcode == OP_MOVE || is_adrp(at->word) || at->opcode == OP_BRANCH ||
           (at->opcode != OP_OTHER && at->opcode != OP_CALL && !flag(at->word, 29));
}

static bool is_same_place(const struct operand *a, const struct operand *b)
{
    return a->kind == b->kind && a->base == b->base && a->index == b->index && a->value == b->value;
}

/* Changes `place`, a register or a spill slot, to where its value was before `at`. */
static bool trace_back(struct operand *place, const struct instruction *at)
{
    if (!is_same_place(place, &at->target))
        return place->base >= GENERAL_REGISTERS || !(at->written >> place->base & 1);
    *place = at->source;
    return at->opcode == OP_MOVE;
}

/* Every small entry leads somewhere into the function, so a table does not show its own end. The
 * mask or the comparison does that guards the index of `load`. */
static uint64_t most_cases(const struct instruction *first, size_t count,
                           const struct instruction *load)
{
    struct operand index = {OPERAND_REGISTER, 8, (uint8_t)rm(load->word), .index = BASE_NONE};
    struct operand compared = {0};
    uint64_t limit = 0;
    bool is_guarded = false;
    const struct instruction *after = load;
    for (int i = 0; i < BOUND_REACH; i++) {
        const struct instruction *at = only_predecessor(first, count, after);
        if (!at)
            break;
        if (at->opcode == OP_AND && at->source.kind == OPERAND_CONSTANT &&
            is_same_place(&index, &at->target) && (uint64_t)at->source.value < UINT16_MAX)
            return (uint64_t)at->source.value + 1;
        if (!trace_back(&index, at) || (compared.kind && !trace_back(&compared, at)))
            break;
        if (is_guarded && !compared.kind && (at->word & 0x7fc00000) == 0x71000000) { /* cmp */
            compared =
                (struct operand){OPERAND_REGISTER, 8, (uint8_t)rn(at->word), .index = BASE_NONE};
            limit = field(at->word, 21, 10);
        }
        if (is_same_place(&index, &compared))
            return limit + 1;
        is_guarded &= keeps_flags(at);
        is_guarded |= is_branch_if(at->word, at + 1 == after ? HIGHER : LOWER_OR_SAME);
        after = at;
    }
    return UINT64_MAX;
}

static bool is_label(const struct instruction *instructions, size_t count, uint64_t offset)
{
    for (size_t i = 0; i < count; i++)
        if (instructions[i].offset == offset)
            return true;
    return false;
}

static bool is_indexed_load(uint32_t word)
{
    return (word & 0x3f200c00) == 0x38200800 && field(word, 23, 22) != 0;
}

/*
 * gcc:   ldrb w1, [table, index]; adr x2, base; add x1, x2, w1, sxtb 2; br x1
 * clang: adr x2, base; ldrb w1, [table, index]; add x2, x2, x1, lsl 2; br x2
 * Entries may be wider, and for those of four bytes the base may be the table itself.
 */
enum table_search jump_table_at(const struct instruction *instructions, size_t count, size_t index,
                                struct jump_table *table)
{
    const struct instruction *at = &instructions[index];
    const uint32_t sum = at->word;
    if (index < 2 || (sum & 0xffc00000) != 0x8b000000)
        return TABLE_NONE;
    const bool loads_last = is_indexed_load(at[-1].word);
    const struct instruction *load = loads_last ? at - 1 : at - 2,
                             *base = loads_last ? at - 2 : at - 1;
    const unsigned other = rd(load->word) == rm(sum) ? rn(sum) : rm(sum);
    const bool has_label = is_indexed_load(load->word) && is_adr(base->word) &&
                           rd(base->word) == other &&
                           is_label(instructions, count, (uint64_t)base->source.value);
    const bool jumps = index + 1 < count && at[1].opcode == OP_JUMP &&
                       at[1].source.kind == OPERAND_REGISTER && at[1].source.base == rd(sum);
    if (!has_label && !jumps)
        return TABLE_NONE;
    const bool has_start = is_indexed_load(load->word) && load->source.base == BASE_MODULE;
    if (!has_label && !(has_start && other == rn(load->word)))
        return TABLE_UNKNOWN;
    const bool is_extended = flag(sum, 21);
    *table = (struct jump_table){
        .start = (uint64_t)load->source.value,
        .stride = load->source.size,
        .base = (uint64_t)(has_label ? base : load)->source.value,
        .count = most_cases(instructions, count, load),
        .size = load->source.size,
        .scale = (uint8_t)(1U << field(sum, 12, 10)),
        .is_signed = flag(load->word, 23) || (is_extended && flag(sum, 15)),
    };
    return has_start ? TABLE_POSSIBLE : TABLE_WITHOUT_START;
}
