#include "collectors/life/observation.h"

#include "base/clock.h"
#include "base/hash.h"
#include "collectors/life/memory_signs.h"
#include "collectors/life/proof.h"
#include "collectors/life/surroundings.h"
#include "collectors/mpi/observer.h"
#include "sampler/sampler.h"

#include <poll.h>

enum {
    ROUNDS = 8, /* after the first snapshot */
    FIRST_ROUND_WITH_GLANCES = 4,
    /* Memory is read while we wait for these rounds, so it adds nothing to the time. */
    FIRST_MEMORY_ROUND = 4,
    SECOND_MEMORY_ROUND = ROUNDS,
    LEAST_MEMORY_BYTES = 48 << 20,
    MOST_MEMORY_BYTES = 256 << 20,
    GLANCE_GAP_MS = 12,
    OVERTIME_GAP_MS = 40,
    LIFE_CHECK_MS = 250,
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

struct observation {
    struct observation_plan plan;
    struct watched *watched;
    size_t count;
    int64_t began_ms;
    uint32_t length_ms;
    bool is_over;
    struct census census;
    struct tcp_table sockets; /* at the start, and then at the end */
};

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

static void watch_process(struct observation *observation, struct watched *watched,
                          struct process *process, struct census *census)
{
    const struct sample_request *request = observation->plan.request;
    watched->process = process;
    if (request->seeks_proof)
        proof_keep(process, rankset_contains(&request->suspects, process->rank));
    else
        proof_drop(process);
    if (process->threads.count == 0)
        return;
    observe_process(watched, true);
    watched->files = files_list(process);
    watched->descendants = descendants_list(process, census);
    tcp_bytes_of(process, &observation->sockets, &watched->tcp);
    watched->reaped_faults = process->stat.reaped_faults;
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

static bool any_unsettled(const struct observation *observation)
{
    for (size_t i = 0; i < observation->count; i++)
        if (is_unsettled(observation->watched[i].process))
            return true;
    return false;
}

static void take_round(struct observation *observation, bool only_unsettled)
{
    AUTO_FREE struct process **processes =
        xcalloc(observation->count + 1, sizeof(struct process *));
    AUTO_FREE size_t *indexes = xcalloc(observation->count + 1, sizeof *indexes);
    size_t count = 0;
    for (size_t i = 0; i < observation->count; i++) {
        if (only_unsettled && !is_unsettled(observation->watched[i].process))
            continue;
        processes[count] = observation->watched[i].process;
        indexes[count++] = i;
    }
    capture_round(processes, count, &observation->plan.capture);
    for (size_t i = 0; i < count; i++)
        observe_process(&observation->watched[indexes[i]], false);
}

static bool any_alive(const struct observation *observation)
{
    for (size_t i = 0; i < observation->count; i++)
        if (process_check(observation->watched[i].process))
            return true;
    return false;
}

/* Ends the observation when it is cancelled, or when there is nothing left to observe. */
static void sleep_until(struct observation *observation, int64_t time_ms)
{
    struct pollfd cancel = {.fd = observation->plan.cancel_fd, .events = POLLIN};
    do {
        int left = clock_remaining_ms(time_ms);
        observation->is_over |= !any_alive(observation) ||
                                poll(&cancel, 1, left < LIFE_CHECK_MS ? left : LIFE_CHECK_MS) > 0;
    } while (!observation->is_over && clock_ms() < time_ms);
}

/* Extra looks at the few ranks whose loops have not yet shown whether they repeat. */
static void glance_until(struct observation *observation, int64_t time_ms)
{
    while (clock_ms() + (int64_t)2 * GLANCE_GAP_MS < time_ms && any_unsettled(observation)) {
        sleep_until(observation, clock_ms() + GLANCE_GAP_MS);
        if (observation->is_over)
            return;
        take_round(observation, true);
    }
}

/* Ranks in MPI come last: there are many, and one of them can tell for all. */
static void seek_memory_signs(struct observation *observation, int64_t budget, bool is_first)
{
    budget = budget < LEAST_MEMORY_BYTES ? LEAST_MEMORY_BYTES : budget;
    budget = budget > MOST_MEMORY_BYTES ? MOST_MEMORY_BYTES : budget;
    for (enum memory_scope scope = MEMORY_ALL; scope <= MEMORY_SHARED; scope++) {
        for (size_t i = 0; i < observation->count; i++) {
            struct watched *watched = &observation->watched[i];
            if (is_first)
                memory_signs_begin(&watched->memory, watched->process, scope, &budget);
            else if (watched->memory.scan.scope == scope)
                memory_signs_compare(&watched->memory, watched->process);
        }
    }
}

static void compare_memory(struct observation *observation, int round)
{
    int64_t budget = (int64_t)observation->plan.request->observe_ms * MEMORY_RATE / ROUNDS;
    if (round == FIRST_MEMORY_ROUND || round == SECOND_MEMORY_ROUND) {
        seek_memory_signs(observation, budget, round == FIRST_MEMORY_ROUND);
    } else if (round > 1 && round < ROUNDS) {
        /* Whoever goes first could take all, in every observation. */
        size_t first = (size_t)clock_ms();
        for (size_t i = 0; i < observation->count; i++)
            proof_compare_memory(observation->watched[(first + i) % observation->count].process,
                                 &budget);
    }
}

static void run_rounds(struct observation *observation)
{
    int64_t window = observation->plan.request->observe_ms;
    int64_t start = clock_ms();
    int64_t limit = start + window * SAMPLER_MAX_STRETCH;
    for (int round = 1; !observation->is_over; round++) {
        if (round > 1 && (clock_ms() >= limit || (round > ROUNDS && !any_unsettled(observation))))
            break;
        if (observation->plan.mpi)
            mpi_observer_look(observation->plan.mpi);
        compare_memory(observation, round);
        int64_t due =
            round > ROUNDS ? clock_ms() + OVERTIME_GAP_MS : start + window * round / ROUNDS;
        if (round >= FIRST_ROUND_WITH_GLANCES)
            glance_until(observation, due);
        sleep_until(observation, due);
        take_round(observation, false);
    }
    observation->length_ms = (uint32_t)(clock_ms() - start);
}

struct observation *observation_run(struct process *const *processes, size_t count,
                                    const struct observation_plan *plan)
{
    struct observation *observation = xcalloc(1, sizeof *observation);
    observation->plan = *plan;
    observation->plan.capture.begins_sample = false;
    observation->count = count;
    observation->watched = xcalloc(count + 1, sizeof *observation->watched);
    struct census census = {0};
    observation->sockets = tcp_table_read();
    for (size_t i = 0; i < count; i++)
        watch_process(observation, &observation->watched[i], processes[i], &census);
    tcp_table_free(&observation->sockets);
    array_free(&census.processes);
    observation->began_ms = clock_wall_ms();
    run_rounds(observation);
    observation->sockets = tcp_table_read();
    return observation;
}

uint32_t observation_length_ms(const struct observation *observation)
{
    return observation->length_ms;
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

static void add_surroundings(struct observation *observation, const struct watched *watched,
                             struct session *session, struct activity_row *summary)
{
    struct process *process = watched->process;
    descendant_list now = descendants_list(process, &observation->census);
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
static struct tcp_bytes tcp_bytes_moved(const struct observation *observation,
                                        const struct watched *watched)
{
    struct tcp_bytes now;
    tcp_bytes_of(watched->process, &observation->sockets, &now);
    if (now.sent < watched->tcp.sent || now.received < watched->tcp.received)
        return (struct tcp_bytes){0};
    return (struct tcp_bytes){now.sent - watched->tcp.sent, now.received - watched->tcp.received};
}

void observation_add_rows(struct observation *observation, size_t index, struct session *session,
                          struct sample *sample, struct process_row *process_row)
{
    const struct watched *watched = &observation->watched[index];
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
        .began_ms = observation->began_ms,
        .window_ms = observation->length_ms,
    };
    size_t position = sample->activity.count;
    array_push(&sample->activity, summary);
    const struct tcp_bytes tcp = tcp_bytes_moved(observation, watched);
    array_each (thread, &process->threads) {
        bool has_tcp = (tcp.sent || tcp.received) && takes_tcp_bytes(process, *thread);
        struct activity_row row = life_conclude(*thread, has_tcp ? tcp : (struct tcp_bytes){0},
                                                observation->plan.capture.no_stop);
        if (!(*thread)->life->is_helper)
            add_to_summary(&summary, &row);
        array_push(&sample->activity, row);
    }
    add_surroundings(observation, watched, session, &summary);
    if (summary.flags & ACTIVITY_SIGNS)
        summary.life = LIFE_ALIVE;
    sample->activity.items[position] = summary;
    if (summary.life != LIFE_ALIVE && process_is_frozen(process))
        process_row->flags |= PROCESS_FROZEN;
    struct proof_row proof;
    if (proof_conclude(process, &observation->sockets, &proof))
        array_push(&sample->proofs, proof);
}

void observation_free(struct observation *observation)
{
    if (!observation)
        return;
    for (size_t i = 0; i < observation->count; i++) {
        struct watched *watched = &observation->watched[i];
        array_each (thread, &watched->process->threads) {
            free((*thread)->life);
            (*thread)->life = NULL;
        }
        files_free(&watched->files);
        memory_scan_free(&watched->memory.scan);
        array_free(&watched->descendants);
    }
    array_free(&observation->census.processes);
    tcp_table_free(&observation->sockets);
    free(observation->watched);
    free(observation);
}
