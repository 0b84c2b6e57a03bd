#include "arch/decode.h"

#include <string.h>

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

/* Other bytes hardly ever spell the right 32-bit distance. They do spell an 8-bit one, so a short
 * jump counts only as the last instruction. */
bool function_jumps_to(const unsigned char *code, size_t size, uint64_t address,
                       uint64_t destination)
{
    for (size_t end = 5; end <= size; end++) {
        int32_t distance;
        memcpy(&distance, &code[end - 4], sizeof distance);
        if (address + end + (uint64_t)distance == destination && code[end - 5] == 0xe9)
            return true;
    }
    return size >= 2 && code[size - 2] == 0xeb &&
           address + size + (uint64_t)(int8_t)code[size - 1] == destination;
}

uint64_t veneer_destination(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address)
{
    (void)code, (void)address;
    return 0;
}

/* Any address that the code takes might be a switch's table. */
enum table_search jump_table_at(const struct instruction *instructions, size_t count, size_t index,
                                struct jump_table *table)
{
    (void)count;
    const struct operand *operand = &instructions[index].source;
    uint64_t start = (uint64_t)operand->value;
    bool relative = operand->base == BASE_MODULE;
    *table = (struct jump_table){.start = start,
                                 .stride = relative ? 4 : 8,
                                 .base = relative ? start : 0,
                                 .count = UINT64_MAX,
                                 .size = 4,
                                 .scale = 1,
                                 .is_signed = true};
    return operand->kind == OPERAND_MEMORY && (relative || operand->base == BASE_NONE)
               ? TABLE_POSSIBLE
               : TABLE_NONE;
}

#ifdef HAVE_CAPSTONE

#include <capstone.h>
#include <dlfcn.h>

#include "base/memory.h"

struct decoder {
    void *library;
    csh handle;
    cs_insn *scratch;
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_regs_access) *registers_used;
    __typeof__(cs_free) *release;
    __typeof__(cs_close) *close;
    uint8_t dwarf_number[X86_REG_ENDING];
};

#define FUNCTION_OF(library, function) ((__typeof__(function) *)dlsym(library, #function))

static void number_registers(struct decoder *decoder)
{
    static const x86_reg parts[][5] = {
        [DWARF_RAX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        [DWARF_RDX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        [DWARF_RCX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        [DWARF_RBX] = {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        [DWARF_RSI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        [DWARF_RDI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        [DWARF_RBP] = {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        [DWARF_RSP] = {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    };
    static const x86_reg from_r8[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
    memset(decoder->dwarf_number, BASE_OPAQUE, sizeof decoder->dwarf_number);
    for (size_t number = 0; number < COUNT_OF(parts); number++) {
        for (size_t i = 0; i < COUNT_OF(parts[0]); i++)
            decoder->dwarf_number[parts[number][i]] = (uint8_t)number;
        for (size_t i = 0; i < COUNT_OF(from_r8); i++)
            decoder->dwarf_number[from_r8[i] + number] = (uint8_t)(DWARF_R8 + number);
    }
    decoder->dwarf_number[X86_REG_INVALID] = BASE_NONE;
    decoder->dwarf_number[X86_REG_RIP] = BASE_MODULE;
}

static bool decoder_start(struct decoder *decoder)
{
    __typeof__(cs_open) *start = FUNCTION_OF(decoder->library, cs_open);
    __typeof__(cs_option) *set = FUNCTION_OF(decoder->library, cs_option);
    __typeof__(cs_malloc) *allocate = FUNCTION_OF(decoder->library, cs_malloc);
    decoder->next = FUNCTION_OF(decoder->library, cs_disasm_iter);
    decoder->registers_used = FUNCTION_OF(decoder->library, cs_regs_access);
    decoder->release = FUNCTION_OF(decoder->library, cs_free);
    decoder->close = FUNCTION_OF(decoder->library, cs_close);
    if (!start || !set || !allocate || !decoder->next || !decoder->registers_used ||
        !decoder->release || !decoder->close)
        return false;
    if (start(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
        return false;
    if (set(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        decoder->scratch = allocate(decoder->handle);
    return decoder->scratch != NULL;
}

struct decoder *decoder_open(void)
{
    void *library = dlopen(CAPSTONE_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return NULL;
    struct decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->library = library;
    if (!decoder_start(decoder)) {
        decoder_close(decoder);
        return NULL;
    }
    number_registers(decoder);
    return decoder;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->scratch)
        decoder->release(decoder->scratch, 1);
    if (decoder->handle)
        decoder->close(&decoder->handle);
    dlclose(decoder->library);
    free(decoder);
}

static struct operand operand_of(const struct decoder *decoder, const cs_insn *insn, unsigned which)
{
    if (which >= insn->detail->x86.op_count)
        return (struct operand){0};
    const cs_x86_op *from = &insn->detail->x86.operands[which];
    struct operand to = {.size = from->size, .base = BASE_NONE, .index = BASE_NONE};
    if (from->type == X86_OP_IMM) {
        to.kind = OPERAND_CONSTANT;
        to.value = from->imm;
    } else if (from->type == X86_OP_REG) {
        to.base = decoder->dwarf_number[from->reg];
        if (to.base < GENERAL_REGISTERS && from->size >= 4)
            to.kind = OPERAND_REGISTER;
    } else if (from->type == X86_OP_MEM) {
        to.kind = OPERAND_MEMORY;
        to.base = decoder->dwarf_number[from->mem.base];
        to.index = decoder->dwarf_number[from->mem.index];
        to.scale = (int8_t)from->mem.scale;
        to.value = from->mem.disp;
        if (from->mem.segment == X86_REG_FS || from->mem.segment == X86_REG_GS ||
            insn->detail->x86.addr_size != 8 || to.index > BASE_NONE)
            to.base = BASE_OPAQUE;
        if (to.base == BASE_MODULE)
            to.value += (int64_t)(insn->address + insn->size);
    }
    return to;
}

static bool in_group(const cs_insn *insn, uint8_t group)
{
    return memchr(insn->detail->groups, group, insn->detail->groups_count) != NULL;
}

static enum opcode opcode_of(const cs_insn *insn)
{
    static const struct {
        x86_insn id;
        enum opcode opcode;
    } known[] = {
        {X86_INS_MOV, OP_MOVE},  {X86_INS_MOVABS, OP_MOVE},  {X86_INS_MOVSXD, OP_SIGN_EXTEND},
        {X86_INS_ADD, OP_ADD},   {X86_INS_SUB, OP_SUBTRACT}, {X86_INS_LEA, OP_LOAD_ADDRESS},
        {X86_INS_XOR, OP_XOR},   {X86_INS_PUSH, OP_PUSH},    {X86_INS_POP, OP_POP},
        {X86_INS_CALL, OP_CALL}, {X86_INS_JMP, OP_JUMP},     {X86_INS_RET, OP_STOP},
        {X86_INS_UD2, OP_STOP},  {X86_INS_HLT, OP_STOP},     {X86_INS_INT3, OP_STOP},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (insn->id == known[i].id)
            return known[i].opcode;
    bool jumps = in_group(insn, CS_GRP_JUMP) || in_group(insn, CS_GRP_BRANCH_RELATIVE);
    return jumps ? OP_BRANCH : OP_OTHER;
}

static bool only_reads(const cs_insn *insn)
{
    static const x86_insn readers[] = {X86_INS_CMP,  X86_INS_TEST, X86_INS_BT,  X86_INS_NOP,
                                       X86_INS_IDIV, X86_INS_DIV,  X86_INS_FLD, X86_INS_PREFETCHT0};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (insn->id == readers[i])
            return true;
    return false;
}

/* Capstone's access flags have gaps, so a first operand counts as written, if in doubt. */
static uint32_t registers_written(const struct decoder *decoder, const cs_insn *insn, bool first)
{
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (decoder->registers_used(decoder->handle, insn, read, &read_count, written, &written_count))
        return UINT16_MAX;
    uint32_t mask = 0;
    for (unsigned i = 0; i < written_count; i++)
        mask |= 1U << decoder->dwarf_number[written[i]];
    const cs_x86 *x86 = &insn->detail->x86;
    bool swaps = insn->id == X86_INS_XCHG || insn->id == X86_INS_XADD;
    for (unsigned i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_REG && (swaps || (first && i == 0)))
            mask |= 1U << decoder->dwarf_number[x86->operands[i].reg];
    if (insn->id == X86_INS_CMPXCHG)
        mask |= 1U << DWARF_RAX;
    if (insn->id == X86_INS_SYSCALL)
        mask |= 1U << DWARF_RAX | 1U << DWARF_RCX | 1U << DWARF_R11;
    return mask & UINT16_MAX;
}

static void simplify(const cs_insn *insn, struct instruction *out)
{
    bool control = out->opcode >= OP_CALL;
    if (control || out->opcode == OP_PUSH)
        out->source = out->target;
    if (control || out->opcode == OP_PUSH || only_reads(insn))
        out->target = (struct operand){0};
    if (insn->id == X86_INS_XCHG && out->source.kind == OPERAND_MEMORY)
        out->target = out->source;
    if (insn->detail->x86.prefix[0] == X86_PREFIX_REP && out->target.kind == OPERAND_MEMORY &&
        out->target.base == DWARF_RDI)
        out->target.base = BASE_OPAQUE; /* a string instruction: its extent is not known */
    bool binary = out->opcode >= OP_MOVE && out->opcode <= OP_XOR;
    if (binary && (!out->target.kind || !out->source.kind || out->target.size < 4))
        out->opcode = OP_OTHER;
}

size_t decoder_read(struct decoder *decoder, const unsigned char *bytes, size_t size,
                    uint64_t offset, struct instruction steps[MAX_STEPS])
{
    cs_insn *insn = decoder->scratch;
    if (!decoder->next(decoder->handle, &bytes, &size, &offset, insn))
        return 0;
    struct instruction *instruction = steps;
    *instruction = (struct instruction){.offset = insn->address,
                                        .length = (uint8_t)insn->size,
                                        .opcode = opcode_of(insn),
                                        .target = operand_of(decoder, insn, 0),
                                        .source = operand_of(decoder, insn, 1)};
    bool writes_first = instruction->opcode < OP_CALL && instruction->opcode != OP_PUSH;
    instruction->written = registers_written(decoder, insn, writes_first && !only_reads(insn));
    if (instruction->opcode == OP_CALL)
        instruction->written = UINT16_MAX & ~(REGISTERS_CALLEE_SAVED | 1U << DWARF_RSP);
    simplify(insn, instruction);
    return 1;
}

#else

struct decoder *decoder_open(void)
{
    return NULL;
}

void decoder_close(struct decoder *decoder)
{
    (void)decoder;
}

size_t decoder_read(struct decoder *decoder, const unsigned char *bytes, size_t size,
                    uint64_t offset, struct instruction steps[MAX_STEPS])
{
    (void)decoder, (void)bytes, (void)size, (void)offset, (void)steps;
    return 0;
}

#endif
