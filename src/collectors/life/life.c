#include "collectors/life/life.h"

#include "base/hash.h"
#include "sampler/capture/capture.h"
#include "sampler/unwind/unwind.h"

#include <sys/param.h>

enum {
    /* Either shows that a runnable thread has had its turn. A stop of ours gives it two slices. */
    TURN_CPU_NS = 300 * 1000,
    TURN_SLICES = 6,
    /* A library that waits may still pass a few bytes through an eventfd. */
    RUNTIME_CHATTER_BYTES = 4096,
    /* More than the retries of a call to a dead file server. */
    LONG_CALL_WAKEUPS = 4,
    LONG_CALL_CPU_US = 10 * 1000,
};

static const char life_key;

/* A kernel without schedstat still counts ticks. */
static struct proc_usage with_cpu_time(struct proc_usage usage, const struct snapshot *snapshot)
{
    if (!usage.slices)
        usage.cpu_ns = proc_ticks_to_ns(snapshot->stat.user_ticks + snapshot->stat.system_ticks);
    return usage;
}

struct proc_usage life_read_usage(const struct thread_life *life)
{
    return with_cpu_time(guard_read_usage(life->guard), life->snapshot);
}

static bool had_its_turn(struct thread_life *life)
{
    struct proc_usage *last = &life->at_last_count;
    if (life->snapshot->state != 'R')
        return true;
    struct proc_usage now = {0};
    proc_read_schedule(process_pid(life->snapshot->process), life->snapshot->tid, &now);
    now = with_cpu_time(now, life->snapshot);
    if (now.cpu_ns - last->cpu_ns < TURN_CPU_NS && now.slices - last->slices < TURN_SLICES)
        return false;
    *last = now;
    return true;
}

/* A loop that seems to stand still may compute in vector registers, which only a stop gives. */
static void ask_for_stops(struct thread_life *life)
{
    size_t kept = 0;
    for (size_t i = 0; i < life->digest_count; i++)
        if (!life->digests[i].lacks_vectors)
            life->digests[kept++] = life->digests[i];
    life->digest_count = kept;
    life->guard->need = STOP_IS_REQUIRED;
}

static void add_digest(struct thread_life *life)
{
    stack_masks_update(&life->masks, life->snapshot);
    struct digest digest = digest_of(life->snapshot, &life->masks);
    if (digest.lacks_vectors && life->guard->need == STOP_IS_REQUIRED)
        return;
    digest.counts = had_its_turn(life);
    /* When room is short, keep it for those that count. */
    if (life->digest_count >= (digest.counts ? MOST_DIGESTS : MOST_DIGESTS / 3))
        return;
    life->digests[life->digest_count++] = digest;
    life->lacked_registers += life->snapshot->source == SNAPSHOT_PEEKED && !digest.in_runtime;
    if (digest.lacks_vectors && digests_end_in_repeat(life->digests, life->digest_count))
        ask_for_stops(life);
}

static void follow_lock(struct thread_life *life)
{
    if (life->row.snapshots > 0 && !life->wait_lasted)
        return;
    struct lock_wait wait = lock_wait_of(life->snapshot);
    life->wait_lasted = life->row.snapshots == 0
                            ? wait.kind != THREAD_WAIT_NONE
                            : wait.owner == life->wait.owner && wait.address == life->wait.address;
    life->wait = wait;
}

/* No counter moves during one huge write to a pipe or one long receive, or during an fsync. */
static void follow_long_call(struct thread_life *life)
{
    const struct snapshot *snapshot = life->snapshot;
    bool writes = syscall_facts(snapshot->syscall)->writes;
    if (!writes && snapshot->state != 'D' &&
        !syscall_waits_for_all(snapshot->syscall, snapshot->syscall_arguments))
        return;
    life->in_long_call++;
    if (writes || !life->long_call_sign)
        life->long_call_sign = writes ? ACTIVITY_WRITES : ACTIVITY_READS;
}

const struct thread_life *life_of(const struct snapshot *snapshot)
{
    return slot_get(&snapshot->slots, &life_key);
}

void life_add_sign(const struct snapshot *snapshot, enum activity_flags sign)
{
    struct thread_life *life = slot_get(&snapshot->slots, &life_key);
    if (life)
        life->row.flags |= sign;
}

void life_forget(struct snapshot *snapshot)
{
    slot_set(&snapshot->slots, &life_key, NULL, NULL);
}

const struct thread_life *life_observe(struct snapshot *snapshot)
{
    struct thread_life *life = slot_get(&snapshot->slots, &life_key);
    if (!life) {
        life = xcalloc(1, sizeof *life);
        life->snapshot = snapshot;
        life->guard = capture_guard(snapshot);
        life->first = life->at_last_count = life_read_usage(life);
        life->first_faults = snapshot->stat.faults;
        life->was_always_halted = true;
        slot_set(&snapshot->slots, &life_key, life, free);
    }
    struct thread_position position = thread_position(snapshot);
    bool is_running = snapshot->state == 'R';
    follow_lock(life);
    follow_long_call(life);
    life->is_helper |= position.is_helper;
    life->communicated |= position.in_mpi || position.in_communication;
    life->was_stopped |= snapshot->state == 'T';
    life->was_always_halted &= snapshot->state == 'D' || snapshot->state == 'T';
    life->in_transfer |=
        !position.in_runtime &&
        (syscall_is_transfer(snapshot_syscall(snapshot)) ||
         syscall_polls_descriptors(snapshot->syscall, snapshot->syscall_arguments));
    if (is_running && snapshot->frame_count == 0) {
        life->missed += life->missed < UINT16_MAX;
    } else if (life->row.snapshots < UINT16_MAX) {
        life->row.snapshots++;
        life->row.in_mpi += position.in_mpi;
        life->row.running_outside_mpi += is_running && !position.in_mpi;
        life->row.copying += position.in_mpi && snapshot_moves_data(snapshot);
        life->row.asleep += !is_running;
    }
    if (snapshot->frame_count == 0)
        return life;
    uint64_t floor = digest_stack_floor(snapshot);
    life->stack_floor = MAX(floor, life->stack_floor);
    if (!life->is_helper)
        add_digest(life);
    return life;
}

bool life_is_unsettled(const struct thread_life *life)
{
    if (life->is_helper || !life->snapshot->frame_count)
        return false;
    if (life->guard->need == STOP_IS_REQUIRED && life->digest_count == 0)
        return life->row.snapshots < MOST_DIGESTS / 2;
    return digests_are_unsettled(life->digests, life->digest_count);
}

bool life_is_evident(const struct thread_life *life)
{
    uint32_t flags = 0;
    digests_judge(life->digests, life->digest_count, &flags);
    return !life->is_helper && flags & (ACTIVITY_STACK | ACTIVITY_REGISTERS);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static uint32_t capped(uint64_t value)
{
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

bool life_ran_between(const struct thread_life *life, const struct proc_usage *before,
                      const struct proc_usage *after)
{
    struct activity_row row = life->row;
    row.wakeups = capped(growth(before->sleeps, after->sleeps));
    row.cpu_us = capped((after->cpu_ns - before->cpu_ns) / 1000);
    return life->missed || activity_ran(&row);
}

bool life_has_run(const struct thread_life *life)
{
    struct proc_usage first = life->first;
    struct proc_usage now = life_read_usage(life);
    first.sleeps++; /* as for the row's wake-ups */
    return life_ran_between(life, &first, &now);
}

bool life_was_in_runtime(const struct thread_life *life)
{
    for (size_t i = 0; i < life->digest_count; i++)
        if (!life->digests[i].in_runtime)
            return false;
    return life->digest_count > 0;
}

static void add_counters(const struct thread_life *life, struct tcp_bytes tcp,
                         struct activity_row *row)
{
    const struct proc_usage *first = &life->first;
    struct proc_usage last = life_read_usage(life);
    row->cpu_us = capped(growth(first->cpu_ns, last.cpu_ns) / 1000);
    row->queued_us = capped(growth(first->queued_ns, last.queued_ns) / 1000);
    /* A sleeper that we have just let go may not be back asleep, and so counted, yet. */
    row->wakeups = capped(growth(first->sleeps + 1, last.sleeps));
    row->page_faults = capped(growth(life->first_faults, life->snapshot->stat.faults));
    row->bytes_read = growth(first->bytes_read, last.bytes_read);
    row->bytes_written = growth(first->bytes_written, last.bytes_written);
    if (!row->bytes_read)
        row->bytes_read = growth(first->storage_read, last.storage_read);
    if (!row->bytes_written)
        row->bytes_written = growth(first->storage_written, last.storage_written);
    row->bytes_read = MAX(tcp.received, row->bytes_read);
    row->bytes_written = MAX(tcp.sent, row->bytes_written);
    if (life->is_helper)
        return;
    uint64_t chatter = life_was_in_runtime(life) ? RUNTIME_CHATTER_BYTES : 0;
    row->flags |= (row->bytes_read > chatter ? ACTIVITY_READS : 0) |
                  (row->bytes_written > chatter ? ACTIVITY_WRITES : 0);
    if (!(row->flags & (ACTIVITY_READS | ACTIVITY_WRITES)) && life->in_long_call &&
        life->in_long_call * 2 >= row->snapshots &&
        (row->wakeups >= LONG_CALL_WAKEUPS || row->cpu_us >= LONG_CALL_CPU_US))
        row->flags |= life->long_call_sign;
    if (life->digest_count)
        row->fingerprint = hash_mix(digests_fingerprint(life->digests, life->digest_count),
                                    chatter ? 0 : proc_usage_bytes(&last));
}

struct activity_row life_conclude(const struct thread_life *life, struct tcp_bytes tcp,
                                  bool no_stop)
{
    struct activity_row row = life->row;
    row.rank = process_rank(life->snapshot->process);
    row.tid = (uint32_t)life->snapshot->tid;
    add_counters(life, tcp, &row);
    enum life verdict = digests_judge(life->digests, life->digest_count, &row.flags);
    /* Without a stop, a counter in a sleeper's register cannot be seen. */
    bool unseen = life->digest_count * 2 < (size_t)row.snapshots + life->missed &&
                  life->digest_count < MOST_DIGESTS / 3;
    unseen &= life->guard->need != STOP_IS_REQUIRED || verdict == LIFE_UNKNOWN;
    unseen |= (no_stop || guard_is_wary(life->guard)) &&
              life->lacked_registers * 2U > life->digest_count && activity_ran(&row);
    if (row.flags & ACTIVITY_SIGNS)
        verdict = LIFE_ALIVE;
    else if (!life->is_helper && life->was_stopped && row.cpu_us >= THREAD_RAN_US)
        verdict = LIFE_UNKNOWN; /* it is being throttled, and each stop finds it somewhere else */
    else if (life->is_helper || (life->was_always_halted && !row.wakeups))
        verdict = LIFE_STILL;
    else if (unseen)
        verdict = LIFE_UNKNOWN;
    else if (verdict == LIFE_UNKNOWN && row.asleep < row.snapshots)
        row.flags |= ACTIVITY_STARVED;
    row.life = (uint8_t)verdict;
    return row;
}
