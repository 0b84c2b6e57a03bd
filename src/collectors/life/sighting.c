/* Reduces a snapshot to hashes of where the application is and of what state it is in. */
#include "collectors/life/life.h"

#include "arch/machine.h"
#include "base/hash.h"
#include "base/text.h"
#include "collectors/python/python.h"
#include "sampler/unwind/unwind.h"

#include <sys/syscall.h>

enum { CHUNK_SIZE = 32 << 10, HASHED_BYTES_LIMIT = 1 << 20 };

long thread_syscall(const struct thread *thread)
{
    long number = thread->snapshot.syscall;
    return number == NO_SYSCALL ? thread->snapshot.finished_syscall : number;
}

/* The structure that says when the thread's system call ends by itself, or 0. */
static uint64_t timeout_address(const struct thread *thread)
{
    const struct syscall_facts *facts = syscall_facts(thread_syscall(thread));
    return facts->timeout && facts->timeout_form != TIMEOUT_MILLISECONDS
               ? thread->snapshot.syscall_arguments[facts->timeout - 1]
               : 0;
}

void stack_masks_update(struct stack_masks *masks, const struct thread *thread)
{
    unsigned position = syscall_facts(thread_syscall(thread))->written_back;
    uint64_t address = position ? thread->snapshot.syscall_arguments[position - 1] : 0;
    if (!address && thread_syscall(thread) == SYS_futex)
        address = timeout_address(thread);
    if (!address || masks->count == MOST_MASKS)
        return;
    for (size_t i = 0; i < masks->count; i++)
        if (masks->addresses[i] == address)
            return;
    masks->addresses[masks->count++] = address;
}

static uint64_t hash_chunk(uint64_t hash, const struct snapshot *snapshot,
                           const struct stack_masks *masks, uint64_t start, size_t size)
{
    unsigned char bytes[CHUNK_SIZE];
    if (!snapshot_read(snapshot, start, bytes, size))
        return hash;
    for (size_t i = 0; i < masks->count; i++)
        for (uint64_t at = masks->addresses[i]; at < masks->addresses[i] + MASK_SIZE; at++)
            if (at - start < size)
                bytes[at - start] = 0;
    return hash_bytes(hash, bytes, size);
}

/* Of a frame with a huge array only the two ends are read, which is where the scalars lie. */
static uint64_t hash_frames(const struct snapshot *snapshot, const struct stack_masks *masks,
                            size_t first, size_t end)
{
    uint64_t hash = 0;
    size_t total = 0;
    for (size_t i = first; i < end && total < HASHED_BYTES_LIMIT; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        uint64_t size = frame->cfa > frame->sp ? frame->cfa - frame->sp : 0;
        size_t low = size < CHUNK_SIZE ? size : CHUNK_SIZE;
        size_t high = size - low < CHUNK_SIZE ? size - low : CHUNK_SIZE;
        hash = hash_chunk(hash, snapshot, masks, frame->sp, low);
        if (high)
            hash = hash_chunk(hash, snapshot, masks, frame->cfa - high, high);
        total += low + high;
    }
    return hash;
}

static uint64_t hash_registers(const struct registers *registers, uint64_t wanted)
{
    uint64_t hash = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (wanted >> number & 1 && registers_has(registers, number))
            hash = hash_mix(hash, registers->value[number]);
    return hash;
}

static uint64_t hash_pcs(uint64_t hash, const struct snapshot *snapshot, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        hash = hash_mix(hash, snapshot->frames[i].pc);
    return hash;
}

/* Running its own code, or the C library's on its behalf: every register is the application's. */
static void add_running_state(struct sighting *sighting, const struct snapshot *snapshot,
                              const struct stack_masks *masks, size_t first_own)
{
    sighting->place = hash_pcs(sighting->place, snapshot, 0, first_own);
    sighting->place = hash_mix(sighting->place, snapshot->source);
    sighting->lacks_vectors = snapshot->source != SNAPSHOT_STOPPED;
    sighting->registers =
        hash_mix(hash_registers(&snapshot->registers, UINT64_MAX), sighting->all_registers);
    if (first_own == 0 && snapshot->source == SNAPSHOT_STOPPED)
        sighting->stack = hash_chunk(sighting->stack, snapshot, masks,
                                     snapshot->frames[0].sp - STACK_RED_ZONE, STACK_RED_ZONE);
}

struct sighting sighting_take(const struct thread *thread, const struct stack_masks *masks)
{
    const struct snapshot *snapshot = &thread->snapshot;
    struct thread_position position = thread_position(snapshot);
    struct sighting sighting = {
        .in_runtime = position.in_runtime,
        .is_running = snapshot->state == 'R',
    };
    if (snapshot->source == SNAPSHOT_STOPPED && !position.in_runtime)
        sighting.all_registers = snapshot->extended_hash | 1;
    pid_t holder = 0;
    if (python_thread_gil(snapshot, &holder) == PYTHON_GIL_AWAITED)
        return sighting; /* it wakes every 5 ms to set a new deadline, which is not progress */
    if (position.first_own == snapshot->frame_count) {
        if (position.in_runtime || !sighting.is_running)
            return sighting; /* an idle worker: nothing of the application's is there to change */
        position.first_own = 0;
    }

    const struct native_frame *own = &snapshot->frames[position.first_own];
    struct registers registers;
    snapshot_frame_registers(snapshot, position.first_own, &registers);
    sighting.path =
        hash_pcs(own->symbol_start, snapshot, position.first_own + 1, snapshot->frame_count);
    sighting.place = hash_mix(hash_mix(sighting.path, own->pc), own->sp);
    sighting.place = hash_mix(sighting.place, registers.known & REGISTERS_CALLEE_SAVED);
    /* Hashes that leave out different bytes cannot be compared. */
    sighting.place = hash_bytes(sighting.place, masks->addresses, sizeof masks->addresses);
    /* The interpreter's frames hold a new deadline for each sleep, and no variable of the user's.
     */
    size_t first_hashed = !position.in_runtime && timeout_address(thread)
                              ? python_hash_state(snapshot, position.first_own, &sighting.stack)
                              : position.first_own;
    sighting.stack ^= hash_frames(snapshot, masks, first_hashed, snapshot->frame_count);
    sighting.print = hash_mix(sighting.path, sighting.stack);

    long syscall = thread_syscall(thread);
    if (!position.in_runtime && syscall == NO_SYSCALL && snapshot->source != SNAPSHOT_PEEKED) {
        add_running_state(&sighting, snapshot, masks, position.first_own);
        return sighting;
    }
    sighting.place = hash_mix(sighting.place, position.in_runtime ? 0 : (uint64_t)syscall + 2);
    if (first_hashed == position.first_own)
        sighting.registers = hash_registers(&registers, REGISTERS_CALLEE_SAVED);
    sighting.print = hash_mix(sighting.print, sighting.registers);
    return sighting;
}

uint64_t sighting_stack_floor(const struct snapshot *snapshot)
{
    struct thread_position position = thread_position(snapshot);
    if (position.first_own == snapshot->frame_count)
        return snapshot->frames[snapshot->frame_count - 1].sp;
    const struct native_frame *own = &snapshot->frames[position.first_own];
    return own->cfa - own->sp < CHUNK_SIZE ? own->cfa : own->sp + (own->cfa ? CHUNK_SIZE : 0);
}

bool thread_moves_data(const struct thread *thread)
{
    static const char *const kernels[] = {
        "ompi_op_",   "MPIR_SUM",       "MPIR_PROD",     "MPIR_MAX",
        "MPIR_MIN",   "MPIR_Localcopy", "yaksuri_seqi_", "opal_generic_simple_",
        "opal_pack_", "opal_unpack_",   "__memcpy",      "__memmove",
        "memcpy",     "memmove",
    };
    long syscall = thread_syscall(thread);
    if (syscall != NO_SYSCALL || thread->snapshot.frame_count == 0)
        return syscall == SYS_process_vm_readv || syscall == SYS_process_vm_writev;
    const struct native_frame *leaf = thread->snapshot.frames;
    for (size_t i = 0; leaf->symbol && i < COUNT_OF(kernels); i++)
        if (text_starts_with(leaf->symbol, kernels[i]))
            return true;
    /* The variants of memcpy have no names in a stripped C library, nor a component's kernels. */
    return !leaf->symbol && leaf->module &&
           (text_starts_with(leaf->module->name, "mca_op_") ||
            (text_starts_with(leaf->module->name, "libc") && leaf->module->file->is_system &&
             machine_is_bulk_move(process_read, thread->snapshot.process, leaf->pc)));
}
