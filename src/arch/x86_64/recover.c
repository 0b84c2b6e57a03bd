#include "arch/recover.h"

#include "arch/abi.h"
#include "arch/decode.h"

#include <string.h>

enum { WORD = 8, PROLOGUE_SIZE = 64, LARGEST_FUNCTION = 1 << 20, SCAN_LIMIT = 64 << 10 };
enum { TAIL_CALL_REACH = 512 };

static uint64_t displacement_at(const unsigned char *code)
{
    int32_t displacement;
    memcpy(&displacement, code, sizeof displacement);
    return (uint64_t)(int64_t)displacement;
}

static bool read_all(const struct frame_recovery *frame, uint64_t address, void *buffer,
                     size_t size)
{
    return frame->read(frame->context, address, buffer, size) == size;
}

static bool is_code(const struct frame_recovery *frame, uint64_t address)
{
    return address >= SMALLEST_PAGE && frame->is_executable(frame->context, address);
}

/* Where a PLT entry leads; any other address is returned as it is. */
static uint64_t through_plt(const struct frame_recovery *frame, uint64_t address)
{
    unsigned char code[LINKAGE_STUB_BYTES];
    uint64_t slot =
        read_all(frame, address, code, sizeof code) ? linkage_stub_slot(code, address) : 0;
    uint64_t target;
    return slot && read_all(frame, slot, &target, WORD) ? target : address;
}

/* The length of `call r/m64` with these ModRM and SIB bytes. */
static size_t indirect_call_length(unsigned char modrm, unsigned char sib)
{
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    bool has_sib = mode != 3 && base == 4;
    bool has_long = mode == 2 || (mode == 0 && (has_sib ? sib & 7 : base) == 5);
    return 2 + has_sib + (has_long ? 4 : mode == 1);
}

/* Whether a call ends at `address`. `*target` is 0 when it went through a register. */
static bool follows_call(const struct frame_recovery *frame, uint64_t address, uint64_t *target)
{
    unsigned char code[9] = {0};
    const unsigned char *end = code + 8;
    if (!is_code(frame, address) || !read_all(frame, address - 8, code, 8))
        return false;
    uint64_t relative = address + displacement_at(end - 4);
    if (end[-5] == 0xe8 && is_code(frame, relative)) {
        *target = through_plt(frame, relative);
        return true;
    }
    if (end[-6] == 0xff && end[-5] == 0x15 && read_all(frame, relative, target, WORD))
        return true;
    *target = 0;
    for (size_t length = 2; length <= 7; length++) {
        const unsigned char *call = end - length;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            indirect_call_length(call[1], call[2]) == length)
            return true;
    }
    return false;
}

bool recover_is_return_address(const struct frame_recovery *frame, uint64_t address)
{
    uint64_t target;
    return follows_call(frame, address, &target);
}

/* What the prologue of a function with a frame pointer subtracts from sp after its pushes. */
static bool prologue_locals(const struct frame_recovery *frame, uint64_t start, uint64_t *size)
{
    static const unsigned char set_frame_pointer[] = {0x48, 0x89, 0xe5};
    unsigned char code[PROLOGUE_SIZE + 8];
    if (!read_all(frame, start, code, sizeof code))
        return false;
    const unsigned char *at = memmem(code, 32, set_frame_pointer, sizeof set_frame_pointer);
    if (!at || !memchr(code, 0x55, (size_t)(at - code)))
        return false;
    *size = 0;
    for (; at < code + PROLOGUE_SIZE && !*size; at++) {
        if (memcmp(at, "\x48\x83\xec", 3) == 0)
            *size = at[3];
        else if (memcmp(at, "\x48\x81\xec", 3) == 0)
            *size = displacement_at(at + 3);
        else if (memcmp(at, "\x48\x83\xc4\x80", 4) == 0) /* add $-128 */
            *size = 128;
        else if (memcmp(at, "\x5d\xc3", 2) == 0 || memcmp(at, "\xc9\xc3", 2) == 0)
            break;
    }
    return true;
}

static bool caller_below(const struct frame_recovery *frame, uint64_t cfa, uint64_t *target)
{
    uint64_t return_address;
    return read_all(frame, cfa - WORD, &return_address, WORD) &&
           follows_call(frame, return_address, target);
}

/* In stripped code the function is whatever was called, if its prologue explains the distance. */
static bool explains_frame(const struct frame_recovery *frame, uint64_t target, uint64_t locals)
{
    uint64_t size;
    if (frame->function_start)
        return target == frame->function_start;
    return frame->lookup_pc - target < LARGEST_FUNCTION && prologue_locals(frame, target, &size) &&
           size == locals;
}

static bool scan_for_cfa(const struct frame_recovery *frame, uint64_t lowest, uint64_t *cfa)
{
    uint64_t target;
    for (*cfa = lowest; *cfa <= frame->stack_copy_end && *cfa - lowest < SCAN_LIMIT; *cfa += WORD)
        if (caller_below(frame, *cfa, &target) && target &&
            explains_frame(frame, target, *cfa - lowest))
            return true;
    return false;
}

/* `sub %reg, %rsp` or `mov %reg, %rsp` as for alloca, but not from rbp; or an `and` to align it. */
static bool moves_stack_pointer(const unsigned char *code)
{
    if ((code[0] & 0xfb) != 0x48)
        return false;
    bool to_sp = (code[2] & 0xc7) == 0xc4;
    bool from_frame_pointer = code[0] == 0x48 && code[2] == 0xec;
    return (code[1] == 0x29 && to_sp) || (code[1] == 0x89 && to_sp && !from_frame_pointer) ||
           (code[1] == 0x83 && code[2] == 0xe4);
}

static bool has_fixed_size(const struct frame_recovery *frame)
{
    for (size_t i = 0; i + 3 <= frame->code_size; i++)
        if (moves_stack_pointer(frame->code + i))
            return false;
    return frame->code != NULL;
}

/* Whether the code at `from` has a tail call to `to`. */
static bool jumps_to(const struct frame_recovery *frame, uint64_t from, uint64_t to)
{
    unsigned char code[TAIL_CALL_REACH];
    size_t size = frame->read(frame->context, from, code, sizeof code);
    for (size_t i = 0; i + 5 <= size; i++) {
        bool is_short = code[i] == 0xeb || code[i] >> 4 == 7;
        bool is_near = code[i] == 0xe9 || (i > 0 && code[i - 1] == 0x0f && code[i] >> 4 == 8);
        uint64_t near = from + i + 5 + displacement_at(code + i + 1);
        if ((is_short && from + i + 2 + (uint64_t)(int64_t)(int8_t)code[i + 1] == to) ||
            (is_near && (near == to || (is_code(frame, near) && through_plt(frame, near) == to))))
            return true;
    }
    return false;
}

bool recover_cfa(const struct frame_recovery *frame, uint64_t saved_bytes, uint64_t *cfa)
{
    uint64_t lowest = frame->sp + saved_bytes;
    uint64_t locals;
    uint64_t target;
    if (!frame->function_start || !prologue_locals(frame, frame->function_start, &locals))
        return scan_for_cfa(frame, lowest, cfa);
    *cfa = lowest + locals;
    if (caller_below(frame, *cfa, &target)) {
        if (target == frame->function_start)
            return true;
        /* After a call through a register or a tail call, the frame's size must vouch for it. */
        if (has_fixed_size(frame) && (!target || jumps_to(frame, target, frame->function_start)))
            return true;
    }
    return scan_for_cfa(frame, lowest + locals, cfa);
}

static bool return_from(const struct frame_recovery *frame, uint64_t cfa, uint64_t preserved,
                        struct registers *registers)
{
    uint64_t return_address;
    if (!read_all(frame, cfa - WORD, &return_address, WORD))
        return false;
    registers->known &= preserved;
    registers_set(registers, REGISTER_SP, cfa);
    registers_set(registers, REGISTER_PC, return_address);
    return true;
}

static bool follow_frame_pointer(const struct frame_recovery *frame, struct registers *registers)
{
    uint64_t base = registers->value[REGISTER_FP];
    uint64_t cfa = base + (uint64_t)2 * WORD;
    uint64_t target;
    uint64_t saved;
    uint64_t locals;
    if (!registers_has(registers, REGISTER_FP) || base < frame->sp ||
        !caller_below(frame, cfa, &target) || !read_all(frame, base, &saved, WORD))
        return false;
    /* Unless this function set the register, it would lead past some of the callers. */
    uint64_t start = frame->function_start ? frame->function_start : target;
    if (frame->lookup_pc - start >= LARGEST_FUNCTION || !prologue_locals(frame, start, &locals))
        return false;
    return_from(frame, cfa, 0, registers);
    registers_set(registers, REGISTER_FP, saved);
    return true;
}

bool recover_caller(const struct frame_recovery *frame, struct registers *registers)
{
    uint64_t cfa = frame->sp + WORD;
    uint64_t target;
    bool was_interrupted = frame->pc == frame->lookup_pc;
    if (was_interrupted && caller_below(frame, cfa, &target)) {
        /* Nothing has been pushed, so nothing that the caller relies on has been changed. */
        bool is_wild = !is_code(frame, frame->pc);
        if (is_wild || !target || frame->pc - target < LARGEST_FUNCTION)
            return return_from(frame, cfa, REGISTERS_CALLEE_SAVED, registers);
    }
    if (follow_frame_pointer(frame, registers))
        return true;
    return frame->function_start && scan_for_cfa(frame, cfa, &cfa) &&
           return_from(frame, cfa, 0, registers);
}

/* There is no link register. */
uint64_t recover_link(const struct frame_recovery *leaf, uint64_t outer,
                      uint64_t (*size_of)(const void *context, uint64_t function))
{
    (void)leaf, (void)outer, (void)size_of;
    return 0;
}
