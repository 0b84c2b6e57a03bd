/* Filling a snapshot and reading from it, whether it comes from a live thread or from a core. */
#include "sampler/process/state.h"

#include "sampler/collector.h"

#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ABOVE_FIRST_FRAME = 64, KEPT_STACK_BYTES = 64 << 10, KEPT_FRAMES = 512 };

bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
    uint64_t position = address - snapshot->stack_start;
    if (position >= snapshot->stack_size)
        return process_read(snapshot->process, address, buffer, size);
    size_t copied = MIN(snapshot->stack_size - position, size);
    memcpy(buffer, snapshot->stack + position, copied);
    return process_read(snapshot->process, address + copied, (char *)buffer + copied,
                        size - copied);
}

/* The C library registers a list that lies inside the thread's control block. So even a thread that
 * we must not stop gives that away. 0 if it has none. */
static uint64_t inside_control_block(const struct snapshot *snapshot)
{
    uint64_t list = 0;
    size_t size;
    return syscall(SYS_get_robust_list, snapshot->tid, &list, &size) == 0 ? list : 0;
}

uint64_t snapshot_thread_pointer(const struct snapshot *snapshot)
{
    if (snapshot->source == SNAPSHOT_STOPPED)
        return snapshot->thread_pointer;
    uint64_t list = inside_control_block(snapshot);
    return list ? abi_find_thread_pointer(process_read, snapshot->process, list) : 0;
}

static void set_registers(struct snapshot *snapshot, const struct registers *registers)
{
    snapshot->registers = *registers;
    for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        snapshot->syscall_arguments[i] = registers->value[machine_syscall_registers[i]];
}

void snapshot_set_state(struct snapshot *snapshot, const struct machine_state *state)
{
    snapshot->source = SNAPSHOT_STOPPED;
    snapshot->obstacle = OBSTACLE_NONE;
    set_registers(snapshot, &state->registers);
    snapshot->thread_pointer = state->thread_pointer;
    memcpy(snapshot->vectors, state->vectors, sizeof snapshot->vectors);
    snapshot->extended_hash = state->extended_hash;
    snapshot->syscall = state->syscall;
    snapshot->finished_syscall = state->finished_syscall;
}

/* Above the main thread's first frame lie its arguments, and above another's its control block. */
static uint64_t top_of_own_stack(struct snapshot *snapshot)
{
    const struct process *process = snapshot->process;
    if (snapshot->tid == process->pid || !process_is_live(process))
        return process->stat.stack_start + ABOVE_FIRST_FRAME;
    if (!snapshot->control_block)
        snapshot->control_block = inside_control_block(snapshot);
    return snapshot->control_block;
}

/* The thread may be on a coroutine's or a signal's stack, which ends with its mapping. */
static struct address_range find_stack(struct snapshot *snapshot, size_t below_sp)
{
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    struct address_range stack = {sp - below_sp, top_of_own_stack(snapshot)};
    if (stack.end > sp &&
        shortcuts_is_anonymous(snapshot->process, stack.start, stack.end - stack.start))
        return stack;
    const struct mapping *mapping = process_mapping_at(snapshot->process, sp);
    if (!mapping)
        return (struct address_range){sp, sp};
    return (struct address_range){sp - mapping->start < below_sp ? mapping->start : stack.start,
                                  stack.end > sp ? MIN(stack.end, mapping->end) : mapping->end};
}

/* Sets where the copy starts and where the stack ends, and makes room. Returns the copy's size. */
static size_t prepare_stack_copy(struct snapshot *snapshot, size_t below_sp, size_t limit)
{
    const struct address_range stack = find_stack(snapshot, below_sp);
    snapshot->stack_size = 0;
    snapshot->stack_start = stack.start;
    snapshot->stack_end = stack.end;
    size_t size = MIN(snapshot->stack_end - snapshot->stack_start, limit);
    if (size > snapshot->stack_capacity) {
        free(snapshot->stack);
        snapshot->stack = xmalloc(snapshot->stack_capacity = size + 512);
    }
    return size;
}

static void collectors_capture(const struct snapshot *snapshot)
{
    collectors_each (collector, snapshot->process->host->collectors, capture)
        (*collector)->capture(snapshot);
}

void snapshot_copy_stack(struct snapshot *snapshot, size_t limit)
{
    size_t size = prepare_stack_copy(snapshot, STACK_RED_ZONE, limit);
    snapshot->stack_size =
        process_read_some(snapshot->process, snapshot->stack_start, snapshot->stack, size);
    collectors_capture(snapshot);
}

static long syscall_from_code(const struct snapshot *snapshot)
{
    return machine_syscall_before(process_read, snapshot->process,
                                  snapshot->registers.value[REGISTER_PC], syscall_is_known);
}

void snapshot_set_profiled(struct snapshot *snapshot, const struct registers *registers,
                           const void *stack, size_t size)
{
    snapshot->source = SNAPSHOT_PROFILED;
    snapshot->obstacle = OBSTACLE_NONE;
    set_registers(snapshot, registers);
    collectors_capture(snapshot); /* first, since the thread runs on */
    snapshot->stack_size = prepare_stack_copy(snapshot, 0, size);
    if (snapshot->stack_size)
        memcpy(snapshot->stack, stack, snapshot->stack_size);
    if (machine_has_left_syscall(process_read, snapshot->process, registers))
        snapshot->finished_syscall = syscall_from_code(snapshot);
}

static long original_syscall(const struct snapshot *snapshot)
{
    long number = syscall_from_code(snapshot);
    if (syscall_facts(number)->is_resumed)
        return number;
    char channel[64] = "";
    if (process_is_live(snapshot->process))
        proc_read(snapshot->process->pid, snapshot->tid, "wchan", channel, sizeof channel);
    return syscall_from_wait_channel(channel, snapshot->syscall_arguments);
}

void snapshot_resolve_restart(struct snapshot *snapshot)
{
    if (snapshot->syscall == SYS_restart_syscall)
        snapshot->syscall = original_syscall(snapshot);
    if (snapshot->finished_syscall == SYS_restart_syscall)
        snapshot->finished_syscall = original_syscall(snapshot);
}

void snapshot_trim(struct snapshot *snapshot)
{
    if (snapshot->stack_capacity <= KEPT_STACK_BYTES && snapshot->frame_capacity <= KEPT_FRAMES)
        return;
    free(snapshot->stack);
    free(snapshot->frames);
    snapshot->stack = NULL;
    snapshot->frames = NULL;
    snapshot->stack_size = snapshot->stack_capacity = 0;
    snapshot->frame_count = snapshot->frame_capacity = 0;
}
