#include "arch/machine.h"

#include "arch/perf.h"
#include "base/hash.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/* The kernel's own results for an interrupted call, which only a tracer or a core file sees. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

const unsigned machine_syscall_registers[SYSCALL_ARGUMENT_COUNT] = {
    DWARF_RDI, DWARF_RSI, DWARF_RDX, DWARF_R10, DWARF_R8, DWARF_R9,
};

const uint64_t perf_register_mask = ((UINT64_C(2) << PERF_REG_X86_IP) - 1) | UINT64_C(0xff)
                                                                                 << PERF_REG_X86_R8;

struct registers perf_registers(const uint64_t values[REGISTER_COUNT])
{
    /* In the order of perf's numbers: AX to IP, then R8 to R15. */
    static const unsigned dwarf_numbers[REGISTER_COUNT] = {
        DWARF_RAX, DWARF_RBX, DWARF_RCX, DWARF_RDX, DWARF_RSI, DWARF_RDI,
        DWARF_RBP, DWARF_RSP, DWARF_RIP, DWARF_R8,  DWARF_R9,  DWARF_R10,
        DWARF_R11, DWARF_R12, DWARF_R13, DWARF_R14, DWARF_R15,
    };
    struct registers registers = {0};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers_set(&registers, dwarf_numbers[i], values[i]);
    return registers;
}

const uint64_t perf_call_mask = 1 << PERF_REG_X86_CX | 1 << PERF_REG_X86_DX | 1 << PERF_REG_X86_SI |
                                1 << PERF_REG_X86_DI | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_R8 |
                                1 << PERF_REG_X86_R9;

uint64_t perf_call_registers(const uint64_t values[PERF_CALL_REGISTERS],
                             uint64_t arguments[REGISTER_ARGUMENTS])
{
    enum { CX, DX, SI, DI, SP, R8, R9 };
    static const unsigned order[REGISTER_ARGUMENTS] = {DI, SI, DX, CX, R8, R9};
    for (size_t i = 0; i < REGISTER_ARGUMENTS; i++)
        arguments[i] = values[order[i]];
    return values[SP];
}

static struct machine_state state_of(const struct user_regs_struct *general)
{
    long number = (long)general->orig_rax;
    long result = (long)general->rax;
    bool was_interrupted =
        result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
    return (struct machine_state){
        .registers.value = {general->rax, general->rdx, general->rcx, general->rbx, general->rsi,
                            general->rdi, general->rbp, general->rsp, general->r8, general->r9,
                            general->r10, general->r11, general->r12, general->r13, general->r14,
                            general->r15, general->rip},
        .registers.known = (1U << REGISTER_COUNT) - 1,
        .thread_pointer = general->fs_base,
        .syscall = number >= 0 && was_interrupted ? number : NO_SYSCALL,
        .finished_syscall = number >= 0 && !was_interrupted ? number : NO_SYSCALL,
    };
}

struct machine_state machine_from_core(const struct elf_prstatus *status)
{
    struct user_regs_struct general;
    memcpy(&general, &status->pr_reg, sizeof general);
    return state_of(&general);
}

void machine_add_core_note(struct machine_state *state, uint32_t type, const void *bytes,
                           size_t size)
{
    if (type == NT_FPREGSET && size >= sizeof(struct user_fpregs_struct))
        memcpy(state->vectors, (const char *)bytes + offsetof(struct user_fpregs_struct, xmm_space),
               sizeof state->vectors);
}

void machine_finish_core(memory_reader *reader, struct process *process,
                         struct machine_state *state)
{
    (void)reader, (void)process, (void)state;
}

/* The XSAVE area holds x87, SSE, AVX, AVX-512 and AMX, and starts with user_fpregs_struct. */
static bool read_extended(pid_t tid, struct machine_state *state)
{
    /* The bytes between say which parts are in use, which changes with no change of a value. */
    enum { REGISTERS_BEGIN = 32, REGISTERS_END = 416, EXTENSIONS_BEGIN = 576 };
    _Alignas(64) unsigned char area[16 << 10];
    struct iovec space = {area, sizeof area};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &space) != 0 &&
        ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &space) != 0)
        return false;
    machine_add_core_note(state, NT_FPREGSET, area, sizeof area);
    state->extended_hash = hash_bytes(0, area + REGISTERS_BEGIN, REGISTERS_END - REGISTERS_BEGIN);
    if (space.iov_len > EXTENSIONS_BEGIN)
        state->extended_hash = hash_bytes(state->extended_hash, area + EXTENSIONS_BEGIN,
                                          space.iov_len - EXTENSIONS_BEGIN);
    return true;
}

bool machine_read(pid_t tid, struct machine_state *state)
{
    struct user_regs_struct general;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &general) != 0)
        return false;
    *state = state_of(&general);
    return read_extended(tid, state);
}

void machine_hide_interruption(pid_t tid, struct machine_state *state)
{
    uint64_t *result = &state->registers.value[DWARF_RAX];
    if ((long)*result != -EINTR)
        return;
    *result = (uint64_t)-ERESTARTNOHAND;
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), *result);
}

/* No call is ever rewound here. */
void machine_show_interruption(pid_t tid)
{
    (void)tid;
}

bool machine_has_left_syscall(memory_reader *reader, struct process *process,
                              const struct registers *registers)
{
    (void)reader, (void)process;
    /* The instruction leaves its return address in rcx. */
    return registers->value[DWARF_RCX] == registers->value[REGISTER_PC];
}

long machine_syscall_before(memory_reader *reader, struct process *process, uint64_t pc,
                            bool (*is_known)(long number))
{
    enum { MOV_EAX = 0xb8, MOV_SIZE = 5, SYSCALL_SIZE = 2 };
    unsigned char code[32];
    if (!reader(process, pc - SYSCALL_SIZE - sizeof code, code, sizeof code))
        return NO_SYSCALL;
    for (int at = sizeof code - MOV_SIZE; at >= 0; at--) {
        uint32_t number;
        memcpy(&number, code + at + 1, sizeof number);
        if (code[at] == MOV_EAX && is_known(number))
            return number;
    }
    return NO_SYSCALL;
}

bool machine_is_bulk_move(memory_reader *reader, struct process *process, uint64_t pc)
{
    static const unsigned char sse_moves[] = {0x10, 0x11, 0x18, 0x28, 0x29, 0x2b, 0x6f, 0x7f, 0xe7};
    enum { REP = 0xf3, OPERAND_SIZE = 0x66, ESCAPE = 0x0f, MOVSB = 0xa4, MOVS = 0xa5 };
    enum { VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62 };
    unsigned char code[4];
    if (!reader(process, pc, code, sizeof code))
        return false;
    size_t at = code[0] == REP || code[0] == OPERAND_SIZE;
    at += code[at] >> 4 == 4; /* REX */
    if (code[at] == ESCAPE)
        return memchr(sse_moves, code[at + 1], sizeof sse_moves) != NULL;
    return (code[0] == REP && (code[at] == MOVSB || code[at] == MOVS)) || code[0] == VEX2 ||
           code[0] == VEX3 || code[0] == EVEX;
}

/* The C library's trampoline has unwind tables. */
bool machine_leave_signal_frame(memory_reader *reader, struct process *process,
                                struct registers *registers)
{
    (void)reader, (void)process, (void)registers;
    return false;
}
