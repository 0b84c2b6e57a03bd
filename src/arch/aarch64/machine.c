#include "arch/machine.h"

#include "arch/perf.h"
#include "base/hash.h"
#include "interruption.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { PSTATE_SINGLE_STEP = 1 << 21 };

const unsigned machine_syscall_registers[SYSCALL_ARGUMENT_COUNT] = {0, 1, 2, 3, 4, 5};

/* ptrace, perf and signal frames all list the registers in DWARF's order. */
static struct registers registers_of(const void *values)
{
    struct registers registers = {.known = (UINT64_C(1) << REGISTER_COUNT) - 1};
    memcpy(registers.value, values, sizeof registers.value);
    return registers;
}

const uint64_t perf_register_mask = (UINT64_C(1) << REGISTER_COUNT) - 1;

struct registers perf_registers(const uint64_t values[REGISTER_COUNT])
{
    return registers_of(values);
}

const uint64_t perf_call_mask = ((1 << REGISTER_ARGUMENTS) - 1) | UINT64_C(1) << DWARF_SP;

uint64_t perf_call_registers(const uint64_t values[PERF_CALL_REGISTERS],
                             uint64_t arguments[REGISTER_ARGUMENTS])
{
    memcpy(arguments, values, REGISTER_ARGUMENTS * sizeof *arguments);
    return values[REGISTER_ARGUMENTS];
}

/*
 * Before a stop or a dump the kernel forgets that the thread is in a call, and steps back to the
 * svc if the call is to be repeated. So only the code tells. Here the pc is put after the svc in
 * any case, where /proc has it.
 */
static void find_syscall(struct machine_state *state, uint32_t previous, uint32_t next)
{
    uint64_t *values = state->registers.value;
    const long number = (int)values[DWARF_X8] < 0 ? NO_SYSCALL : (int)values[DWARF_X8];
    if (next == INSTRUCTION_SVC) {
        state->syscall = number;
        values[DWARF_PC] += INSTRUCTION_BYTES;
    } else if (previous == INSTRUCTION_SVC) {
        *((long)values[DWARF_X0] == -EINTR ? &state->syscall : &state->finished_syscall) = number;
    }
}

static struct machine_state state_of(const void *general)
{
    return (struct machine_state){
        .registers = registers_of(general), .syscall = NO_SYSCALL, .finished_syscall = NO_SYSCALL};
}

struct machine_state machine_from_core(const struct elf_prstatus *status)
{
    return state_of(&status->pr_reg);
}

void machine_add_core_note(struct machine_state *state, uint32_t type, const void *bytes,
                           size_t size)
{
    if (type == NT_FPREGSET && size >= sizeof state->vectors)
        memcpy(state->vectors, bytes, sizeof state->vectors);
    if (type == NT_ARM_TLS && size >= sizeof state->thread_pointer)
        memcpy(&state->thread_pointer, bytes, sizeof state->thread_pointer);
}

static uint32_t instruction_at(memory_reader *reader, struct process *process, uint64_t address)
{
    uint32_t instruction;
    return reader(process, address, &instruction, sizeof instruction) ? instruction : 0;
}

void machine_finish_core(memory_reader *reader, struct process *process,
                         struct machine_state *state)
{
    const uint64_t pc = state->registers.value[DWARF_PC];
    find_syscall(state, instruction_at(reader, process, pc - INSTRUCTION_BYTES),
                 instruction_at(reader, process, pc));
}

/* An aligned word never reaches into another page. All ones if it cannot be read. */
static uint32_t peek_instruction(pid_t tid, uint64_t address)
{
    const uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address & ~UINT64_C(7), NULL);
    return (uint32_t)(word >> (address & 4) * 8);
}

/* What SVE adds to the vector registers: their upper parts, and the predicates. A system call
 * clears these and the kernel then leaves them out, so zeroes must not count. */
static uint64_t hash_scalable(uint64_t hash, pid_t tid)
{
    enum { NOTE_SVE = 0x405, HAS_SVE_REGISTERS = 1, MOST_VECTOR_BYTES = 256, PREDICATES = 17 };
    struct {
        uint32_t size, most_size;
        uint16_t vector_bytes, most_vector_bytes, flags, reserved;
        unsigned char bytes[(VECTOR_REGISTER_COUNT * 8 + PREDICATES) * MOST_VECTOR_BYTES / 8];
    } area;
    struct iovec space = {&area, sizeof area};
    if (ptrace(PTRACE_GETREGSET, tid, NOTE_SVE, &space) != 0 || !(area.flags & HAS_SVE_REGISTERS) ||
        area.vector_bytes > MOST_VECTOR_BYTES)
        return hash;
    const size_t width = area.vector_bytes, vectors_end = VECTOR_REGISTER_COUNT * width;
    for (size_t i = 0; i < vectors_end + PREDICATES * width / 8; i++)
        if (area.bytes[i] && (i >= vectors_end || i % width >= 16))
            hash = hash_mix(hash, i << 8 | area.bytes[i]);
    return hash;
}

bool machine_read(pid_t tid, struct machine_state *state)
{
    struct user_regs_struct general;
    struct user_fpsimd_struct vectors;
    if (!register_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &general, sizeof general))
        return false;
    *state = state_of(&general);
    state->is_stepping = general.pstate & PSTATE_SINGLE_STEP;
    find_syscall(state, peek_instruction(tid, general.pc - INSTRUCTION_BYTES),
                 peek_instruction(tid, general.pc));
    if (!register_set(PTRACE_GETREGSET, tid, NT_ARM_TLS, &state->thread_pointer,
                      sizeof state->thread_pointer) ||
        !register_set(PTRACE_GETREGSET, tid, NT_PRFPREG, &vectors, sizeof vectors))
        return false;
    memcpy(state->vectors, vectors.vregs, sizeof state->vectors);
    state->extended_hash = hash_scalable(hash_bytes(0, state->vectors, sizeof state->vectors), tid);
    return true;
}

bool machine_has_left_syscall(memory_reader *reader, struct process *process,
                              const struct registers *registers)
{
    return instruction_at(reader, process, registers->value[DWARF_PC] - INSTRUCTION_BYTES) ==
           INSTRUCTION_SVC;
}

long machine_syscall_before(memory_reader *reader, struct process *process, uint64_t pc,
                            bool (*is_known)(long number))
{
    const uint32_t mov_to_x8 = 0x52800008, any_width_and_number = 0x801fffe0;
    uint32_t code[12];
    if (!reader(process, pc - INSTRUCTION_BYTES - sizeof code, code, sizeof code))
        return NO_SYSCALL;
    for (size_t i = sizeof code / sizeof *code; i-- > 0;) {
        const long number = code[i] >> 5 & 0xffff;
        if ((code[i] & ~any_width_and_number) == mov_to_x8 && is_known(number))
            return number;
    }
    return NO_SYSCALL;
}

bool machine_is_bulk_move(memory_reader *reader, struct process *process, uint64_t pc)
{
    static const struct {
        uint32_t mask, value;
    } kinds[] = {
        {0x0e000000, 0x0c000000}, /* a load or store of vector registers */
        {0x3a000000, 0x28000000}, /* of a pair of registers */
        {0x1e000000, 0x04000000}, /* anything of SVE */
        {0xfb200c00, 0x19000400}, /* the instructions that copy and set memory */
        {0xffffffe0, 0xd50b7420}, /* dc zva, which clears a block */
    };
    const uint32_t instruction = instruction_at(reader, process, pc);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if ((instruction & kinds[i].mask) == kinds[i].value)
            return true;
    return false;
}

/* The kernel's trampoline has no unwind tables, or wrong ones before Linux 5.8. */
bool machine_leave_signal_frame(memory_reader *reader, struct process *process,
                                struct registers *registers)
{
    const uint32_t trampoline[] = {0xd2801168 /* mov x8, #SYS_rt_sigreturn */, INSTRUCTION_SVC};
    uint32_t code[2];
    uint64_t saved[REGISTER_COUNT];
    const size_t place = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    if (!reader(process, registers->value[DWARF_PC], code, sizeof code) ||
        memcmp(code, trampoline, sizeof code) != 0 ||
        !reader(process, registers->value[DWARF_SP] + place, saved, sizeof saved))
        return false;
    *registers = registers_of(saved);
    return true;
}
