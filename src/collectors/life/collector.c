/* The collector of signs of life: what moved in each rank during an observation. */
#include "sampler/collector.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "collectors/collectors.h"
#include "collectors/life/children.h"
#include "collectors/life/memory.h"
#include "collectors/life/proof.h"
#include "collectors/python/python.h"

#include <sys/param.h>

enum {
    /* Memory is read while we wait for these rounds, so it adds nothing to the time. */
    FIRST_MEMORY_ROUND = 4,
    SECOND_MEMORY_ROUND = OBSERVATION_ROUNDS,
    LEAST_MEMORY_BYTES = 48 << 20,
    MOST_MEMORY_BYTES = 256 << 20,
};

struct rank_life {
    struct process *process;
    size_t own_threads;
    bool threads_changed;

    /* Two quick passes over its memory. */
    struct memory_scan memory;
    int64_t pass_bytes; /* what the first cost */
    bool has_whole_baseline, is_wholly_compared;

    /* As they were at the start. */
    file_list files;
    descendant_list descendants;
    struct tcp_bytes tcp;
    uint64_t reaped_faults;
};

struct host_life {
    int64_t began_ms;
    descendant_list listed;   /* at the end */
    struct tcp_table sockets; /* at the end */
    struct rank_life ranks[];
};

static struct rank_life *rank_at(const struct collection *collection, size_t index)
{
    return &((struct host_life *)collection->state)->ranks[index];
}

static void observe_process(struct collection *collection, size_t index)
{
    struct rank_life *rank = rank_at(collection, index);
    size_t own_threads = 0;
    for (size_t i = 0; i < process_thread_count(rank->process); i++) {
        struct snapshot *snapshot = process_thread(rank->process, i);
        bool is_new = !life_of(snapshot);
        const struct thread_life *life = life_observe(snapshot);
        if (life->is_helper || !(life->digest_count || life->guard->need == STOP_IS_REQUIRED))
            continue;
        own_threads++;
        rank->threads_changed |= is_new;
    }
    rank->threads_changed |= own_threads && own_threads < rank->own_threads;
    rank->own_threads = own_threads;
}

static void life_begin(struct collection *collection)
{
    const struct sample_request *request = collection->request;
    struct host_life *host = xcalloc(1, sizeof *host + collection->count * sizeof *host->ranks);
    collection->state = host;
    AUTO_ARRAY descendant_list listed = {0};
    struct tcp_table sockets = tcp_table_read();
    for (size_t i = 0; i < collection->count; i++) {
        struct rank_life *rank = &host->ranks[i];
        struct process *process = rank->process = collection->processes[i];
        if (request->seeks_proof)
            proof_keep(process, rankset_contains(&request->suspects, process_rank(process)));
        else
            proof_drop(process);
        if (process_thread_count(process) == 0)
            continue;
        observe_process(collection, i);
        rank->threads_changed = false; /* all of them were new */
        rank->files = files_list(process);
        rank->descendants = descendants_list(process, &listed);
        tcp_bytes_of(process, &sockets, &rank->tcp);
        rank->reaped_faults = process_stat(process)->reaped_faults;
    }
    tcp_table_free(&sockets);
    host->began_ms = clock_wall_ms();
}

static bool is_unsettled(const struct process *process)
{
    bool unsettled = false;
    lives_each (life, process) {
        /* A heartbeat says nothing of the other threads. */
        if (life_is_evident(life) && 2 * life->row.asleep <= life->row.snapshots)
            return false;
        unsettled |= life_is_unsettled(life);
    }
    return unsettled;
}

/* An interpreter's memory changes with every turn of a loop, and its variables are hashed apart. */
static enum memory_scope scope_for(struct process *process)
{
    bool in_mpi = false;
    lives_each (life, process) {
        if (life_is_evident(life))
            return MEMORY_NONE;
        in_mpi |= !life->is_helper && life->row.in_mpi;
    }
    return in_mpi ? MEMORY_SHARED : python_is_loaded(process) ? MEMORY_NONE : MEMORY_ALL;
}

/*
 * The first pass, if this scope suits the rank: all memory for one that is outside MPI and has
 * shown no life so far, shared memory for one that waits in MPI. It takes from `*budget`.
 */
static void memory_signs_begin(struct rank_life *rank, enum memory_scope scope, int64_t *budget)
{
    struct process *process = rank->process;
    if (*budget <= 0 || process_thread_count(process) == 0 || scope != scope_for(process))
        return;
    rank->memory = memory_scan_create(process, scope);
    if (scope == MEMORY_ALL)
        memory_scan_follow_threads(&rank->memory, process);
    rank->pass_bytes = *budget;
    rank->has_whole_baseline = memory_scan_advance(&rank->memory, process, budget);
    rank->pass_bytes -= *budget;
    memory_scan_rewind(&rank->memory);
}

/* The second pass, over as much as the first. */
static void memory_signs_compare(struct rank_life *rank)
{
    int64_t budget = rank->has_whole_baseline ? 2 * rank->pass_bytes + 1 : rank->pass_bytes;
    rank->is_wholly_compared = process_thread_count(rank->process) &&
                               memory_scan_advance(&rank->memory, rank->process, &budget) &&
                               rank->has_whole_baseline;
}

static bool runtime_has_run(const struct process *process)
{
    lives_each (life, process) {
        if ((life->is_helper || life->row.in_mpi || life_was_in_runtime(life)) &&
            life_has_run(life))
            return true;
    }
    return false;
}

static uint32_t memory_signs_flags(const struct rank_life *rank)
{
    const struct memory_changes *changes = &rank->memory.changes;
    if (changes->in_application || (changes->elsewhere && !runtime_has_run(rank->process)))
        return ACTIVITY_MEMORY;
    if (changes->in_shared || rank->memory.scope == MEMORY_SHARED)
        return changes->in_shared ? ACTIVITY_SHARED_MEMORY : 0;
    bool is_same = rank->is_wholly_compared && !changes->elsewhere && !changes->is_unreadable;
    return is_same ? ACTIVITY_SAME_MEMORY : 0;
}

/* Ranks in MPI come last: there are many, and one of them can tell for all. */
static void seek_memory_signs(const struct collection *collection, int64_t budget, bool is_first)
{
    budget = MIN(MAX(budget, LEAST_MEMORY_BYTES), MOST_MEMORY_BYTES);
    for (enum memory_scope scope = MEMORY_ALL; scope <= MEMORY_SHARED; scope++) {
        for (size_t i = 0; i < collection->count; i++) {
            struct rank_life *rank = rank_at(collection, i);
            if (is_first)
                memory_signs_begin(rank, scope, &budget);
            else if (rank->memory.scope == scope)
                memory_signs_compare(rank);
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

static void add_process_signs(struct host_life *host, const struct rank_life *rank,
                              struct session *session, struct activity_row *summary)
{
    struct process *process = rank->process;
    AUTO_ARRAY descendant_list now = descendants_list(process, &host->listed);
    const struct descendant *child = descendants_most_active(&rank->descendants, &now);
    if (child)
        summary->child = session_add_string(session, child->stat.name);
    if (child || process_stat(process)->reaped_faults != rank->reaped_faults)
        summary->flags |= ACTIVITY_CHILD;
    if (process_stat(process)->reaped_faults == rank->reaped_faults && child &&
        descendants_only_tick(&rank->descendants, &now, summary->window_ms))
        summary->flags |= ACTIVITY_CHILD_TICKS;
    if (summary->fingerprint)
        summary->fingerprint = hash_mix(summary->fingerprint, process_stat(process)->reaped_faults);
    if (rank->threads_changed)
        summary->flags |= ACTIVITY_THREADS;
    summary->flags |= memory_signs_flags(rank);
    if (summary->flags & (ACTIVITY_READS | ACTIVITY_WRITES))
        files_describe(session, process, &rank->files, summary);
}

/* A socket belongs to no thread. Its bytes go to those seen to use one, or else to those
 * that wait for other ranks. */
static bool takes_tcp_bytes(const struct process *process, const struct thread_life *taker)
{
    bool is_claimed = false;
    lives_each (life, process)
        is_claimed |= life->in_transfer && life_has_run(life);
    return is_claimed ? taker->in_transfer && life_has_run(taker)
                      : taker->communicated && !taker->is_helper;
}

static bool cgroup_file_has(const char *mount, const char *group, const char *name,
                            const char *word)
{
    AUTO_FREE char *path = xasprintf("/sys/fs/cgroup%s%s/%s", mount, group, name);
    AUTO_BUFFER text = {0};
    return file_read(path, 4096, &text, NULL) && strstr(buffer_text(&text), word);
}

static bool is_frozen(const struct process *process)
{
    static const char version_1[] = ":freezer:";
    AUTO_FREE char *groups = proc_read_all(process_pid(process), 0, "cgroup", NULL);
    for (char *rest = groups; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *freezer = strstr(line, version_1);
        if (freezer &&
            cgroup_file_has("/freezer", freezer + strlen(version_1), "freezer.state", "FROZEN"))
            return true;
        if (text_starts_with(line, "0::") &&
            cgroup_file_has("", line + 3, "cgroup.events", "frozen 1"))
            return true;
    }
    return false;
}

/* The counters were first read a little later than the stacks. */
static uint32_t window_ms(const struct host_life *host, const struct sample *sample)
{
    return (uint32_t)MIN(MAX(sample->time_ms - host->began_ms, 1), (int64_t)sample->observed_ms);
}

static void add_activity(struct collection *collection, size_t index,
                         struct process_row *process_row)
{
    struct host_life *host = collection->state;
    struct sample *sample = collection->sample;
    if (index == 0)
        host->sockets = tcp_table_read();
    const struct rank_life *rank = &host->ranks[index];
    struct process *process = rank->process;
    if (process_thread_count(process) == 0)
        return;
    const struct activity_row *main_counts = &life_of(process_thread(process, 0))->row;
    struct activity_row summary = {
        .rank = process_rank(process),
        .life = LIFE_STILL,
        .snapshots = main_counts->snapshots,
        .in_mpi = main_counts->in_mpi,
        .running_outside_mpi = main_counts->running_outside_mpi,
        .asleep = main_counts->asleep,
        .copying = main_counts->copying,
        .began_ms = host->began_ms,
        .window_ms = window_ms(host, sample),
    };
    size_t position = sample->activity.count;
    array_push(&sample->activity, summary);
    struct tcp_bytes total;
    bool is_counted = tcp_bytes_of(process, &host->sockets, &total);
    struct tcp_bytes tcp = {0};
    /* The sums fall when a socket is closed, and then tell nothing. */
    if (total.sent >= rank->tcp.sent && total.received >= rank->tcp.received)
        tcp = (struct tcp_bytes){total.sent - rank->tcp.sent, total.received - rank->tcp.received};
    lives_each (life, process) {
        bool has_tcp = (tcp.sent || tcp.received) && takes_tcp_bytes(process, life);
        struct activity_row row = life_conclude(life, has_tcp ? tcp : (struct tcp_bytes){0},
                                                collection->request->no_stop);
        if (!life->is_helper)
            add_to_summary(&summary, &row);
        array_push(&sample->activity, row);
    }
    add_process_signs(host, rank, collection->session, &summary);
    if (summary.flags & ACTIVITY_SIGNS)
        summary.life = LIFE_ALIVE;
    sample->activity.items[position] = summary;
    if (summary.life != LIFE_ALIVE && is_frozen(process))
        process_row->flags |= PROCESS_FROZEN;
    struct proof_row proof;
    if (proof_conclude(process, is_counted ? &total : NULL, &proof))
        array_push(&sample->proofs, proof);
}

static void drop_passing_wait(struct collection *collection, const struct snapshot *snapshot,
                              const stack_id *stacks, struct thread_row *row)
{
    (void)collection, (void)stacks;
    if (!life_of(snapshot)->wait_lasted) {
        row->wait_kind = THREAD_WAIT_NONE;
        row->waits_for_tid = 0;
    }
}

static void life_finish(struct collection *collection)
{
    struct host_life *host = collection->state;
    for (size_t i = 0; i < collection->count; i++) {
        struct rank_life *rank = rank_at(collection, i);
        for (size_t j = 0; j < process_thread_count(rank->process); j++)
            life_forget(process_thread(rank->process, j));
        files_free(&rank->files);
        memory_scan_free(&rank->memory);
        array_free(&rank->descendants);
    }
    array_free(&host->listed);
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
    .observe = observe_process,
};
