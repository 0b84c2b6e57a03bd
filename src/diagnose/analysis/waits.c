/* Asks the producers what a thread waits for, and adds the doubts that hold for any library. */
#include "diagnose/analysis/waits.h"

/* The first that knows a thread's wait describes it. */
static const struct wait_producer *const producers[] = {&c10d_wait_producer, &mpi_wait_producer};

enum {
    /* A transfer slower than this, in bytes per millisecond, counts as not moving. */
    SLOWEST_TRANSFER = 100000,
    /* Copying less than this is over too soon to be caught in a snapshot. */
    BULK_BYTES = 65536,
    /* More than the kernel's NUMA balancing causes in a loop that waits. */
    MANY_PAGE_FAULTS = 1024,
    /* A runnable thread that had less CPU than this may not have looked at its messages. */
    STARVED_CPU_US = 100,
};

struct messages messages_of_sample(const struct session *session, const struct sample *sample)
{
    operation_list list = {0};
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        if (producers[i]->list_messages)
            producers[i]->list_messages(session, sample, &list);
    return messages_index(session, list);
}

struct rankset group_members(const struct sampled_job *job, comm_id group, bool remote_only)
{
    const struct comm *comm = session_comm(job->session, group);
    struct rankset local = session_rankset(job->session, comm->members);
    struct rankset remote = session_rankset(job->session, comm->remote);
    const struct rankset world = {&(struct rank_range){0, job->size - 1}, 1, 0};
    if (!local.count || comm->flags & COMM_WORLD)
        return rankset_copy(&world);
    AUTO_RANKSET named =
        remote_only && remote.count ? rankset_copy(&remote) : rankset_union(&local, &remote);
    struct rankset ranks = rankset_intersection(&named, &world);
    if (!ranks.count)
        rankset_add_set(&ranks, &world);
    return ranks;
}

uint64_t group_members_key(const struct sampled_job *job, comm_id group, bool remote_only)
{
    const struct comm *comm = session_comm(job->session, group);
    if (comm->flags & COMM_WORLD)
        return 0;
    return remote_only && comm->remote ? map_key(comm->remote, 0)
                                       : map_key(comm->members, comm->remote);
}

static uint32_t group_size(struct wait_builder *builder, comm_id group)
{
    uint64_t *size = map_slot(&builder->group_sizes, group_members_key(builder->job, group, false));
    if (!*size) {
        AUTO_RANKSET members = group_members(builder->job, group, false);
        *size = rankset_size(&members);
    }
    return (uint32_t)*size;
}

/* Whether a thread could still be busy with so much data. Time spent waiting for a core is lost. */
static bool is_large(const struct sampled_job *job, const struct thread_rows *rows, uint64_t bytes,
                     uint32_t copies)
{
    uint64_t window = job->sample->observed_ms, least = window / 8;
    const struct activity_row *thread = rows->activity, *rank = rows->rank_activity;
    uint64_t lost = thread ? thread->queued_us / 1000 : 0;
    uint64_t usable = window > lost + least ? window - lost : least;
    /* A library that only waits copies nothing, touches no new pages and leaves its buffers alone.
     */
    bool may_be_copying =
        (thread && (thread->copying || thread->page_faults >= MANY_PAGE_FAULTS)) ||
        (rank && rank->flags & ACTIVITY_SHARED_MEMORY);
    return (may_be_copying && bytes >= BULK_BYTES) || bytes > SLOWEST_TRANSFER * usable / copies;
}

static uint16_t transfer_doubts(const struct wait_builder *builder, const struct thread_rows *rows,
                                const struct operation *need)
{
    const struct counterpart other = messages_counterpart(builder->messages, need);
    const bool large = need->has_bytes && is_large(builder->job, rows, need->bytes, 1);
    const bool may_be_large = need->has_bytes ? large : is_large(builder->job, rows, BULK_BYTES, 1);
    if (other.fit == FIT_MATCH || (other.fit == FIT_PERHAPS && (large || !need->has_bytes)))
        return DOUBT_MATCHED | (may_be_large ? DOUBT_LARGE : 0);
    /* However large it is, nothing is under way if the peer is known to have no counterpart. */
    if (!large || need->peer_is_listed || messages_is_unmatched(builder->messages, need))
        return 0;
    return DOUBT_LARGE;
}

static uint16_t need_doubts(struct wait_builder *builder, const struct thread_rows *rows,
                            const struct wait *wait, const struct operation *need)
{
    const bool is_collective = need->kind == OPERATION_COLLECTIVE;
    if (!is_collective && need->peer.state != VALUE_UNKNOWN)
        return transfer_doubts(builder, rows, need);
    uint32_t copies = wait->flags & WAIT_IN_PARTS ? group_size(builder, need->group) : 1;
    uint64_t bytes = need->has_bytes ? need->bytes : BULK_BYTES;
    return (is_large(builder->job, rows, bytes, copies) ? DOUBT_LARGE : 0) |
           (is_collective ? 0 : DOUBT_PEER);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The latest start if all windows hold it, else the middle of the median window. */
static int64_t find_common_moment(const struct sample *sample)
{
    AUTO_ARRAY ARRAY(int64_t) middles = {0};
    int64_t last_start = INT64_MIN, first_end = INT64_MAX;
    array_each (row, &sample->activity) {
        int64_t end;
        if (row->tid || __builtin_add_overflow(row->began_ms, row->window_ms, &end))
            continue;
        array_push(&middles, row->began_ms + row->window_ms / 2);
        last_start = row->began_ms > last_start ? row->began_ms : last_start;
        first_end = end < first_end ? end : first_end;
    }
    if (last_start <= first_end)
        return last_start;
    array_sort(&middles, compare_times);
    return middles.items[middles.count / 2];
}

static uint16_t window_doubts(const struct wait_builder *builder, const struct activity_row *rank)
{
    int64_t moment = builder->common_ms;
    bool misses = rank && (moment < rank->began_ms ||
                           (uint64_t)moment - (uint64_t)rank->began_ms > rank->window_ms);
    return misses ? DOUBT_OFF_WINDOW : 0;
}

static void describe_lock_wait(struct wait_builder *builder, const struct thread_rows *rows,
                               struct wait *wait)
{
    wait->flags = WAIT_FOR_LOCK;
    wait->doubts = window_doubts(builder, rows->rank_activity);
    if (rows->thread->flags & THREAD_TIMED_WAIT)
        wait->doubts |= DOUBT_POLLS;
    array_push(&builder->waits.needs,
               (struct operation){.rank = rows->thread->rank,
                                  .kind = OPERATION_OTHER,
                                  .peer = mpi_value_of(rows->lock_holder - 1)});
}

static void describe_library_wait(struct wait_builder *builder, const struct thread_rows *rows,
                                  struct wait *wait)
{
    while (!producers[wait->producer]->describe(builder->job, rows, wait, &builder->waits.needs)) {
        if (++wait->producer == COUNT_OF(producers)) {
            wait->doubts = DOUBT_OPAQUE;
            return;
        }
    }
    const struct activity_row *activity = rows->activity;
    wait->doubts |= window_doubts(builder, rows->rank_activity);
    if (activity && rows->thread->state == 'R' && activity->cpu_us < STARVED_CPU_US)
        wait->doubts |= DOUBT_STARVED;
    if (activity && wait->doubts & DOUBT_POLLS && activity_computes_outside_mpi(activity))
        wait->flags |= WAIT_MAY_COMPUTE;
    if (activity && wait->doubts & DOUBT_POLLS && activity->life == LIFE_STILL)
        wait->flags |= WAIT_REPEATS;
}

struct wait_builder waits_begin(const struct sampled_job *job, const struct messages *messages)
{
    return (struct wait_builder){
        .job = job, .messages = messages, .common_ms = find_common_moment(job->sample)};
}

void waits_add(struct wait_builder *builder, const struct thread_rows *rows, uint16_t doubts)
{
    operation_list *needs = &builder->waits.needs;
    const size_t first = needs->count;
    struct wait *wait = array_push(&builder->waits.all, (struct wait){.thread = rows->thread});
    if (rows->lock_holder)
        describe_lock_wait(builder, rows, wait);
    else
        describe_library_wait(builder, rows, wait);
    if (needs->count == first)
        array_push(needs, (struct operation){.rank = rows->thread->rank,
                                             .kind = OPERATION_OTHER,
                                             .group = wait->group});
    wait->needs.count = needs->count - first;
    for (size_t i = first; i < needs->count; i++) {
        struct operation *need = &needs->items[i];
        if (need->kind != OPERATION_COLLECTIVE && need->peer.state == VALUE_KNOWN &&
            need->peer.number >= builder->job->size)
            need->peer.state = VALUE_UNKNOWN;
        doubts |= need_doubts(builder, rows, wait, need);
    }
    wait->doubts |= doubts;
    builder->waits.doubts |= wait->doubts;
}

struct waits waits_finish(struct wait_builder *builder)
{
    struct waits waits = builder->waits;
    struct operation *next = waits.needs.items;
    array_each (wait, &waits.all) {
        wait->needs.items = next;
        next += wait->needs.count;
    }
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        if (producers[i]->amend)
            producers[i]->amend(builder->job, &waits);
    map_free(&builder->group_sizes);
    return waits;
}
