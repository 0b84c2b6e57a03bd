#include "collectors/life/life.h"

#include "arch/machine.h"
#include "base/hash.h"
#include "sampler/unwind/unwind.h"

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

static struct proc_usage read_schedule(const struct thread *thread)
{
    struct proc_usage usage = {0};
    if (!proc_read_schedule(thread->snapshot.process->pid, thread->snapshot.tid, &usage))
        usage.cpu_ns = proc_ticks_to_ns(thread->stat.user_ticks + thread->stat.system_ticks);
    return usage;
}

struct thread_counters life_read_counters(const struct thread *thread)
{
    pid_t pid = thread->snapshot.process->pid;
    struct thread_counters counters = {.usage = read_schedule(thread),
                                       .faults = thread->stat.faults};
    char status[PROC_STATUS_SIZE];
    proc_read_io(pid, thread->snapshot.tid, &counters.usage);
    proc_read(pid, thread->snapshot.tid, "status", status, sizeof status);
    uint64_t sleeps = proc_field_number(status, "voluntary_ctxt_switches");
    counters.sleeps = sleeps > thread->guard.own_sleeps ? sleeps - thread->guard.own_sleeps : 0;
    return counters;
}

static bool had_its_turn(struct thread *thread)
{
    struct proc_usage *last = &thread->life->at_last_count;
    if (thread->snapshot.state != 'R')
        return true;
    struct proc_usage now = read_schedule(thread);
    if (now.cpu_ns - last->cpu_ns < TURN_CPU_NS && now.slices - last->slices < TURN_SLICES)
        return false;
    *last = now;
    return true;
}

/* A loop that seems to stand still may be computing in vector registers, which only a stop gives.
 */
static void ask_for_stops(struct thread *thread)
{
    struct thread_life *life = thread->life;
    size_t kept = 0;
    for (size_t i = 0; i < life->sighting_count; i++)
        if (!life->sightings[i].lacks_vectors)
            life->sightings[kept++] = life->sightings[i];
    life->sighting_count = kept;
    life->needs_vectors = thread->needs_stop = thread->guard.is_stop_needed = true;
}

static void add_sighting(struct thread *thread)
{
    struct thread_life *life = thread->life;
    stack_masks_update(&life->masks, thread);
    struct sighting sighting = sighting_take(thread, &life->masks);
    if (sighting.lacks_vectors && life->needs_vectors)
        return;
    sighting.counts = had_its_turn(thread);
    /* When room is short, keep it for those that count. */
    if (life->sighting_count >= (sighting.counts ? MOST_SIGHTINGS : MOST_SIGHTINGS / 3))
        return;
    life->sightings[life->sighting_count++] = sighting;
    life->lacked_registers += thread->snapshot.source == SNAPSHOT_PEEKED && !sighting.in_runtime;
    if (sighting.lacks_vectors && sightings_end_in_repeat(life->sightings, life->sighting_count))
        ask_for_stops(thread);
}

static void follow_lock(struct thread *thread)
{
    struct thread_life *life = thread->life;
    if (life->row.snapshots > 0 && !life->wait_lasted)
        return;
    struct lock_wait wait = lock_wait_of(&thread->snapshot);
    life->wait_lasted = life->row.snapshots == 0
                            ? wait.kind != THREAD_WAIT_NONE
                            : wait.owner == life->wait.owner && wait.address == life->wait.address;
    life->wait = wait;
}

/* No counter moves during one huge write to a pipe or one long receive, or during an fsync. */
static void follow_long_call(struct thread *thread)
{
    const struct snapshot *snapshot = &thread->snapshot;
    bool writes = syscall_facts(snapshot->syscall)->writes;
    if (!writes && snapshot->state != 'D' &&
        !syscall_waits_for_all(snapshot->syscall, snapshot->syscall_arguments))
        return;
    thread->life->in_long_call++;
    if (writes || !thread->life->long_call_sign)
        thread->life->long_call_sign = writes ? ACTIVITY_WRITES : ACTIVITY_READS;
}

void life_observe(struct thread *thread)
{
    const struct snapshot *snapshot = &thread->snapshot;
    if (!thread->life) {
        thread->life = xcalloc(1, sizeof *thread->life);
        thread->life->first = life_read_counters(thread);
        thread->life->at_last_count = thread->life->first.usage;
        thread->life->was_always_halted = true;
    }
    struct thread_life *life = thread->life;
    struct thread_position position = thread_position(snapshot);
    bool is_running = snapshot->state == 'R';
    follow_lock(thread);
    follow_long_call(thread);
    life->is_helper |= position.is_helper;
    life->was_stopped |= snapshot->state == 'T';
    life->was_always_halted &= snapshot->state == 'D' || snapshot->state == 'T';
    life->in_transfer |=
        !position.in_runtime &&
        (syscall_is_transfer(thread_syscall(thread)) ||
         syscall_polls_descriptors(snapshot->syscall, snapshot->syscall_arguments));
    if (is_running && snapshot->frame_count == 0) {
        life->missed += life->missed < UINT16_MAX;
    } else if (life->row.snapshots < UINT16_MAX) {
        life->row.snapshots++;
        life->row.in_mpi += position.in_mpi;
        life->row.running_outside_mpi += is_running && !position.in_mpi;
        life->row.copying += position.in_mpi && thread_moves_data(thread);
        life->row.asleep += !is_running;
    }
    if (snapshot->frame_count == 0)
        return;
    uint64_t floor = sighting_stack_floor(snapshot);
    life->stack_floor = floor > life->stack_floor ? floor : life->stack_floor;
    if (!life->is_helper)
        add_sighting(thread);
}

bool life_is_unsettled(const struct thread *thread)
{
    const struct thread_life *life = thread->life;
    if (!life || life->is_helper || !thread->snapshot.frame_count)
        return false;
    if (life->needs_vectors && life->sighting_count == 0)
        return life->row.snapshots < MOST_SIGHTINGS / 2;
    return sightings_are_unsettled(life->sightings, life->sighting_count);
}

bool life_is_evident(const struct thread *thread)
{
    const struct thread_life *life = thread->life;
    if (!life || life->is_helper)
        return false;
    uint32_t flags = life->row.flags;
    sightings_judge(life->sightings, life->sighting_count, &flags);
    return flags & (ACTIVITY_STACK | ACTIVITY_REGISTERS);
}

bool life_wait_lasted(const struct thread *thread)
{
    return thread->life->wait_lasted;
}

bool life_ran_between(const struct thread *thread, const struct thread_counters *before,
                      const struct thread_counters *after)
{
    const struct activity_row *row = &thread->life->row;
    return row->asleep < row->snapshots || thread->life->missed || after->sleeps > before->sleeps ||
           after->usage.cpu_ns - before->usage.cpu_ns >= (uint64_t)THREAD_RAN_US * 1000;
}

bool life_has_run(const struct thread *thread)
{
    struct thread_counters first = thread->life->first;
    struct thread_counters now = life_read_counters(thread);
    first.sleeps++; /* as for the row's wake-ups */
    return life_ran_between(thread, &first, &now);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static uint32_t capped(uint64_t value)
{
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

bool life_was_in_runtime(const struct thread_life *life)
{
    for (size_t i = 0; i < life->sighting_count; i++)
        if (!life->sightings[i].in_runtime)
            return false;
    return life->sighting_count > 0;
}

static void add_counters(const struct thread *thread, struct tcp_bytes tcp,
                         struct activity_row *row)
{
    const struct thread_life *life = thread->life;
    const struct thread_counters *first = &life->first;
    struct thread_counters last = life_read_counters(thread);
    row->cpu_us = capped(growth(first->usage.cpu_ns, last.usage.cpu_ns) / 1000);
    row->queued_us = capped(growth(first->usage.queued_ns, last.usage.queued_ns) / 1000);
    /* A sleeper that we have just let go may not be back asleep, and so counted, yet. */
    row->wakeups = capped(growth(first->sleeps + 1, last.sleeps));
    row->page_faults = capped(growth(first->faults, last.faults));
    row->bytes_read = growth(first->usage.bytes_read, last.usage.bytes_read);
    row->bytes_written = growth(first->usage.bytes_written, last.usage.bytes_written);
    if (!row->bytes_read)
        row->bytes_read = growth(first->usage.storage_read, last.usage.storage_read);
    if (!row->bytes_written)
        row->bytes_written = growth(first->usage.storage_written, last.usage.storage_written);
    row->bytes_read = tcp.received > row->bytes_read ? tcp.received : row->bytes_read;
    row->bytes_written = tcp.sent > row->bytes_written ? tcp.sent : row->bytes_written;
    if (life->is_helper)
        return;
    uint64_t chatter = life_was_in_runtime(life) ? RUNTIME_CHATTER_BYTES : 0;
    row->flags |= (row->bytes_read > chatter ? ACTIVITY_READS : 0) |
                  (row->bytes_written > chatter ? ACTIVITY_WRITES : 0);
    if (!(row->flags & (ACTIVITY_READS | ACTIVITY_WRITES)) && life->in_long_call &&
        life->in_long_call * 2 >= row->snapshots &&
        (row->wakeups >= LONG_CALL_WAKEUPS || row->cpu_us >= LONG_CALL_CPU_US))
        row->flags |= life->long_call_sign;
    if (life->sighting_count)
        row->fingerprint = hash_mix(sightings_fingerprint(life->sightings, life->sighting_count),
                                    chatter ? 0 : proc_usage_bytes(&last.usage));
}

struct activity_row life_conclude(const struct thread *thread, struct tcp_bytes tcp, bool no_stop)
{
    const struct thread_life *life = thread->life;
    struct activity_row row = life->row;
    row.rank = thread->snapshot.process->rank;
    row.tid = (uint32_t)thread->snapshot.tid;
    add_counters(thread, tcp, &row);
    enum life verdict = sightings_judge(life->sightings, life->sighting_count, &row.flags);
    /* Without a stop, a counter in a sleeper's register cannot be seen. */
    bool unseen = life->sighting_count * 2 < (size_t)row.snapshots + life->missed &&
                  life->sighting_count < MOST_SIGHTINGS / 3;
    unseen &= !life->needs_vectors || verdict == LIFE_UNKNOWN;
    unseen |= (no_stop || guard_is_wary(&thread->guard)) &&
              life->lacked_registers * 2U > life->sighting_count && activity_ran(&row);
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
