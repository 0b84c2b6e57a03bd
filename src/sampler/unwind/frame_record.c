#include "sampler/unwind/frame_record.h"

#include "arch/abi.h"
#include "sampler/process/state.h"
#include "symbols/linkage.h"
#include "symbols/pc_info.h"

struct frame_record {
    uint64_t next;
    uint64_t return_address;
};

/* The caller's tables say where in its frame its own record lies. Without them, or if they go by
 * the frame pointer, the least possible stack pointer will do. */
static bool find_callers_sp(struct process *process, const struct frame_record *record,
                            uint64_t *sp)
{
    const uint64_t call = record->return_address - 1;
    const struct loaded_module *module = process_module_at(process, call);
    const struct pc_info *info =
        module ? pc_cache_find(module->pc_cache, call - module->bias) : NULL;
    if (!info || !info->has_cfi || info->cfa.number != REGISTER_SP)
        return true;
    const struct cfi_rule *saved = &info->registers[REGISTER_FP];
    const uint64_t least = *sp;
    *sp = record->next - (uint64_t)((int64_t)saved->offset + info->cfa.offset);
    return saved->kind == CFI_AT_CFA && *sp >= least;
}

bool frame_record_step(const struct snapshot *snapshot, const struct frame_recovery *frame,
                       uint64_t address, struct registers *registers)
{
    struct frame_record record;
    uint64_t sp = address + sizeof record;
    if (address < frame->sp || !snapshot_read(snapshot, address, &record, sizeof record))
        return false;
    record.return_address = abi_code_address(record.return_address);
    if (record.next < sp || record.next >= snapshot->stack_end ||
        !recover_is_return_address(frame, record.return_address) ||
        !find_callers_sp(snapshot->process, &record, &sp))
        return false;
    *registers = (struct registers){.known = 0};
    registers_set(registers, REGISTER_SP, sp);
    registers_set(registers, REGISTER_FP, record.next);
    registers_set(registers, REGISTER_PC, record.return_address);
    return true;
}

static uint64_t size_of_function(const void *context, uint64_t function)
{
    const struct snapshot *snapshot = context;
    const struct loaded_module *module = process_module_at(snapshot->process, function);
    return module ? pc_cache_function_size(module->pc_cache, function - module->bias) : 0;
}

bool frame_record_step_from_leaf(const struct snapshot *snapshot, const struct frame_recovery *leaf,
                                 uint64_t cfa, struct registers *registers)
{
    if (!frame_record_step(snapshot, leaf, cfa, registers))
        return false;
    const uint64_t link = recover_link(leaf, registers->value[REGISTER_PC], size_of_function);
    if (link) {
        registers_set(registers, REGISTER_SP, cfa);
        registers_set(registers, REGISTER_FP, cfa);
        registers_set(registers, REGISTER_PC, link);
    }
    return true;
}
