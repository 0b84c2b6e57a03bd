#include "collectors/life/digest.h"

#include "arch/machine.h"
#include "base/hash.h"
#include "base/text.h"
#include "collectors/python/python.h"
#include "runtimes/libraries.h"
#include "sampler/unwind/unwind.h"

#include <sys/param.h>
#include <sys/syscall.h>

enum { CHUNK_SIZE = 32 << 10, HASHED_BYTES_LIMIT = 1 << 20 };

long snapshot_syscall(const struct snapshot *snapshot)
{
    long number = snapshot->syscall;
    return number == NO_SYSCALL ? snapshot->finished_syscall : number;
}

/* The structure that says when the thread's system call ends by itself, or 0. */
static uint64_t timeout_address(const struct snapshot *snapshot)
{
    const struct syscall_facts *facts = syscall_facts(snapshot_syscall(snapshot));
    return facts->timeout && facts->timeout_form != TIMEOUT_MILLISECONDS
               ? snapshot->syscall_arguments[facts->timeout - 1]
               : 0;
}

void stack_masks_update(struct stack_masks *masks, const struct snapshot *snapshot)
{
    unsigned position = syscall_facts(snapshot_syscall(snapshot))->written_back;
    uint64_t address = position ? snapshot->syscall_arguments[position - 1] : 0;
    if (!address && snapshot_syscall(snapshot) == SYS_futex)
        address = timeout_address(snapshot);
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
        size_t low = MIN(size, CHUNK_SIZE);
        size_t high = MIN(size - low, CHUNK_SIZE);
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
static void add_running_state(struct digest *digest, const struct snapshot *snapshot,
                              const struct stack_masks *masks, size_t first_own)
{
    digest->position = hash_pcs(digest->position, snapshot, 0, first_own);
    digest->position = hash_mix(digest->position, snapshot->source);
    digest->lacks_vectors = snapshot->source != SNAPSHOT_STOPPED;
    digest->registers =
        hash_mix(hash_registers(&snapshot->registers, UINT64_MAX), digest->all_registers);
    if (first_own == 0 && snapshot->source == SNAPSHOT_STOPPED)
        digest->stack = hash_chunk(digest->stack, snapshot, masks,
                                   snapshot->frames[0].sp - STACK_RED_ZONE, STACK_RED_ZONE);
}

struct digest digest_of(const struct snapshot *snapshot, const struct stack_masks *masks)
{
    struct thread_position position = thread_position(snapshot);
    struct digest digest = {
        .in_runtime = position.in_runtime,
        .is_running = snapshot->state == 'R',
    };
    if (snapshot->source == SNAPSHOT_STOPPED && !position.in_runtime)
        digest.all_registers = snapshot->extended_hash | 1;
    pid_t holder = 0;
    if (python_thread_gil(snapshot, &holder) == PYTHON_GIL_AWAITED)
        return digest; /* it wakes every 5 ms to set a new deadline, which is not progress */
    if (position.first_own == snapshot->frame_count) {
        if (position.in_runtime || !digest.is_running)
            return digest; /* an idle worker: nothing of the application's is there to change */
        position.first_own = 0;
    }

    const struct native_frame *own = &snapshot->frames[position.first_own];
    struct registers registers;
    snapshot_frame_registers(snapshot, position.first_own, &registers);
    digest.path =
        hash_pcs(own->symbol_start, snapshot, position.first_own + 1, snapshot->frame_count);
    digest.position = hash_mix(hash_mix(digest.path, own->pc), own->sp);
    digest.position = hash_mix(digest.position, registers.known & REGISTERS_CALLEE_SAVED);
    /* Hashes that leave out different bytes cannot be compared. */
    digest.position = hash_bytes(digest.position, masks->addresses, sizeof masks->addresses);
    /* The interpreter's frames hold a new deadline for each sleep, and no user's variable. */
    size_t first_hashed = !position.in_runtime && timeout_address(snapshot)
                              ? python_hash_state(snapshot, position.first_own, &digest.stack)
                              : position.first_own;
    digest.stack ^= hash_frames(snapshot, masks, first_hashed, snapshot->frame_count);
    digest.fingerprint = hash_mix(digest.path, digest.stack);

    long syscall = snapshot_syscall(snapshot);
    if (!position.in_runtime && syscall == NO_SYSCALL && snapshot->source != SNAPSHOT_PEEKED) {
        add_running_state(&digest, snapshot, masks, position.first_own);
        return digest;
    }
    digest.position = hash_mix(digest.position, position.in_runtime ? 0 : (uint64_t)syscall + 2);
    if (first_hashed == position.first_own)
        digest.registers = hash_registers(&registers, REGISTERS_CALLEE_SAVED);
    digest.fingerprint = hash_mix(digest.fingerprint, digest.registers);
    return digest;
}

uint64_t digest_stack_floor(const struct snapshot *snapshot)
{
    struct thread_position position = thread_position(snapshot);
    if (position.first_own == snapshot->frame_count)
        return snapshot->frames[snapshot->frame_count - 1].sp;
    const struct native_frame *own = &snapshot->frames[position.first_own];
    return own->cfa - own->sp < CHUNK_SIZE ? own->cfa : own->sp + (own->cfa ? CHUNK_SIZE : 0);
}

bool snapshot_moves_data(const struct snapshot *snapshot)
{
    long syscall = snapshot_syscall(snapshot);
    if (syscall != NO_SYSCALL || snapshot->frame_count == 0)
        return syscall == SYS_process_vm_readv || syscall == SYS_process_vm_writev;
    const struct native_frame *leaf = snapshot->frames;
    if (!leaf->module)
        return false;
    /* The variants of memcpy have no names in a stripped C library. */
    return code_moves_data(leaf->module->name, leaf->symbol) ||
           (!leaf->symbol && text_starts_with(leaf->module->name, "libc") &&
            !runtime_holds_application_state(leaf->module->runtime) &&
            !runtime_is_mpi(leaf->module->runtime) &&
            machine_is_bulk_move(process_read, snapshot->process, leaf->pc));
}

enum {
    ENOUGH_REPEATS = 3,
    ENOUGH_DIGESTS = ENOUGH_REPEATS + 1,
    /* A loop of 40 instructions would have repeated itself by now; a longer one passes for work. */
    PLENTY_OF_DIGESTS = 24,
};

/* What a series of digests of one thread shows. */
struct series {
    uint32_t changes; /* ACTIVITY_STACK, ACTIVITY_REGISTERS */
    size_t counted;
    size_t repeats;    /* digests that count, of a position and a state seen before */
    size_t long_stays; /* runs of two or more digests on one path */
    bool several_paths;
    bool came_back; /* to a path that it had left */
    bool last_path_is_new, last_repeats, last_computes;
};

static struct series series_of(const struct digest *digests, size_t count)
{
    struct series series = {0};
    for (size_t i = 0; i < count; i++) {
        const struct digest *now = &digests[i];
        series.last_repeats = false;
        series.last_path_is_new = true;
        series.last_computes = now->is_running && !now->in_runtime;
        for (const struct digest *earlier = digests; earlier < now; earlier++) {
            series.last_path_is_new &= earlier->path != now->path;
            if (earlier->position != now->position)
                continue;
            series.last_repeats = true;
            series.changes |= (earlier->stack != now->stack ? ACTIVITY_STACK : 0) |
                              (earlier->registers != now->registers ? ACTIVITY_REGISTERS : 0);
        }
        bool stays = i > 0 && now[-1].path == now->path;
        series.counted += now->counts;
        series.repeats += now->counts && series.last_repeats;
        series.long_stays += stays && (i == 1 || now[-2].path != now->path);
        series.several_paths |= i > 0 && !stays;
        series.came_back |= !series.last_path_is_new && !stays;
    }
    return series;
}

static bool is_still(const struct series *series)
{
    bool moved_on = series->long_stays > 1 && !series->came_back;
    return series->repeats >= ENOUGH_REPEATS && !series->last_path_is_new && !moved_on;
}

/* Whether more digests could change the judgement. */
static bool is_unsettled(const struct series *series)
{
    if (series->changes || is_still(series))
        return false;
    const bool just_left = series->repeats >= ENOUGH_REPEATS && series->last_path_is_new;
    return series->counted < ENOUGH_DIGESTS ||
           (series->counted < PLENTY_OF_DIGESTS && (just_left || series->last_computes));
}

enum life digests_judge(const struct digest *digests, size_t count, uint32_t *flags)
{
    const struct series series = series_of(digests, count);
    *flags |= series.changes | (series.several_paths ? ACTIVITY_SEVERAL_PATHS : 0);
    if (series.changes)
        return LIFE_ALIVE;
    if (is_still(&series))
        return LIFE_STILL;
    /* If the time ran out, a loop may not have come round yet. */
    if (is_unsettled(&series))
        return LIFE_UNKNOWN;
    *flags |= ACTIVITY_MOVES_ON;
    return LIFE_ALIVE;
}

bool digests_are_unsettled(const struct digest *digests, size_t count)
{
    const struct series series = series_of(digests, count);
    return count > 0 && is_unsettled(&series);
}

bool digests_end_in_repeat(const struct digest *digests, size_t count)
{
    struct series series = series_of(digests, count);
    return series.last_repeats && !series.changes;
}

/* The commonest state, so that one digest of a polling loop's short part makes no difference. */
uint64_t digests_fingerprint(const struct digest *digests, size_t count)
{
    uint64_t best = 0;
    size_t best_votes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t votes = 0;
        for (size_t j = 0; j < count; j++)
            votes += digests[j].fingerprint == digests[i].fingerprint;
        if (votes >= best_votes) {
            best = digests[i].fingerprint;
            best_votes = votes;
        }
    }
    return best;
}
