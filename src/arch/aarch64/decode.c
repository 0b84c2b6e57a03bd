/*
 * A64 is read here without Capstone, whose version 4 knows neither atomics, nor pointer
 * authentication, nor SVE. The top bits of an instruction give its group, and the group says which
 * registers and memory it may write. So one that is not followed spoils just those, and one of an
 * unknown group spoils everything.
 */
#include "arch/decode.h"

#include "base/memory.h"
#include "encoding.h"

struct decoder {
    struct instruction *steps;
    size_t count;
    uint64_t offset;
    uint32_t word;
};

struct decoder *decoder_open(void)
{
    return xcalloc(1, sizeof(struct decoder));
}

void decoder_close(struct decoder *decoder)
{
    free(decoder);
}

/* ---- operands and steps ---- */

static const struct operand nothing;

static struct operand constant(uint64_t value)
{
    return (struct operand){OPERAND_CONSTANT, 8, BASE_NONE, BASE_NONE, .value = (int64_t)value};
}

static struct operand register_or_sp(unsigned number, unsigned size)
{
    return (struct operand){OPERAND_REGISTER, (uint8_t)size, (uint8_t)number, .index = BASE_NONE};
}

static struct operand register_or_zero(unsigned number, unsigned size)
{
    return number == SP_OR_ZERO ? constant(0) : register_or_sp(number, size);
}

static struct operand memory(unsigned base, int64_t distance, unsigned size)
{
    return (struct operand){OPERAND_MEMORY, (uint8_t)size, (uint8_t)base, BASE_NONE,
                            .value = distance};
}

static uint32_t bit_unless_zero(unsigned number)
{
    return number >= SP_OR_ZERO ? 0 : 1U << number;
}

static unsigned width(uint32_t word)
{
    return flag(word, 31) ? 8 : 4;
}

/* What is written to the zero register is dropped. */
static struct instruction *emit(struct decoder *decoder, enum opcode opcode, struct operand target,
                                struct operand source)
{
    bool is_dropped = target.kind == OPERAND_CONSTANT;
    struct instruction *step = &decoder->steps[decoder->count++];
    *step = (struct instruction){.offset = decoder->offset,
                                 .opcode = is_dropped ? OP_OTHER : opcode,
                                 .word = decoder->word,
                                 .written = target.kind == OPERAND_REGISTER ? 1U << target.base : 0,
                                 .target = is_dropped ? nothing : target,
                                 .source = source};
    return step;
}

static void spoil(struct decoder *decoder, uint32_t registers, struct operand stored)
{
    emit(decoder, OP_OTHER, stored, nothing)->written = registers;
}

static void spoil_destination(struct decoder *decoder)
{
    spoil(decoder, bit_unless_zero(rd(decoder->word)), nothing);
}

static void spoil_everything(struct decoder *decoder)
{
    spoil(decoder, UINT32_MAX, memory(BASE_OPAQUE, 0, 8));
}

static bool is_same_register(struct operand a, struct operand b)
{
    return a.kind == OPERAND_REGISTER && b.kind == OPERAND_REGISTER && a.base == b.base;
}

/* target = first OP second, where the order does not matter */
static void emit_combination(struct decoder *decoder, enum opcode opcode, struct operand target,
                             struct operand first, struct operand second)
{
    bool is_swapped = is_same_register(target, second);
    if (!is_swapped && !is_same_register(target, first))
        emit(decoder, OP_MOVE, target, first);
    emit(decoder, opcode, target, is_swapped ? first : second);
}

static void emit_addition(struct decoder *decoder, struct operand target, unsigned base, int64_t by)
{
    if (is_same_register(target, register_or_sp(base, 8)))
        emit(decoder, by < 0 ? OP_SUBTRACT : OP_ADD, target,
             constant((uint64_t)(by < 0 ? -by : by)));
    else
        emit(decoder, OP_LOAD_ADDRESS, target, memory(base, by, target.size));
}

enum { LARGEST_SHIFT = 6 }; /* that an operand's scale can hold */

/* Adds an index, extended as the instruction's `option` field says. False for bytes and halves. */
static bool add_index(struct operand *address, unsigned number, unsigned option, int scale)
{
    enum { UXTW = 2, SXTW = 6 };
    address->index = number == SP_OR_ZERO ? BASE_NONE : (uint8_t)number;
    address->index_form = option == UXTW   ? INDEX_UNSIGNED
                          : option == SXTW ? INDEX_SIGNED
                                           : INDEX_WHOLE;
    address->scale = (int8_t)scale;
    return option & 2;
}

/* ---- data processing with an immediate ---- */

/* A run of ones, rotated within an element that is repeated. 0 if the encoding is reserved. */
static uint64_t logical_immediate(uint32_t word)
{
    unsigned sizes = (unsigned)flag(word, 22) << 6 | (~field(word, 15, 10) & 0x3f), element = 64;
    while (element > 1 && !(sizes & element))
        element /= 2;
    unsigned ones = field(word, 15, 10) % element + 1, rotation = field(word, 21, 16);
    uint64_t value = 0;
    for (unsigned position = 0; position < width(word) * 8 && ones < element; position++)
        value |= (uint64_t)((position + rotation) % element < ones) << position;
    return value;
}

enum logical_operation { AND, ORR, EOR, ANDS };

static void emit_logical(struct decoder *decoder, struct operand target, struct operand second)
{
    uint32_t word = decoder->word;
    enum logical_operation operation = field(word, 30, 29);
    struct operand first = register_or_zero(rn(word), width(word));
    if (operation != ORR) {
        emit_combination(decoder, operation == EOR ? OP_XOR : OP_AND, target, first, second);
    } else if (rn(word) == SP_OR_ZERO) {
        emit(decoder, OP_MOVE, target, second);
    } else if (second.kind == OPERAND_CONSTANT) {
        emit_combination(decoder, OP_AND, target, first, constant(~(uint64_t)second.value));
        emit(decoder, OP_XOR, target, second);
    } else {
        spoil_destination(decoder);
    }
}

static void decode_move_wide(struct decoder *decoder, uint32_t word)
{
    enum { MOVN, MOVZ = 2, MOVK };
    struct operand target = register_or_zero(rd(word), width(word));
    unsigned shift = field(word, 22, 21) * 16, operation = field(word, 30, 29);
    uint64_t value = (uint64_t)field(word, 20, 5) << shift;
    if (operation == MOVK) {
        emit(decoder, OP_AND, target, constant(~(UINT64_C(0xffff) << shift)));
        emit(decoder, OP_XOR, target, constant(value));
    } else {
        emit(decoder, OP_MOVE, target, constant(operation == MOVN ? ~value : value));
    }
}

/* Of its many uses, these are followed: sxtw, lsl, and sbfiz or ubfiz of a whole w register. */
static void decode_bitfield(struct decoder *decoder, uint32_t word)
{
    enum { SBFM, UBFM = 2, UXTW = 2, UXTX, SXTW = 6 };
    unsigned operation = field(word, 30, 29), bits = width(word) * 8;
    unsigned shift = (bits - field(word, 21, 16)) % bits, taken = field(word, 15, 10) + 1;
    struct operand target = register_or_zero(rd(word), width(word));
    struct operand scaled = memory(BASE_NONE, 0, target.size);
    bool is_whole = shift + taken == bits, is_half = bits == 64 && taken == 32;
    if ((operation != SBFM && operation != UBFM) || shift > LARGEST_SHIFT ||
        !(is_whole || is_half)) {
        spoil_destination(decoder);
    } else if (is_half && shift == 0 && operation == SBFM && rn(word) != SP_OR_ZERO) {
        emit(decoder, OP_SIGN_EXTEND, target, register_or_sp(rn(word), 4));
    } else {
        add_index(&scaled, rn(word), is_whole ? UXTX : operation == SBFM ? SXTW : UXTW, 1 << shift);
        emit(decoder, OP_LOAD_ADDRESS, target, scaled);
    }
}

static void decode_immediate(struct decoder *decoder, uint32_t word)
{
    enum { ADR, ADR_TOO, ADD, ADD_WITH_TAG, LOGICAL, MOVE_WIDE, BITFIELD, EXTRACT };
    struct operand target = register_or_zero(rd(word), width(word));
    struct operand target_or_sp = register_or_sp(rd(word), width(word));
    switch (field(word, 25, 23)) {
    case ADR:
    case ADR_TOO: {
        uint64_t address = relative_address(word, decoder->offset);
        /* A linker may turn adrp into adr, so a page's address tells, not the instruction. */
        emit(decoder, OP_LOAD_ADDRESS, register_or_zero(rd(word), 8),
             memory(BASE_MODULE, (int64_t)address, 8))
            ->is_partial = address % 4096 == 0;
        break;
    }
    case ADD: {
        int64_t by = (int64_t)field(word, 21, 10) << (flag(word, 22) ? 12 : 0);
        emit_addition(decoder, flag(word, 29) ? target : target_or_sp, rn(word),
                      flag(word, 30) ? -by : by);
        decoder->steps[0].is_partial = flag(word, 22);
        break;
    }
    case ADD_WITH_TAG:
        spoil(decoder, 1U << rd(word), nothing);
        break;
    case LOGICAL:
        emit_logical(decoder, field(word, 30, 29) == ANDS ? target : target_or_sp,
                     constant(logical_immediate(word)));
        break;
    case MOVE_WIDE:
        decode_move_wide(decoder, word);
        break;
    case BITFIELD:
        decode_bitfield(decoder, word);
        break;
    default: /* extr, or an authentication of x30 */
        spoil(decoder, bit_unless_zero(rd(word)) | (field(word, 30, 29) ? 1U << X30 : 0), nothing);
    }
}

/* ---- data processing with registers ---- */

static void decode_register_sum(struct decoder *decoder, uint32_t word)
{
    enum { UXTX = 3 };
    bool is_extended = flag(word, 21), allows_sp = is_extended && !flag(word, 29);
    struct operand target =
        allows_sp ? register_or_sp(rd(word), width(word)) : register_or_zero(rd(word), width(word));
    unsigned shift = is_extended ? field(word, 12, 10) : field(word, 15, 10);
    unsigned base = rn(word) == SP_OR_ZERO && !is_extended ? BASE_NONE : rn(word);
    struct operand sum = memory(base, 0, width(word));
    if (field(word, 23, 22) == 0 && shift <= LARGEST_SHIFT &&
        add_index(&sum, rm(word), is_extended ? field(word, 15, 13) : UXTX,
                  (flag(word, 30) ? -1 : 1) * (1 << shift)))
        emit(decoder, OP_LOAD_ADDRESS, target, sum);
    else
        emit(decoder, OP_OTHER, target, nothing);
}

static void decode_register(struct decoder *decoder, uint32_t word)
{
    bool is_logical = field(word, 28, 24) == 0x0a,
         is_plain = !flag(word, 21) && !field(word, 15, 10);
    bool is_conditional_compare = field(word, 28, 21) == 0xd2;
    bool may_write_sp = (word & 0xffe0fc00) == 0x9ac01000 || /* irg */
                        (word & 0xbfe0e000) == 0x9a002000;   /* addpt, subpt */
    bool signs_link = (word & 0xffff8000) == 0xdac18000;     /* pacia171615, paciasppc and such */
    if (is_logical && is_plain)
        emit_logical(decoder, register_or_zero(rd(word), width(word)),
                     register_or_zero(rm(word), width(word)));
    else if (field(word, 28, 24) == 0x0b)
        decode_register_sum(decoder, word);
    else if (is_conditional_compare)
        spoil(decoder, 0, nothing);
    else if (may_write_sp || signs_link)
        spoil(decoder, 1U << rd(word) | (signs_link ? 1U << X17 : 0), nothing);
    else
        spoil_destination(decoder);
}

/* ---- loads and stores ---- */

enum transfer {
    STORE,
    LOAD,
    LOAD_SIGNED, /* to 64 bits */
    STORE_VECTOR,
    LOAD_VECTOR, /* or prefetch */
};

static void emit_transfer(struct decoder *decoder, enum transfer transfer, unsigned number,
                          struct operand place)
{
    bool is_followed = place.size == 4 || place.size == 8;
    struct operand own = register_or_zero(number, transfer == LOAD && place.size == 4 ? 4 : 8);
    if (transfer == STORE && is_followed)
        emit(decoder, OP_MOVE, place, register_or_zero(number, place.size));
    else if (transfer == STORE || transfer == STORE_VECTOR)
        spoil(decoder, 0, place);
    else if (transfer == LOAD_VECTOR)
        emit(decoder, OP_OTHER, nothing, place);
    else
        emit(decoder,
             !is_followed       ? OP_OTHER
             : transfer == LOAD ? OP_MOVE
                                : OP_SIGN_EXTEND,
             own, place);
}

/* The value of the two bits that give the addressing of a pair, or of one with a short offset. */
enum { POST_INDEXED = 1, PRE_INDEXED = 3 };

/* Moves one register, or two if `second` is not BASE_NONE, and updates the base if it is indexed.
 */
static void emit_indexed(struct decoder *decoder, enum transfer transfer, unsigned second,
                         unsigned size, unsigned addressing, int64_t distance)
{
    const unsigned base = rn(decoder->word), numbers[2] = {rd(decoder->word), second};
    if (addressing == PRE_INDEXED)
        emit_addition(decoder, register_or_sp(base, 8), base, distance);
    const int64_t start = addressing == PRE_INDEXED || addressing == POST_INDEXED ? 0 : distance;
    for (unsigned i = 0; i < 2; i++) {
        unsigned which = numbers[0] == base ? 1 - i : i; /* the base is overwritten last */
        if (numbers[which] != BASE_NONE)
            emit_transfer(decoder, transfer, numbers[which],
                          memory(base, start + (int64_t)which * size, size));
    }
    if (addressing == POST_INDEXED)
        emit_addition(decoder, register_or_sp(base, 8), base, distance);
}

static void decode_pair(struct decoder *decoder, uint32_t word)
{
    unsigned form = field(word, 31, 30);
    bool is_vector = flag(word, 26), loads = flag(word, 22);
    if (form == 3 || (form == 1 && !is_vector && !loads)) { /* with memory tags, or newer */
        spoil_everything(decoder);
        return;
    }
    unsigned size = 4U << (is_vector ? form : form / 2);
    enum transfer transfer = is_vector   ? (loads ? LOAD_VECTOR : STORE_VECTOR)
                             : form == 1 ? LOAD_SIGNED
                                         : (loads ? LOAD : STORE);
    emit_indexed(decoder, transfer, field(word, 14, 10), size, field(word, 24, 23),
                 signed_field(word, 21, 15) * size);
}

/* ldadd, swp, ldapr and their like. Others move 64 bytes, or authenticate. */
static void decode_atomic(struct decoder *decoder, uint32_t word)
{
    enum { SWP = 8, LDAPR = 12 };
    unsigned operation = field(word, 15, 12);
    struct operand place = memory(rn(word), 0, 1U << field(word, 31, 30));
    if (field(word, 11, 10) != 0 || flag(word, 26) || (operation > SWP && operation != LDAPR))
        spoil_everything(decoder);
    else
        spoil(decoder, bit_unless_zero(rd(word)), operation == LDAPR ? nothing : place);
}

static void decode_single(struct decoder *decoder, uint32_t word)
{
    unsigned operation = field(word, 23, 22), shift = field(word, 31, 30);
    enum transfer transfer = operation == 0   ? STORE
                             : operation == 1 ? LOAD
                             : shift == 3     ? LOAD_VECTOR
                                              : LOAD_SIGNED;
    if (flag(word, 26)) {
        transfer = flag(word, 22) ? LOAD_VECTOR : STORE_VECTOR;
        shift = flag(word, 23) ? 4 : shift;
    }
    struct operand place = memory(rn(word), (int64_t)field(word, 21, 10) << shift, 1U << shift);
    if (flag(word, 24)) {
        emit_transfer(decoder, transfer, rd(word), place);
    } else if (!flag(word, 21)) {
        emit_indexed(decoder, transfer, BASE_NONE, place.size, field(word, 11, 10),
                     signed_field(word, 20, 12));
    } else if (field(word, 11, 10) == 2) {
        place.value = 0;
        add_index(&place, rm(word), field(word, 15, 13), flag(word, 12) ? place.size : 1);
        emit_transfer(decoder, transfer, rd(word), place);
    } else {
        decode_atomic(decoder, word);
    }
}

/* Exclusive and ordered accesses, and compare-and-swap. Other threads may change what they read. */
static void decode_ordered(struct decoder *decoder, uint32_t word)
{
    bool is_pair = !flag(word, 23) && flag(word, 21), loads = flag(word, 22);
    bool swaps = flag(word, 21) && (flag(word, 23) || !flag(word, 31));
    struct operand place =
        memory(rn(word), 0, is_pair ? 8U << flag(word, 30) : 1U << field(word, 31, 30));
    if (swaps)
        spoil(decoder, bit_unless_zero(rm(word)) | (is_pair ? bit_unless_zero(rm(word) + 1) : 0),
              place);
    else if (loads)
        spoil(decoder,
              bit_unless_zero(rd(word)) | (is_pair ? bit_unless_zero(field(word, 14, 10)) : 0),
              nothing);
    else
        spoil(decoder, flag(word, 23) ? 0 : bit_unless_zero(rm(word)), place);
}

static void decode_literal(struct decoder *decoder, uint32_t word)
{
    unsigned form = field(word, 31, 30);
    int64_t address = (int64_t)decoder->offset + signed_field(word, 23, 5) * INSTRUCTION_BYTES;
    enum transfer transfer = flag(word, 26) || form == 3 ? LOAD_VECTOR
                             : form == 2                 ? LOAD_SIGNED
                                                         : LOAD;
    emit_transfer(decoder, transfer, rd(word), memory(BASE_MODULE, address, form == 1 ? 8 : 4));
}

/* ld1 to ld4 and st1 to st4, of whole vectors or of one lane */
static void decode_structure(struct decoder *decoder, uint32_t word)
{
    static const uint8_t vectors[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    unsigned lanes = (flag(word, 13) << 1 | flag(word, 21)) + 1U;
    unsigned lane = 1U << (field(word, 15, 14) + (flag(word, 15) && flag(word, 10)));
    unsigned size =
        flag(word, 24) ? lanes * lane : vectors[field(word, 15, 12)] * (8U << flag(word, 30));
    spoil(decoder, flag(word, 23) ? 1U << rn(word) : 0,
          flag(word, 22) ? nothing : memory(rn(word), 0, size));
}

static void decode_transfer(struct decoder *decoder, uint32_t word)
{
    if (field(word, 29, 28) == 3)
        decode_single(decoder, word);
    else if (field(word, 29, 28) == 2)
        decode_pair(decoder, word);
    else if ((word & 0x3b000000) == 0x18000000)
        decode_literal(decoder, word);
    else if ((word & 0x3f000000) == 0x08000000)
        decode_ordered(decoder, word);
    else if ((word & 0xbe000000) == 0x0c000000)
        decode_structure(decoder, word);
    else if ((word & 0x3fe00c00) == 0x19000000) /* stlur */
        spoil(decoder, 0, memory(rn(word), signed_field(word, 20, 12), 1U << field(word, 31, 30)));
    else if ((word & 0x3f200c00) == 0x19000000) /* ldapur */
        spoil_destination(decoder);
    else
        spoil_everything(decoder);
}

/* ---- branches and system instructions ---- */

static void emit_call(struct decoder *decoder, struct operand destination)
{
    emit(decoder, OP_CALL, nothing, destination)->written =
        ~((uint32_t)REGISTERS_CALLEE_SAVED | 1U << REGISTER_SP) | 1U << X30;
}

static void decode_system(struct decoder *decoder, uint32_t word)
{
    bool is_hint = (word & 0xfffff01f) == 0xd503201f, is_sys = field(word, 21, 19) == 1;
    if (is_signing_of_x30(word))
        spoil(decoder, 1U << X30, nothing);
    else if (is_hint) /* but for nop and bti, it may be one that signs x17 or tests x16 */
        spoil(decoder,
              word == 0xd503201f || (word & ~0xc0U) == 0xd503241f ? 0 : 1U << X16 | 1U << X17,
              nothing);
    else if (flag(word, 21)) /* mrs */
        spoil_destination(decoder);
    else /* dc zva clears memory */
        spoil(decoder, 0, is_sys ? memory(BASE_OPAQUE, 0, 8) : nothing);
}

static void decode_control(struct decoder *decoder, uint32_t word)
{
    bool is_conditional = field(word, 31, 24) == 0x54 || field(word, 30, 25) == 0x1a;
    bool tests_bit = field(word, 30, 25) == 0x1b, compares = field(word, 30, 25) == 0x3a;
    int64_t steps = signed_field(word, is_conditional ? 23 : tests_bit ? 18 : 13, 5);
    if (is_bl(word))
        emit_call(decoder, constant(branch_destination(word, decoder->offset)));
    else if (is_b(word))
        emit(decoder, OP_JUMP, nothing, constant(branch_destination(word, decoder->offset)));
    else if (is_conditional || tests_bit || compares)
        emit(decoder, OP_BRANCH, nothing,
             constant(decoder->offset + (uint64_t)(steps * INSTRUCTION_BYTES)));
    else if (is_blr(word))
        emit_call(decoder, flag(word, 11) ? nothing : register_or_sp(rn(word), 8));
    else if ((word & 0xfeff0000) == 0xd61f0000) /* br */
        emit(decoder, OP_JUMP, nothing, register_or_sp(rn(word), 8));
    else if ((word & 0xffe0001f) == 0xd4000001) /* svc */
        spoil(decoder, 1U << 0, memory(BASE_OPAQUE, 0, 8));
    else if (field(word, 31, 25) == 0x6b || field(word, 31, 24) == 0xd4 ||
             field(word, 31, 24) == 0x55)
        emit(decoder, OP_STOP, nothing, nothing); /* the returns and the traps */
    else if (field(word, 31, 22) == 0x354)
        decode_system(decoder, word);
    else
        spoil_everything(decoder);
}

/* ---- vectors, of which only a few instructions write a general register ---- */

static void decode_vector(struct decoder *decoder, uint32_t word)
{
    enum { SCVTF = 2, UCVTF, FMOV_TO_VECTOR = 7 };
    unsigned operation = field(word, 18, 16);
    bool converts = (word & 0x5f000000) == 0x1e000000 && (!flag(word, 21) || !field(word, 15, 10));
    bool extracts = (word & 0xbfe0ec00) == 0x0e002c00; /* smov, umov */
    if (extracts ||
        (converts && operation != SCVTF && operation != UCVTF && operation != FMOV_TO_VECTOR))
        spoil_destination(decoder);
    else
        spoil(decoder, 0, nothing);
}

static void decode_scalable(struct decoder *decoder, uint32_t word)
{
    bool adds_length = (word & 0xff20f000) == 0x04205000; /* addvl, addpl, rdvl */
    bool counts = (word & 0xff20e000) == 0x0420e000 || (word & 0xff30c000) == 0x25208000;
    bool extracts = (word & 0xff2ee000) == 0x0520a000; /* lasta, clasta and such */
    if (adds_length)
        spoil(decoder, 1U << rd(word), nothing);
    else if (counts || extracts)
        spoil_destination(decoder);
    else /* the extent of a store depends on the processor */
        spoil(decoder, 0, field(word, 31, 29) == 7 ? memory(BASE_OPAQUE, 0, 8) : nothing);
}

size_t decoder_read(struct decoder *decoder, const unsigned char *bytes, size_t size,
                    uint64_t offset, struct instruction steps[MAX_STEPS])
{
    if (size < INSTRUCTION_BYTES || offset % INSTRUCTION_BYTES)
        return 0;
    const uint32_t word = word_at(bytes, 0);
    *decoder = (struct decoder){.steps = steps, .offset = offset, .word = word};
    if (field(word, 28, 26) == 4)
        decode_immediate(decoder, word);
    else if (field(word, 28, 26) == 5)
        decode_control(decoder, word);
    else if (flag(word, 27) && !flag(word, 25))
        decode_transfer(decoder, word);
    else if (field(word, 27, 25) == 5)
        decode_register(decoder, word);
    else if (field(word, 27, 25) == 7)
        decode_vector(decoder, word);
    else if (field(word, 28, 25) == 2)
        decode_scalable(decoder, word);
    else if (field(word, 31, 16) == 0) /* udf */
        emit(decoder, OP_STOP, nothing, nothing);
    else
        spoil_everything(decoder);
    steps[decoder->count - 1].length = INSTRUCTION_BYTES;
    return decoder->count;
}
