#include "collectors/mpi/inference.h"

#include "collectors/life/life.h"
#include "collectors/mpi/query.h"
#include "collectors/mpi/traffic.h"
#include "runtimes/functions.h"

struct rank_evidence {
    struct rank_tracker *tracker;
    uint64_t fingerprint;
    bool has_posted_receives, has_posted_none;
    bool is_quiet;     /* nothing passed on any path that it has */
    bool uses_network; /* bytes passed on its sockets, and only its MPI calls can have sent them */
    bool may_use_memory; /* shared memory changed, and no rank of the host is known to be why */
};

struct inference {
    struct traffic *traffic;
    ARRAY(struct rank_evidence) ranks;
};

static void take_fingerprints(struct inference *inference, bool is_first)
{
    AUTO_ARRAY query_list queries = {0};
    AUTO_ARRAY ARRAY(struct rank_evidence *) asked = {0};
    array_each (rank, &inference->ranks) {
        struct rank_tracker *tracker = rank->tracker;
        if (is_first ? tracker_needs_fingerprint(tracker) : rank->fingerprint != 0) {
            array_push(&queries,
                       query_create(tracker->process, &tracker->library, TASK_FINGERPRINT));
            array_push(&asked, rank);
        }
    }
    queries_run(&queries);
    for (size_t i = 0; i < asked.count; i++) {
        struct rank_evidence *rank = asked.items[i];
        struct query *query = queries.items[i];
        uint64_t fingerprint = query->failure ? 0 : query->exchange->fingerprint;
        rank->has_posted_receives = !is_first && fingerprint && fingerprint != rank->fingerprint;
        rank->has_posted_none = !is_first && fingerprint == rank->fingerprint;
        rank->fingerprint = fingerprint;
        query_destroy(query);
    }
}

struct inference *inference_begin(struct process *const *processes, struct rank_tracker *ranks,
                                  size_t count)
{
    bool is_needed = false;
    for (size_t i = 0; i < count; i++)
        is_needed |= ranks[i].refusal && ranks[i].threads.count;
    if (!is_needed)
        return NULL;
    struct inference *inference = xcalloc(1, sizeof *inference);
    for (size_t i = 0; i < count; i++)
        array_push(&inference->ranks, (struct rank_evidence){.tracker = &ranks[i]});
    inference->traffic = traffic_begin(processes, count);
    take_fingerprints(inference, true);
    return inference;
}

void inference_destroy(struct inference *inference)
{
    if (!inference)
        return;
    traffic_destroy(inference->traffic);
    array_free(&inference->ranks);
    free(inference);
}

void inference_watch(struct inference *inference, int64_t until_ms)
{
    bool is_open = false;
    for (size_t i = 0; inference && i < inference->ranks.count; i++)
        is_open |= tracker_may_be_waiting(inference->ranks.items[i].tracker);
    if (is_open)
        traffic_watch(inference->traffic, until_ms);
}

/* Such a thread may have a socket of its own. */
static bool has_other_thread_at_work(const struct process *process)
{
    size_t count = 0;
    lives_each (life, process)
        count += !life->is_helper && life_has_run(life);
    return count > 1;
}

/* The program may keep its own data in shared memory. */
static bool computes(const struct process *process)
{
    const struct thread_life *life =
        process_thread_count(process) ? life_of(process_thread(process, 0)) : NULL;
    return life && !life->row.in_mpi && life_is_evident(life);
}

void inference_conclude(struct inference *inference)
{
    if (!inference)
        return;
    traffic_end(inference->traffic);
    take_fingerprints(inference, false);
    /* A rank that asks a window again and again makes traffic, also for the rank that answers. */
    bool is_window_busy = false, is_memory_explained = false;
    array_each (rank, &inference->ranks) {
        is_window_busy |= tracker_waits_on_window(rank->tracker);
        is_memory_explained |= rank->has_posted_receives || tracker_has_moved(rank->tracker) ||
                               computes(rank->tracker->process);
    }
    enum traffic_finding memory = traffic_in_memory(inference->traffic);
    for (size_t i = 0; i < inference->ranks.count; i++) {
        struct rank_evidence *rank = &inference->ranks.items[i];
        enum traffic_finding network = traffic_on_network(inference->traffic, i);
        rank->is_quiet = memory == TRAFFIC_NONE && network == TRAFFIC_NONE;
        rank->uses_network = network == TRAFFIC_SEEN && !is_window_busy &&
                             !has_other_thread_at_work(rank->tracker->process);
        rank->may_use_memory = memory == TRAFFIC_SEEN && !is_window_busy && !is_memory_explained;
    }
}

/* Whether repeating the call would post receives, here or at its peer. */
static bool works_by_messages(const struct mpi_abi *abi, const struct snapshot *snapshot,
                              enum call_kind kind)
{
    const char *const *patterns = abi->algorithms.with_messages;
    if (kind != CALL_COLLECTIVE || !*patterns)
        return kind != CALL_WINDOW_COLLECTIVE && kind != CALL_WINDOW_SYNC &&
               kind != CALL_FILE_COLLECTIVE && kind != CALL_OTHER_WAIT;
    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (name_fits_any(snapshot->frames[i].symbol, patterns))
            return true;
    return false;
}

enum call_progress inference_progress(const struct inference *inference, size_t index,
                                      const struct snapshot *snapshot,
                                      const struct thread_call *thread)
{
    enum call_progress seen = thread->progress;
    enum call_kind kind = thread->call->kind;
    if (!inference)
        return seen == PROGRESS_UNCHANGED ? PROGRESS_NOT_MEASURED : seen;
    const struct rank_evidence *rank = &inference->ranks.items[index];
    /* These two can be called only once. */
    if (!rank->tracker->refusal || seen == PROGRESS_BLOCKED || kind == CALL_INIT ||
        kind == CALL_FINALIZE)
        return seen;
    if (rank->has_posted_receives || rank->uses_network || rank->may_use_memory)
        return PROGRESS_MOVED;
    if (seen != PROGRESS_UNCHANGED)
        return seen;
    bool is_proved =
        rank->is_quiet ||
        (rank->has_posted_none && works_by_messages(rank->tracker->library.abi, snapshot, kind));
    /* These return with no help from another rank, and need leave no trace. */
    return is_proved && kind != CALL_START && kind != CALL_FILE ? PROGRESS_UNCHANGED
                                                                : PROGRESS_NOT_MEASURED;
}
