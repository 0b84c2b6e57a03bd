#include "sampler/unwind/unwind.h"

#include "arch/machine.h"
#include "arch/recover.h"
#include "runtimes/mpi_names.h"
#include "runtimes/position.h"
#include "sampler/unwind/frame_record.h"
#include "sampler/unwind/last_resort.h"
#include "symbols/expression.h"

enum { FRAME_LIMIT = 1 << 19 };

enum step { STEP_MADE, STEP_OUT_OF_HANDLER, STEP_GUESSED, STEP_OUTERMOST, STEP_FAILED };

struct walk {
    const struct snapshot *snapshot;
    size_t most_reads_past_copy;
    struct unwind_result result;
};

struct pc_info *frame_pc_info(const struct native_frame *frame)
{
    const struct loaded_module *module = frame->module;
    return module ? pc_cache_find(module->pc_cache, frame->lookup_pc - module->bias) : NULL;
}

static bool read_saved(void *context, uint64_t address, void *buffer, size_t size)
{
    struct walk *walk = context;
    const struct snapshot *snapshot = walk->snapshot;
    uint64_t position = address - snapshot->stack_start;
    if (position < snapshot->stack_size && snapshot->stack_size - position >= size) {
        memcpy(buffer, snapshot->stack + position, size);
        return true;
    }
    if (address >= snapshot->stack_start && address < snapshot->stack_end &&
        ++walk->result.reads_past_copy > walk->most_reads_past_copy)
        return false;
    return snapshot_read(snapshot, address, buffer, size);
}

/* The value that a rule other than CFI_SAME yields. */
static bool apply_rule(const struct cfi_rule *rule, struct expression_inputs *inputs,
                       uint64_t *value)
{
    uint64_t offset = (uint64_t)(int64_t)rule->offset;
    if (rule->kind == CFI_AT_CFA)
        return read_saved(inputs->context, inputs->cfa + offset, value, sizeof *value);
    if (rule->kind == CFI_REGISTER) {
        bool is_known = registers_has(inputs->registers, rule->number);
        inputs->lacked_register |= !is_known;
        *value = is_known ? inputs->registers->value[rule->number] + offset : 0;
        return is_known;
    }
    if (!rule->operations)
        return false;
    /* Expressions occur only in signal frames, PLT entries, realigned stacks and assembly. */
    struct location result = expression_run(inputs, rule->operations, rule->operation_count);
    *value = result.address;
    return result.in_memory && (rule->kind == CFI_EXPRESSION ||
                                read_saved(inputs->context, result.address, value, sizeof *value));
}

static size_t read_some(const void *context, uint64_t address, void *buffer, size_t size)
{
    const struct snapshot *snapshot = context;
    if (address - snapshot->stack_start >= snapshot->stack_size)
        return process_read_some(snapshot->process, address, buffer, size);
    return snapshot_read(snapshot, address, buffer, size) ? size : 0;
}

static bool is_executable(const void *context, uint64_t address)
{
    const struct snapshot *snapshot = context;
    const struct mapping *mapping = process_mapping_at(snapshot->process, address);
    return mapping && mapping->executable;
}

static struct frame_recovery recovery_of(const struct snapshot *snapshot,
                                         const struct native_frame *frame)
{
    size_t stored = 0;
    const unsigned char *code = NULL;
    const struct pc_info *info = frame_pc_info(frame);
    const struct object_symbol own = info ? info->symbol : (struct object_symbol){0};
    if (own.name)
        code = object_bytes_at(frame->module->object, own.start, &stored);
    return (struct frame_recovery){
        .pc = frame->pc,
        .lookup_pc = frame->lookup_pc,
        .sp = frame->sp,
        .function_start = own.name ? frame->module->bias + own.start : 0,
        .code = code,
        .code_size = stored < own.size ? stored : own.size,
        .stack_copy_end = snapshot->stack_start + snapshot->stack_size,
        .context = snapshot,
        .read = read_some,
        .is_executable = is_executable,
    };
}

/* /proc does not give a sleeper's frame pointer. */
static bool recover_frame_pointer(const struct snapshot *snapshot, const struct native_frame *frame,
                                  const struct pc_info *info, struct registers *registers)
{
    if (info->cfa.kind != CFI_REGISTER || info->cfa.number != REGISTER_FP)
        return false;
    int64_t lowest_saved = 0;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (info->registers[i].kind == CFI_AT_CFA && info->registers[i].offset < lowest_saved)
            lowest_saved = info->registers[i].offset;
    struct frame_recovery recovery = recovery_of(snapshot, frame);
    uint64_t cfa;
    if (!recover_cfa(&recovery, (uint64_t)-lowest_saved, &cfa))
        return false;
    registers_set(registers, REGISTER_FP, cfa - (uint64_t)(int64_t)info->cfa.offset);
    return true;
}

/* A perf sample has nothing below the stack pointer. The tables point there only in an epilogue,
 * for a register that has been popped and so holds the caller's value again. */
static bool is_unchanged(const struct snapshot *snapshot, const struct cfi_rule *saved,
                         uint64_t cfa)
{
    uint64_t address = cfa + (uint64_t)(int64_t)saved->offset;
    return saved->kind == CFI_SAME ||
           (saved->kind == CFI_AT_CFA && snapshot->source == SNAPSHOT_PROFILED &&
            address < snapshot->stack_start && snapshot->stack_start - address <= STACK_RED_ZONE);
}

static enum step step_by_tables(struct walk *walk, const struct native_frame *frame,
                                const struct pc_info *info, struct registers *registers)
{
    struct expression_inputs inputs = {.registers = registers, .context = walk, .read = read_saved};
    if (!apply_rule(&info->cfa, &inputs, &inputs.cfa)) {
        walk->result.lacked_register |= inputs.lacked_register;
        if (!recover_frame_pointer(walk->snapshot, frame, info, registers) ||
            !apply_rule(&info->cfa, &inputs, &inputs.cfa))
            return STEP_FAILED;
    }
    struct registers caller = {.known = 0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct cfi_rule *saved = &info->registers[number];
        uint64_t value = registers->value[number];
        if (is_unchanged(walk->snapshot, saved, inputs.cfa)
                ? registers_has(registers, number)
                : saved->kind && apply_rule(saved, &inputs, &value))
            registers_set(&caller, number, value);
    }
    registers_set(&caller, REGISTER_SP, inputs.cfa);
    if (!registers_has(&caller, REGISTER_PC)) {
        walk->result.lacked_register |= inputs.lacked_register;
        return STEP_FAILED;
    }
    caller.value[REGISTER_PC] = abi_code_address(caller.value[REGISTER_PC]);
    *registers = caller;
    return STEP_MADE;
}

static enum step step_without_tables(struct walk *walk, const struct native_frame *frame,
                                     struct registers *registers)
{
    const bool has_fp = registers_has(registers, REGISTER_FP);
    walk->result.lacked_register |= !has_fp;
    struct frame_recovery recovery = recovery_of(walk->snapshot, frame);
    /* A frame record does not give the stack pointer, on which the code's evidence rests. */
    if (!(CPU_HAS_LINK_REGISTER && frame->is_guessed) && recover_caller(&recovery, registers))
        return STEP_MADE;
    const bool is_guessed =
        CPU_HAS_LINK_REGISTER
            ? has_fp && frame_record_step(walk->snapshot, &recovery, registers->value[REGISTER_FP],
                                          registers)
            : last_resort_step(&recovery, registers);
    return is_guessed ? STEP_GUESSED : STEP_FAILED;
}

/* /proc does not give a sleeper's link register. */
static enum step step_without_link(struct walk *walk, const struct native_frame *frame,
                                   const struct pc_info *info, struct registers *registers)
{
    if (!CPU_HAS_LINK_REGISTER || frame != walk->snapshot->frames ||
        info->registers[REGISTER_PC].kind != CFI_REGISTER || info->cfa.number != REGISTER_SP)
        return STEP_FAILED;
    struct frame_recovery recovery = recovery_of(walk->snapshot, frame);
    const uint64_t cfa = frame->sp + (uint64_t)(int64_t)info->cfa.offset;
    return frame_record_step_from_leaf(walk->snapshot, &recovery, cfa, registers) ? STEP_GUESSED
                                                                                  : STEP_FAILED;
}

/* Replaces `registers` by those of the frame's caller. */
static enum step unwind_step(struct walk *walk, const struct native_frame *frame,
                             const struct pc_info *info, struct registers *registers)
{
    const bool has_tables = info && info->has_cfi;
    if ((!has_tables || info->is_signal_return) &&
        machine_leave_signal_frame(process_read, walk->snapshot->process, registers))
        return STEP_OUT_OF_HANDLER;
    if (!has_tables)
        return step_without_tables(walk, frame, registers);
    if (info->registers[REGISTER_PC].kind == CFI_UNKNOWN)
        return STEP_OUTERMOST;
    if (step_by_tables(walk, frame, info, registers) == STEP_FAILED)
        return step_without_link(walk, frame, info, registers);
    return STEP_MADE;
}

static void frame_name(struct native_frame *frame, struct object_symbol symbol)
{
    if (!symbol.name)
        return;
    frame->symbol = symbol.name;
    frame->symbol_start = frame->module->bias + symbol.start;
    frame->symbol_size = symbol.size;
}

/* False when the address is no code: the tables were wrong, or the stack is corrupt. */
static bool frame_locate(const struct snapshot *snapshot, struct native_frame *frame,
                         const struct pc_info **info)
{
    *info = NULL;
    if (!is_executable(snapshot, frame->lookup_pc))
        return false;
    frame->module = process_module_at(snapshot->process, frame->lookup_pc);
    *info = frame_pc_info(frame);
    if (*info && (*info)->is_signal_return && frame->lookup_pc != frame->pc) {
        /* No call leads to the signal trampoline: the handler returns to its first byte. */
        frame->lookup_pc = frame->pc;
        *info = frame_pc_info(frame);
    }
    if (*info)
        frame_name(frame, (*info)->symbol);
    return true;
}

/* A public MPI function that ends in a jump lends its name to the frame that took its place: the
 * first one in the library. Further in, the same code may be serving another call. */
static void name_mpi_entry(struct native_frame *frame, const struct native_frame *caller)
{
    const struct loaded_module *module = frame->module;
    if (!module || module->runtime->role != ROLE_MPI || caller->module == module ||
        (caller->module && caller->module->runtime->role == ROLE_TRANSPORT))
        return;
    struct mpi_symbol own = mpi_symbol_parse(frame->symbol, module->path);
    if (!own.call || own.binding == BINDING_INNER)
        frame_name(frame, pc_cache_mpi_entry(module->pc_cache, frame->lookup_pc - module->bias));
}

/* A thread's first function may lack the mark that the tables should give it. */
static bool is_entry_point(const struct native_frame *frame)
{
    static const char *const names[] = {"_start", "_dl_start_user", "__start_context"};
    for (size_t i = 0; frame->symbol && i < COUNT_OF(names); i++)
        if (strcmp(frame->symbol, names[i]) == 0)
            return true;
    return false;
}

/* A wrong guess hardly ever leads on to the thread's entry point. */
static void drop_unconfirmed_guesses(struct snapshot *snapshot)
{
    for (size_t i = 1; i < snapshot->frame_count && !snapshot->is_complete; i++) {
        if (snapshot->frames[i].is_guessed) {
            snapshot->frame_count = i;
            snapshot->frames[i - 1].cfa = 0;
        }
    }
}

struct unwind_result unwind_snapshot(struct snapshot *snapshot, size_t most_reads_past_copy)
{
    struct walk walk = {.snapshot = snapshot, .most_reads_past_copy = most_reads_past_copy};
    snapshot->frame_count = 0;
    snapshot->is_complete = false;
    struct registers registers = snapshot->registers;
    bool was_interrupted = true;
    enum step step = STEP_MADE;
    while (snapshot->source != SNAPSHOT_NONE && snapshot->frame_count < FRAME_LIMIT) {
        uint64_t pc = registers.value[REGISTER_PC];
        struct native_frame found = {.pc = pc,
                                     .lookup_pc = pc - !was_interrupted,
                                     .sp = registers.value[REGISTER_SP],
                                     .is_guessed = step == STEP_GUESSED};
        const struct pc_info *info;
        if (!frame_locate(snapshot, &found, &info) && !was_interrupted)
            break;
        snapshot->frames = array_grow(snapshot->frames, &snapshot->frame_capacity,
                                      snapshot->frame_count + 1, sizeof found);
        struct native_frame *frame = &snapshot->frames[snapshot->frame_count++];
        *frame = found;
        if (snapshot->frame_count > 1)
            name_mpi_entry(frame - 1, frame);
        step = is_entry_point(frame) ? STEP_OUTERMOST : unwind_step(&walk, frame, info, &registers);
        frame->is_signal_return = step == STEP_OUT_OF_HANDLER || (info && info->is_signal_return);
        snapshot->is_complete = step == STEP_OUTERMOST;
        if (step > STEP_GUESSED) {
            frame->cfa = snapshot->is_complete ? frame->sp : 0;
            break;
        }
        /* Only a signal moves to another stack, and only vfork has a frame of no size. */
        if (!frame->is_signal_return && registers.value[REGISTER_SP] < frame->sp + !was_interrupted)
            break;
        frame->cfa = registers.value[REGISTER_SP];
        was_interrupted = frame->is_signal_return;
    }
    drop_unconfirmed_guesses(snapshot);
    return walk.result;
}

void frame_cursor_registers(struct frame_cursor *cursor, const struct snapshot *snapshot,
                            size_t index, struct registers *registers)
{
    struct walk walk = {.snapshot = snapshot, .most_reads_past_copy = SIZE_MAX};
    struct registers *current = &cursor->registers;
    if (cursor->index == 0)
        *current = snapshot->registers;
    for (; cursor->index < index; cursor->index++) {
        const struct native_frame *frame = &snapshot->frames[cursor->index];
        /* Memory outside the copy may have changed since the frames were found. */
        if (unwind_step(&walk, frame, frame_pc_info(frame), current) > STEP_GUESSED ||
            current->value[REGISTER_SP] != frame[1].sp ||
            current->value[REGISTER_PC] != frame[1].pc)
            current->known = 0;
        registers_set(current, REGISTER_SP, frame[1].sp);
        registers_set(current, REGISTER_PC, frame[1].pc);
    }
    *registers = *current;
    const struct native_frame *frame = &snapshot->frames[index];
    const struct pc_info *info = frame_pc_info(frame);
    if (frame->cfa && info && info->cfa.kind == CFI_REGISTER &&
        info->registers[REGISTER_PC].kind != CFI_UNKNOWN)
        registers_set(registers, info->cfa.number,
                      frame->cfa - (uint64_t)(int64_t)info->cfa.offset);
}

void snapshot_frame_registers(const struct snapshot *snapshot, size_t index,
                              struct registers *registers)
{
    frame_cursor_registers(&(struct frame_cursor){0}, snapshot, index, registers);
}

struct thread_position thread_position(const struct snapshot *snapshot)
{
    bool is_first_thread = snapshot->tid == process_pid(snapshot->process);
    size_t first_own = snapshot->frame_count;
    struct position at = {0};
    const struct pc_cache *mpi_file = NULL; /* that of the MPI call that the thread is in */
    bool is_helper = false;
    for (size_t i = snapshot->frame_count; i-- > 0 && !at.is_final && !is_helper;) {
        const struct native_frame *frame = &snapshot->frames[i];
        const struct pc_info *info = frame_pc_info(frame);
        /* MPI may be linked into the application's file, and so may what it waits in. */
        if (info && at.in_mpi &&
            (frame->module->pc_cache == mpi_file ||
             (info->may_be_runtime && !runtime_is_opaque(info->owner))))
            continue;
        bool was_in_mpi = at.in_mpi;
        if (position_enter(&at, info ? info->owner : runtime_of_file(NULL)))
            first_own = i;
        else if (info && !was_in_mpi)
            mpi_file = frame->module->pc_cache;
        is_helper = !is_first_thread && position_is_helper(&at);
    }
    return (struct thread_position){first_own, at.in_mpi, position_in_runtime(&at), is_helper,
                                    at.opaque && at.opaque->role == ROLE_COMMUNICATION};
}
