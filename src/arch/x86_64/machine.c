#include "sampler/capture/machine.h"

#include "base/hash.h"

#include <elf.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* The kernel's own results for an interrupted call, which only a tracer or a core file sees. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

static const unsigned argument_registers[SYSCALL_ARGUMENT_COUNT] = {
    DWARF_RDI, DWARF_RSI, DWARF_RDX, DWARF_R10, DWARF_R8, DWARF_R9,
};

/* The XSAVE area holds x87, SSE, AVX, AVX-512 and AMX, and starts with `floating`. */
static bool read_extended(pid_t tid, struct machine_state *state)
{
    /* The bytes between say which parts are in use, which changes with no change of a value. */
    enum { REGISTERS_BEGIN = 32, REGISTERS_END = 416, EXTENSIONS_BEGIN = 576 };
    _Alignas(64) unsigned char area[16 << 10];
    struct iovec space = {area, sizeof area};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &space) != 0 &&
        ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &space) != 0)
        return false;
    memcpy(&state->floating, area, sizeof state->floating);
    state->extended_hash = hash_bytes(0, area + REGISTERS_BEGIN, REGISTERS_END - REGISTERS_BEGIN);
    if (space.iov_len > EXTENSIONS_BEGIN)
        state->extended_hash = hash_bytes(state->extended_hash, area + EXTENSIONS_BEGIN,
                                          space.iov_len - EXTENSIONS_BEGIN);
    return true;
}

bool machine_read(pid_t tid, struct machine_state *state)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, &state->general) == 0 && read_extended(tid, state);
}

void machine_hide_interruption(pid_t tid, struct machine_state *state)
{
    struct user_regs_struct *general = &state->general;
    if ((long)general->rax != -EINTR || !syscall_facts((long)general->orig_rax)->repeatable)
        return;
    general->rax = (unsigned long)-ERESTARTNOHAND;
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), general->rax);
}

static bool was_interrupted(const struct user_regs_struct *general)
{
    long result = (long)general->rax;
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

long machine_finished_syscall(const struct machine_state *state)
{
    long number = (long)state->general.orig_rax;
    return number >= 0 && !was_interrupted(&state->general) ? number : NO_SYSCALL;
}

void machine_fill_snapshot(const struct machine_state *state, struct snapshot *snapshot)
{
    const struct user_regs_struct *general = &state->general;
    snapshot->source = SNAPSHOT_STOPPED;
    snapshot->registers = (struct registers){
        .value = {general->rax, general->rdx, general->rcx, general->rbx, general->rsi,
                  general->rdi, general->rbp, general->rsp, general->r8, general->r9, general->r10,
                  general->r11, general->r12, general->r13, general->r14, general->r15,
                  general->rip},
        .known = (1U << REGISTER_COUNT) - 1,
    };
    snapshot->thread_pointer = general->fs_base;
    snapshot->extended_hash = state->extended_hash;
    memcpy(snapshot->vectors, state->floating.xmm_space, sizeof snapshot->vectors);

    long number = (long)general->orig_rax;
    snapshot->syscall = number >= 0 && was_interrupted(general) ? number : NO_SYSCALL;
    machine_read_syscall_arguments(snapshot);
}

void machine_load_syscall_registers(struct snapshot *snapshot)
{
    for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        registers_set(&snapshot->registers, argument_registers[i], snapshot->syscall_arguments[i]);
}

long machine_syscall_from_code(const struct snapshot *snapshot)
{
    enum { MOV_EAX = 0xb8, MOV_SIZE = 5, SYSCALL_SIZE = 2 };
    unsigned char code[32];
    uint64_t end = snapshot->registers.value[REGISTER_PC] - SYSCALL_SIZE;
    if (!process_read(snapshot->process, end - sizeof code, code, sizeof code))
        return NO_SYSCALL;
    for (int at = sizeof code - MOV_SIZE; at >= 0; at--) {
        uint32_t number;
        memcpy(&number, code + at + 1, sizeof number);
        if (code[at] == MOV_EAX && syscall_facts(number)->name)
            return number;
    }
    return NO_SYSCALL;
}

long machine_syscall_just_left(const struct snapshot *snapshot)
{
    /* The instruction leaves its return address in rcx. */
    const uint64_t *value = snapshot->registers.value;
    return value[DWARF_RCX] == value[REGISTER_PC] ? machine_syscall_from_code(snapshot)
                                                  : NO_SYSCALL;
}

void machine_read_syscall_arguments(struct snapshot *snapshot)
{
    for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        snapshot->syscall_arguments[i] = snapshot->registers.value[argument_registers[i]];
}

bool machine_is_at_bulk_move(const struct snapshot *snapshot)
{
    static const unsigned char sse_moves[] = {0x10, 0x11, 0x18, 0x28, 0x29, 0x2b, 0x6f, 0x7f, 0xe7};
    enum { REP = 0xf3, OPERAND_SIZE = 0x66, ESCAPE = 0x0f, MOVSB = 0xa4, MOVS = 0xa5 };
    enum { VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62 };
    unsigned char code[4];
    if (!process_read(snapshot->process, snapshot->registers.value[REGISTER_PC], code, sizeof code))
        return false;
    size_t at = code[0] == REP || code[0] == OPERAND_SIZE;
    at += code[at] >> 4 == 4; /* REX */
    if (code[at] == ESCAPE)
        return memchr(sse_moves, code[at + 1], sizeof sse_moves) != NULL;
    return (code[0] == REP && (code[at] == MOVSB || code[at] == MOVS)) || code[0] == VEX2 ||
           code[0] == VEX3 || code[0] == EVEX;
}
