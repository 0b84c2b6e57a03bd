/* The collector of signs of life: what moved in each rank during an observation. */
#include "base/clock.h"
#include "base/hash.h"
#include "collectors/collectors.h"
#include "collectors/life/memory_signs.h"
#include "collectors/life/proof.h"
#include "collectors/life/surroundings.h"
#include "sampler/collector.h"

enum {
    /* Memory is read while we wait for these rounds, so it adds nothing to the time. */
    FIRST_MEMORY_ROUND = 4,
    SECOND_MEMORY_ROUND = OBSERVATION_ROUNDS,
    LEAST_MEMORY_BYTES = 48 << 20,
    MOST_MEMORY_BYTES = 256 << 20,
};

struct watched {
    struct process *process;
    file_list files;
    descendant_list descendants;
    struct tcp_bytes tcp;
    struct memory_signs memory;
    uint64_t reaped_faults;
    size_t own_threads;
    bool threads_changed;
};

struct host_life {
    int64_t began_ms;
    struct census census;     /* at the end */
    struct tcp_table sockets; /* at the end */
    struct watched ranks[];
};

static struct watched *rank_at(const struct collection *collection, size_t index)
{
    return &((struct host_life *)collection->state)->ranks[index];
}

static void observe_process(struct watched *watched, bool is_first)
{
    size_t own_threads = 0;
    array_each (item, &watched->process->threads) {
        struct thread *thread = *item;
        bool is_new = !thread->life;
        life_observe(thread);
        if (thread->life->is_helper ||
            !(thread->life->sighting_count || thread->life->needs_vectors))
            continue;
        own_threads++;
        watched->threads_changed |= is_new && !is_first;
    }
    watched->threads_changed |= own_threads && own_threads < watched->own_threads;
    watched->own_threads = own_threads;
}

static void life_begin(struct collection *collection)
{
    const struct sample_request *request = collection->request;
    struct host_life *host = xcalloc(1, sizeof *host + collection->count * sizeof *host->ranks);
    struct census census = {0};
    struct tcp_table sockets = tcp_table_read();
    for (size_t i = 0; i < collection->count; i++) {
        struct watched *watched = &host->ranks[i];
        struct process *process = watched->process = collection->processes[i];
        if (request->seeks_proof)
            proof_keep(process, rankset_contains(&request->suspects, process->rank));
        else
            proof_drop(process);
        if (process->threads.count == 0)
            continue;
        observe_process(watched, true);
        watched->files = files_list(process);
        watched->descendants = descendants_list(process, &census);
        tcp_bytes_of(process, &sockets, &watched->tcp);
        watched->reaped_faults = process->stat.reaped_faults;
    }
    tcp_table_free(&sockets);
    array_free(&census.processes);
    host->began_ms = clock_wall_ms();
    collection->state = host;
}

static void observe_again(struct collection *collection, size_t index)
{
    observe_process(rank_at(collection, index), false);
}

static bool is_unsettled(const struct process *process)
{
    bool unsettled = false;
    array_each (thread, &process->threads) {
        if (life_is_evident(*thread))
            return false;
        unsettled |= life_is_unsettled(*thread);
    }
    return unsettled;
}

/* Ranks in MPI come last: there are many, and one of them can tell for all. */
static void seek_memory_signs(const struct collection *collection, int64_t budget, bool is_first)
{
    budget = budget < LEAST_MEMORY_BYTES ? LEAST_MEMORY_BYTES : budget;
    budget = budget > MOST_MEMORY_BYTES ? MOST_MEMORY_BYTES : budget;
    for (enum memory_scope scope = MEMORY_ALL; scope <= MEMORY_SHARED; scope++) {
        for (size_t i = 0; i < collection->count; i++) {
            struct watched *watched = rank_at(collection, i);
            if (is_first)
                memory_signs_begin(&watched->memory, watched->process, scope, &budget);
            else if (watched->memory.scan.scope == scope)
                memory_signs_compare(&watched->memory, watched->process);
        }
    }
}

static void compare_memory(struct collection *collection, unsigned round)
{
    int64_t budget = (int64_t)collection->request->observe_ms * MEMORY_RATE / OBSERVATION_ROUNDS;
    if (round == FIRST_MEMORY_ROUND || round == SECOND_MEMORY_ROUND) {
        seek_memory_signs(collection, budget, round == FIRST_MEMORY_ROUND);
    } else if (round > 1 && round < OBSERVATION_ROUNDS) {
        /* Whoever goes first could take all, in every observation. */
        size_t first = (size_t)clock_ms();
        for (size_t i = 0; i < collection->count; i++)
            proof_compare_memory(collection->processes[(first + i) % collection->count], &budget);
    }
}

static uint32_t sum_capped(uint32_t a, uint32_t b)
{
    return a > UINT32_MAX - b ? UINT32_MAX : a + b;
}

static void add_to_summary(struct activity_row *summary, const struct activity_row *row)
{
    summary->flags |= row->flags;
    summary->cpu_us = sum_capped(summary->cpu_us, row->cpu_us);
    summary->queued_us = sum_capped(summary->queued_us, row->queued_us);
    summary->wakeups = sum_capped(summary->wakeups, row->wakeups);
    summary->page_faults = sum_capped(summary->page_faults, row->page_faults);
    summary->bytes_read += row->flags & ACTIVITY_READS ? row->bytes_read : 0;
    summary->bytes_written += row->flags & ACTIVITY_WRITES ? row->bytes_written : 0;
    summary->fingerprint += row->fingerprint;
    if (row->life == LIFE_UNKNOWN)
        summary->life = LIFE_UNKNOWN;
}

static void add_surroundings(struct host_life *host, const struct watched *watched,
                             struct session *session, struct activity_row *summary)
{
    struct process *process = watched->process;
    descendant_list now = descendants_list(process, &host->census);
    const struct descendant *child = descendants_most_active(&watched->descendants, &now);
    if (child)
        summary->child = session_add_string(session, child->stat.name);
    if (child || process->stat.reaped_faults != watched->reaped_faults)
        summary->flags |= ACTIVITY_CHILD;
    array_free(&now);
    if (summary->fingerprint)
        summary->fingerprint = hash_mix(summary->fingerprint, process->stat.reaped_faults);
    if (watched->threads_changed)
        summary->flags |= ACTIVITY_THREADS;
    summary->flags |= memory_signs_flags(&watched->memory, process);
    if (summary->flags & (ACTIVITY_READS | ACTIVITY_WRITES))
        files_describe(session, process, &watched->files, summary);
}

/* A socket belongs to no thread. Its bytes go to those that were seen to use one, or else to MPI.
 */
static bool takes_tcp_bytes(const struct process *process, const struct thread *taker)
{
    const struct thread_life *life = taker->life;
    bool is_claimed = false;
    array_each (thread, &process->threads)
        is_claimed |= (*thread)->life->in_transfer && life_has_run(*thread);
    return is_claimed ? life->in_transfer && life_has_run(taker)
                      : life->row.in_mpi && !life->is_helper;
}

/* The sums fall when a socket is closed, and then tell nothing. */
static struct tcp_bytes tcp_bytes_moved(const struct host_life *host, const struct watched *watched)
{
    struct tcp_bytes now;
    tcp_bytes_of(watched->process, &host->sockets, &now);
    if (now.sent < watched->tcp.sent || now.received < watched->tcp.received)
        return (struct tcp_bytes){0};
    return (struct tcp_bytes){now.sent - watched->tcp.sent, now.received - watched->tcp.received};
}

static void add_activity(struct collection *collection, size_t index,
                         struct process_row *process_row)
{
    struct host_life *host = collection->state;
    struct sample *sample = collection->sample;
    if (index == 0)
        host->sockets = tcp_table_read();
    const struct watched *watched = &host->ranks[index];
    struct process *process = watched->process;
    if (process->threads.count == 0)
        return;
    const struct activity_row *main_counts = &process->threads.items[0]->life->row;
    struct activity_row summary = {
        .rank = process->rank,
        .life = LIFE_STILL,
        .snapshots = main_counts->snapshots,
        .in_mpi = main_counts->in_mpi,
        .running_outside_mpi = main_counts->running_outside_mpi,
        .asleep = main_counts->asleep,
        .copying = main_counts->copying,
        .began_ms = host->began_ms,
        .window_ms = sample->observed_ms,
    };
    size_t position = sample->activity.count;
    array_push(&sample->activity, summary);
    const struct tcp_bytes tcp = tcp_bytes_moved(host, watched);
    array_each (thread, &process->threads) {
        bool has_tcp = (tcp.sent || tcp.received) && takes_tcp_bytes(process, *thread);
        struct activity_row row = life_conclude(*thread, has_tcp ? tcp : (struct tcp_bytes){0},
                                                collection->request->no_stop);
        if (!(*thread)->life->is_helper)
            add_to_summary(&summary, &row);
        array_push(&sample->activity, row);
    }
    add_surroundings(host, watched, collection->session, &summary);
    if (summary.flags & ACTIVITY_SIGNS)
        summary.life = LIFE_ALIVE;
    sample->activity.items[position] = summary;
    if (summary.life != LIFE_ALIVE && process_is_frozen(process))
        process_row->flags |= PROCESS_FROZEN;
    struct proof_row proof;
    if (proof_conclude(process, &host->sockets, &proof))
        array_push(&sample->proofs, proof);
}

static void drop_passing_wait(struct collection *collection, const struct snapshot *snapshot,
                              const stack_id *stacks, struct thread_row *row)
{
    (void)collection, (void)stacks;
    if (!life_wait_lasted(snapshot_thread(snapshot))) {
        row->wait_kind = THREAD_WAIT_NONE;
        row->waits_for_tid = 0;
    }
}

static void life_finish(struct collection *collection)
{
    struct host_life *host = collection->state;
    for (size_t i = 0; i < collection->count; i++) {
        struct watched *watched = rank_at(collection, i);
        array_each (thread, &watched->process->threads) {
            free((*thread)->life);
            (*thread)->life = NULL;
        }
        files_free(&watched->files);
        memory_scan_free(&watched->memory.scan);
        array_free(&watched->descendants);
    }
    array_free(&host->census.processes);
    tcp_table_free(&host->sockets);
    free(host);
}

const struct collector life_collector = {
    .needs_observation = true,
    .registers = NEEDS_SAVED_REGISTERS,
    .begin = life_begin,
    .round = compare_memory,
    .finish = life_finish,
    .describe_process = add_activity,
    .describe_thread = drop_passing_wait,
    .is_unsettled = is_unsettled,
    .observe = observe_again,
};
