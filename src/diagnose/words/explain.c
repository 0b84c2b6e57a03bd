/* Says what kind of mistake each cause is, and what usually mends it. */
#include "base/text.h"
#include "diagnose/words/words.h"

#include <inttypes.h>

enum { EXPLAINED_CAUSES = 6, EXPLAINED_CALLS = 5, EXPLAINED_THREADS = 8 };
enum { COUNTED_COMMS = 3, DISTINCT_COUNTS = 4 };

static void append_lock_wait(struct buffer *out, const struct analysis *analysis,
                             const struct thread_row *thread)
{
    const stack_id site = thread_position(&analysis->job, thread)->site;
    const char *lock = session_string(analysis->job.session, thread->waits_on);
    buffer_printf(out, " Thread %u", thread->tid);
    phrase_site(out, " waits in ", analysis->job.session, site ? site : thread->stack, true);
    if (thread->wait_kind == THREAD_WAIT_JOIN)
        buffer_printf(out, " for thread %u to end.", thread->waits_for_tid);
    else
        buffer_printf(out, " for %s, which thread %u holds.", *lock ? lock : "a lock",
                      thread->waits_for_tid);
}

static void explain_locks(struct buffer *out, const struct analysis *analysis,
                          const struct cause *cause)
{
    const uint32_t rank = rankset_first(&cause->ranks);
    const struct thread_row *start = analysis->ranks.states[rank].thread;
    AUTO_BUFFER steps = {0};
    uint32_t count = 0;
    bool joins = false;
    for (const struct thread_row *thread = start; thread && count < EXPLAINED_THREADS;) {
        append_lock_wait(&steps, analysis, thread);
        joins |= thread->wait_kind == THREAD_WAIT_JOIN;
        count++;
        thread = thread_awaited_by(analysis->job.sample, thread);
        thread = thread == start ? NULL : thread;
    }
    if (count == 1)
        buffer_printf(out, "A thread of rank %u locks a mutex that it already holds.", rank);
    else if (count == 2 && !joins)
        buffer_printf(out, "Two threads of rank %u each hold the mutex that the other wants.",
                      rank);
    else
        buffer_printf(out, "Threads of rank %u wait for each other in a cycle.", rank);
    buffer_puts(out, buffer_text(&steps));
    if (count > 1 && !joins)
        buffer_puts(out, " Take locks in the same order everywhere.");
}

const struct operation *words_find_near_miss(const struct analysis *analysis,
                                             const struct rankset *ranks, struct counterpart *other)
{
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!wait)
            continue;
        array_each (need, &wait->needs) {
            *other = messages_counterpart(&analysis->messages, need);
            if (fit_is_near_miss(other->fit))
                return need;
        }
    }
    return NULL;
}

static bool explain_near_miss(struct buffer *out, const struct analysis *analysis,
                              const struct rankset *ranks)
{
    struct counterpart other;
    const struct operation *need = words_find_near_miss(analysis, ranks, &other);
    if (!need)
        return false;
    phrase_near_miss(out, analysis->job.session, need, other);
    buffer_puts(out, other.fit == FIT_OTHER_TAG
                         ? " This is a tag mismatch, or two messages are taken in the wrong order."
                         : " This is a communicator mismatch: a message is received only on the "
                           "communicator that it was sent on.");
    return true;
}

/* What the ranks of a cycle wait in. */
struct cycle_waits {
    struct rankset finalizing, in_collectives; /* the second set holds the first */
    bool only_sends, only_receives;            /* of the other ranks */
};

static void explain_message_and_collective(struct buffer *out, const struct analysis *analysis,
                                           const struct rankset *all,
                                           const struct cycle_waits *waits)
{
    AUTO_RANKSET behind = rankset_difference(all, &waits->in_collectives);
    const struct rankset *ahead =
        waits->finalizing.count ? &waits->finalizing : &waits->in_collectives;
    const char *what = waits->only_sends      ? "to send a message"
                       : waits->only_receives ? "for a message"
                                              : "to exchange messages";
    buffer_printf(out,
                  "%s still %s %s, but %s %s gone on to %s, which cannot end without %s. A send or "
                  "a receive is missing, is one too many, or comes too late.",
                  phrase_subject(&behind).text, verb_for(&behind, "waits", "wait"), what,
                  phrase_ranks(ahead).text, verb_for(ahead, "has", "have"),
                  rank_wait(&analysis->ranks, rankset_first(ahead))->call,
                  phrase_ranks(&behind).text);
}

/* To follow the ranks of a cycle that are all in collectives, or none of which is. */
static const char *name_cycle(const struct rankset *all, const struct cycle_waits *waits)
{
    if (rankset_size(all) == 1)
        return "waits for itself: the matching call would have to come first.";
    if (waits->in_collectives.count)
        return "are in collective calls on different communicators that share members, and each "
               "call needs a rank that is in another. Members must make such calls in the same "
               "order.";
    if (waits->only_sends)
        return "form a send cycle: each rank sends to the next before any receives. That works "
               "only while MPI buffers the messages, which it does not for large or synchronous "
               "ones. Use MPI_Sendrecv, or post MPI_Irecv first.";
    if (waits->only_receives)
        return "receive from each other, and none of them sends first. Reorder the calls on one of "
               "them, or use MPI_Sendrecv.";
    return "wait for each other in a cycle: each needs a call that another will make only after "
           "its own wait ends.";
}

static bool explain_held_lock(struct buffer *out, const struct analysis *analysis,
                              const struct rankset *ranks)
{
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!(wait->flags & WAIT_FOR_LOCK))
            continue;
        buffer_printf(out,
                      "Rank %u holds a lock that rank %u wants, and cannot release it before rank "
                      "%u goes on. Release the lock before waiting for other ranks.",
                      wait->needs.items->peer.number, rank, rank);
        return true;
    }
    return false;
}

static void explain_cycle(struct buffer *out, const struct analysis *analysis,
                          const struct cause *cause)
{
    const struct rankset *ranks = &cause->ranks;
    if (explain_held_lock(out, analysis, ranks) || explain_near_miss(out, analysis, ranks))
        return;
    struct cycle_waits waits = {.only_sends = true, .only_receives = true};
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (wait_collective(wait)) {
            rankset_add(&waits.in_collectives, rank);
            if (wait->flags & WAIT_FINALIZES)
                rankset_add(&waits.finalizing, rank);
            continue;
        }
        array_each (need, &wait->needs) {
            waits.only_sends &= need->kind == OPERATION_SEND;
            waits.only_receives &= need->kind == OPERATION_RECEIVE;
        }
    }
    if (waits.in_collectives.count && !rankset_equal(&waits.in_collectives, ranks))
        explain_message_and_collective(out, analysis, ranks, &waits);
    else
        buffer_printf(out, "%s %s", phrase_subject(ranks).text, name_cycle(ranks, &waits));
    rankset_free(&waits.finalizing);
    rankset_free(&waits.in_collectives);
}

static const char *name_mismatch(const struct analysis *analysis,
                                 const struct collective_group *group)
{
    const struct wait *first = analysis->groups.calls.items[group->call_groups.items[0]].example;
    bool has_finalizing = group->finalizing.count, one_call = true, one_comm = true;
    array_each (index, &group->call_groups) {
        const struct wait *wait = analysis->groups.calls.items[*index].example;
        const struct comm *a = session_comm(analysis->job.session, first->group);
        const struct comm *b = session_comm(analysis->job.session, wait->group);
        has_finalizing |= wait->flags & WAIT_FINALIZES;
        uint32_t turn = wait_collective(wait)->sequence, first_turn = first->needs.items->sequence;
        one_call &= wait->call == first->call && (!turn || !first_turn || turn == first_turn);
        one_comm &= !(a->flags & b->flags & COMM_HAS_CONTEXT) || a->context == b->context;
    }
    if (has_finalizing)
        return "This is a mismatch with an early MPI_Finalize: a rank that has reached it will "
               "never join the collective. Look for an early exit, or for one call too many.";
    if (!one_comm)
        return "This is a communicator mismatch: the members are the same, but a call matches "
               "only calls on its own communicator.";
    if (one_call)
        return "This is a root mismatch: every member must name the same root.";
    return "This is a collective mismatch: every member must make the same calls in the same "
           "order, and one was skipped or reordered.";
}

static void append_ranks_in_call(struct buffer *out, const struct analysis *analysis,
                                 const struct rankset *ranks, size_t named)
{
    if (named)
        buffer_puts(out, named == 1 ? " while " : ", and ");
    const struct phrase who = named ? phrase_ranks(ranks) : phrase_subject(ranks);
    buffer_printf(out, "%s %s in ", who.text, verb_for(ranks, "is", "are"));
    words_append_call(out, analysis, rank_wait(&analysis->ranks, rankset_first(ranks)), true);
}

static void explain_mismatch(struct buffer *out, const struct analysis *analysis,
                             const struct cause *cause)
{
    const struct collective_group *group =
        &analysis->groups.collectives.items[cause->collective_group];
    size_t named = 0;
    if (group->finalizing.count)
        append_ranks_in_call(out, analysis, &group->finalizing, named++);
    for (int suspects = 1; suspects >= 0; suspects--) {
        array_each (index, &group->call_groups) {
            const struct rankset *ranks = &analysis->groups.calls.items[*index].ranks;
            if (rankset_contains(&cause->ranks, rankset_first(ranks)) == suspects &&
                (named < EXPLAINED_CALLS || !suspects))
                append_ranks_in_call(out, analysis, ranks, named++);
        }
    }
    buffer_printf(out, ". %s", name_mismatch(analysis, group));
}

static void explain_motionless(struct buffer *out, const struct analysis *analysis,
                               const struct cause *cause)
{
    append_ranks_in_call(out, analysis, &cause->ranks, 0);
    buffer_puts(out, ". Every member is there, no call returns and no data was seen to move, so no "
                     "rank is to blame. Suspect the network or the MPI library; or counts, types "
                     "or operations that differ between the ranks.");
    bool lacks_root = false;
    rankset_each (rank, &cause->ranks)
        lacks_root |= rank_wait(&analysis->ranks, rank)->needs.items->peer.state == VALUE_UNKNOWN;
    if (lacks_root)
        buffer_puts(out, " Check first that all name the same root, which could not be read.");
}

struct call_count {
    uint64_t count;
    struct rankset ranks;
};

typedef ARRAY(struct call_count) call_counts;

static bool is_same_comm(const struct comm *a, const struct comm *b)
{
    if (a->flags & b->flags & COMM_WORLD)
        return true;
    return a->flags & b->flags & COMM_HAS_CONTEXT && a->context == b->context &&
           a->members == b->members && a->order == b->order;
}

static void add_to_count(call_counts *all, uint32_t rank, uint64_t count)
{
    array_each (entry, all) {
        if (entry->count == count) {
            rankset_add(&entry->ranks, rank);
            return;
        }
    }
    if (all->count < DISTINCT_COUNTS)
        rankset_add(&array_push(all, (struct call_count){.count = count})->ranks, rank);
}

static int compare_counts(const void *left, const void *right)
{
    const struct call_count *a = left, *b = right;
    return COMPARE(a->count, b->count);
}

static void append_counts(struct buffer *out, const struct analysis *analysis, comm_id comm,
                          const call_counts *all, uint32_t members)
{
    uint32_t named = 0;
    array_each (entry, all) {
        named += rankset_size(&entry->ranks);
        if (entry == all->items) {
            buffer_printf(out, "%s %s made %" PRIu64 " collective call%s",
                          phrase_subject(&entry->ranks).text,
                          verb_for(&entry->ranks, "has", "have each"), entry->count,
                          text_plural(entry->count));
            phrase_comm(out, " on ", analysis->job.session, comm);
        } else if (named == members && rankset_size(&entry->ranks) > 1) {
            buffer_printf(out, ", the others %" PRIu64, entry->count);
        } else {
            buffer_printf(out, ", %s %s made %" PRIu64, phrase_ranks(&entry->ranks).text,
                          verb_for(&entry->ranks, "has", "have"), entry->count);
        }
    }
    buffer_puts(out,
                all->count == 1 ? ", so it is the last of these that differs or is stuck." : ".");
}

static void add_count(const struct analysis *analysis, finding_list *findings,
                      const struct call_group *call)
{
    const struct collective_group *group =
        &analysis->groups.collectives.items[call->collective_group];
    const struct comm *comm = session_comm(analysis->job.session, call->example->group);
    AUTO_ARRAY call_counts all = {0};
    rankset_each (rank, &group->members) {
        if (!rows_find(&analysis->job.sample->history, rank))
            continue;
        uint64_t count = 0;
        rows_each (row, &analysis->job.sample->collectives, rank)
            if (is_same_comm(session_comm(analysis->job.session, row->comm), comm))
                count = row->count;
        add_to_count(&all, rank, count);
    }
    array_sort(&all, compare_counts);
    /* With no count at all, the recorder does not know this communicator. */
    if (all.count && array_last(&all)->count && (all.count > 1 || !group->absent.count)) {
        struct buffer text = {0};
        append_counts(&text, analysis, call->example->group, &all, group->size);
        words_add(findings, FINDING_EXPLANATION, &all.items[0].ranks, buffer_take(&text));
    }
    array_each (entry, &all)
        rankset_free(&entry->ranks);
}

/* With the recorder: how many collective calls each member of a waited-in communicator has made. */
static void add_counts(const struct analysis *analysis, finding_list *findings)
{
    const struct comm *done[COUNTED_COMMS];
    size_t count = 0;
    if (analysis->judgement.verdict == VERDICT_PROGRESSING ||
        !analysis->job.sample->collectives.count)
        return;
    array_each (call, &analysis->groups.calls) {
        const struct comm *comm = session_comm(analysis->job.session, call->example->group);
        bool is_new = call->example->group && count < COUNTED_COMMS;
        for (size_t i = 0; i < count; i++)
            is_new &= !is_same_comm(done[i], comm);
        if (is_new) {
            done[count++] = comm;
            add_count(analysis, findings, call);
        }
    }
}

static void add_python_exits(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET exited = {0};
    bool others_wait = false;
    for (uint32_t rank = 0; rank < analysis->job.size; rank++) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (wait && wait->flags & WAIT_FINALIZES &&
            analysis->ranks.states[rank].process->flags & PROCESS_PYTHON_EXITING)
            rankset_add(&exited, rank);
        else
            others_wait |= wait != NULL;
    }
    const enum verdict verdict = analysis->judgement.verdict;
    if (exited.count && others_wait && (verdict == VERDICT_DEADLOCK || verdict == VERDICT_UNKNOWN))
        words_add(
            findings, FINDING_EXPLANATION, &exited,
            xasprintf(
                "%s %s left the Python script, most likely through an uncaught exception, and %s "
                "in MPI_Finalize while the others go on. Look for a traceback in the job's error "
                "output. Under `python -m mpi4py SCRIPT` an exception ends the whole job.",
                phrase_subject(&exited).text, verb_for(&exited, "has", "have"),
                verb_for(&exited, "sits", "sit")));
}

static void add_lesser_stall(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET still = {0};
    for (uint32_t rank = 0; rank < analysis->job.size; rank++)
        if (analysis->judgement.blame[rank] == BLAME_AWAITED_STILL)
            rankset_add(&still, rank);
    if (still.count)
        words_add(findings, FINDING_EXPLANATION, &still,
                  xasprintf("A separate cause: others also wait for %s, which %s no sign of life.",
                            phrase_ranks(&still).text, verb_for(&still, "shows", "show")));
}

static void add_near_miss(const struct analysis *analysis, finding_list *findings)
{
    const struct rankset all = {&(struct rank_range){0, analysis->job.size - 1}, 1, 0};
    struct counterpart other;
    const struct operation *need = words_find_near_miss(analysis, &all, &other);
    if (!need)
        return;
    struct buffer text = {0};
    AUTO_RANKSET rank = rankset_from_ranks(&need->rank, 1);
    buffer_puts(&text, "A near miss that may be the cause: ");
    phrase_near_miss(&text, analysis->job.session, need, other);
    words_add(findings, FINDING_EXPLANATION, &rank, buffer_take(&text));
}

void words_add_explanations(const struct analysis *analysis, finding_list *findings)
{
    static void (*const explainers[])(struct buffer *, const struct analysis *,
                                      const struct cause *) = {[CAUSE_LOCKS] = explain_locks,
                                                               [CAUSE_CYCLE] = explain_cycle,
                                                               [CAUSE_MISMATCH] = explain_mismatch,
                                                               [CAUSE_MOTIONLESS] =
                                                                   explain_motionless};
    add_python_exits(analysis, findings);
    size_t count = analysis->judgement.causes.count;
    for (size_t i = 0; i < count && i < EXPLAINED_CAUSES; i++) {
        struct buffer text = {0};
        const struct cause *cause = &analysis->judgement.causes.items[i];
        explainers[cause->kind](&text, analysis, cause);
        if (i + 1 == EXPLAINED_CAUSES && count > EXPLAINED_CAUSES)
            buffer_printf(&text, " The job has %zu separate causes in all.", count);
        words_add(findings, FINDING_EXPLANATION, &cause->ranks, buffer_take(&text));
    }
    if (analysis->judgement.verdict == VERDICT_DEADLOCK)
        add_lesser_stall(analysis, findings);
    add_counts(analysis, findings);
    if (analysis->judgement.verdict == VERDICT_WAITING)
        words_add(findings, FINDING_EXPLANATION, &analysis->judgement.suspects,
                  xstrdup("This is not a hang. It is a long serial phase or an endless loop, and "
                          "only time can tell which."));
    if (analysis->judgement.verdict == VERDICT_UNKNOWN && analysis->job.sample->observed_ms)
        add_near_miss(analysis, findings);
}
