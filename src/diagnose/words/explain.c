/* Says what kind of mistake each cause is, and what usually mends it. */
#include "base/text.h"
#include "diagnose/words/words.h"

enum { EXPLAINED_CAUSES = 6, EXPLAINED_SIDES = 5, EXPLAINED_THREADS = 8 };

static void append_lock_wait(struct buffer *out, const struct situation *situation,
                             const struct thread_row *thread)
{
    buffer_printf(out, " Thread %u waits in ", thread->tid);
    stack_id site = thread_place(situation, thread)->site;
    phrase_site(out, situation->session, site ? site : thread->stack, true);
    if (thread->wait_kind == THREAD_WAIT_JOIN) {
        buffer_printf(out, " for thread %u to end.", thread->waits_for_tid);
        return;
    }
    const char *lock = session_string(situation->session, thread->waits_on);
    buffer_printf(out, " for %s, which thread %u holds.", *lock ? lock : "a lock",
                  thread->waits_for_tid);
}

static void explain_locks(struct buffer *out, const struct situation *situation, uint32_t rank)
{
    const struct thread_row *start = situation->ranks[rank].thread;
    AUTO_BUFFER steps = {0};
    uint32_t count = 0;
    bool joins = false;
    for (const struct thread_row *thread = start; thread && count < EXPLAINED_THREADS;) {
        append_lock_wait(&steps, situation, thread);
        joins |= thread->wait_kind == THREAD_WAIT_JOIN;
        count++;
        thread = thread_awaited_by(situation->sample, thread);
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

const struct message *words_find_near_miss(const struct situation *situation,
                                           const struct rankset *ranks, struct counterpart *other)
{
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(situation, rank);
        for (uint32_t i = 0; wait && i < wait->need_count; i++) {
            const struct message *need = &wait_needs(situation, wait)[i];
            *other = messages_counterpart(&situation->messages, need);
            if (fit_is_near_miss(other->fit))
                return need;
        }
    }
    return NULL;
}

static bool explain_near_miss(struct buffer *out, const struct situation *situation,
                              const struct rankset *ranks)
{
    struct counterpart other;
    const struct message *need = words_find_near_miss(situation, ranks, &other);
    if (!need)
        return false;
    phrase_near_miss(out, situation->session, need, other);
    buffer_puts(out, other.fit == FIT_OTHER_TAG
                         ? " This is a tag mismatch, or two messages are taken in the wrong order."
                         : " This is a communicator mismatch: a message is received only on the "
                           "communicator that it was sent on.");
    return true;
}

/* The ranks of a cycle, by what they wait in. */
struct cast {
    struct rankset senders, receivers, finalizing, in_collectives, others;
};

static struct rankset *role_of(struct cast *cast, const struct situation *situation,
                               const struct wait *wait)
{
    if (wait->collective)
        return wait_is_kind(wait, CALL_FINALIZE) ? &cast->finalizing : &cast->in_collectives;
    uint32_t sends = 0, receives = 0;
    for (uint32_t i = 0; i < wait->need_count; i++) {
        sends += wait_needs(situation, wait)[i].queue == QUEUE_SEND;
        receives += wait_needs(situation, wait)[i].queue == QUEUE_RECEIVE;
    }
    if (sends == wait->need_count)
        return &cast->senders;
    return receives == wait->need_count ? &cast->receivers : &cast->others;
}

static void explain_message_and_collective(struct buffer *out, const struct situation *situation,
                                           const struct rankset *all, const struct cast *cast)
{
    AUTO_RANKSET ahead = rankset_union(&cast->finalizing, &cast->in_collectives);
    AUTO_RANKSET behind = rankset_difference(all, &ahead);
    const struct rankset *named = cast->finalizing.count ? &cast->finalizing : &ahead;
    phrase_subject(out, &behind);
    buffer_printf(out, " still %s ", verb_for(&behind, "waits", "wait"));
    buffer_puts(out, rankset_equal(&behind, &cast->senders)     ? "to send a message"
                     : rankset_equal(&behind, &cast->receivers) ? "for a message"
                                                                : "to exchange messages");
    buffer_puts(out, ", but ");
    diagnosis_append_ranks(out, named);
    buffer_printf(out, " %s gone on to %s, which cannot end without ",
                  verb_for(named, "has", "have"),
                  rank_wait(situation, rankset_first(named))->call->name);
    diagnosis_append_ranks(out, &behind);
    buffer_puts(out, ". A send or a receive is missing, is one too many, or comes too late.");
}

static void explain_cast(struct buffer *out, const struct situation *situation,
                         const struct rankset *all, const struct cast *cast)
{
    uint32_t size = rankset_size(all);
    uint32_t ahead = rankset_size(&cast->finalizing) + rankset_size(&cast->in_collectives);
    if (ahead && ahead < size) {
        explain_message_and_collective(out, situation, all, cast);
        return;
    }
    phrase_subject(out, all);
    if (size == 1) {
        buffer_puts(out, " waits for itself: the matching call would have to come first.");
    } else if (ahead) {
        buffer_puts(out, " are in collective calls on different communicators that share members, "
                         "and each call needs a rank that is in another. Members must make such "
                         "calls in the same order.");
    } else if (rankset_equal(all, &cast->senders)) {
        buffer_puts(out,
                    " form a send cycle: each rank sends to the next before any receives. That "
                    "works only while MPI buffers the messages, which it does not for large "
                    "or synchronous ones. Use MPI_Sendrecv, or post MPI_Irecv first.");
    } else if (rankset_equal(all, &cast->receivers)) {
        buffer_puts(out, " receive from each other, and none of them sends first. Reorder the "
                         "calls on one of them, or use MPI_Sendrecv.");
    } else {
        buffer_puts(out, " wait for each other in a cycle: each needs a call that another will "
                         "make only after its own wait ends.");
    }
}

static bool explain_held_lock(struct buffer *out, const struct situation *situation,
                              const struct rankset *ranks)
{
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(situation, rank);
        if (!wait->for_lock)
            continue;
        buffer_printf(out,
                      "Rank %u holds a lock that rank %u wants, and cannot release it before rank "
                      "%u goes on. Release the lock before waiting for other ranks.",
                      wait_needs(situation, wait)->peer.number, rank, rank);
        return true;
    }
    return false;
}

static void explain_cycle(struct buffer *out, const struct situation *situation,
                          const struct rankset *ranks)
{
    if (explain_held_lock(out, situation, ranks) || explain_near_miss(out, situation, ranks))
        return;
    struct cast cast = {0};
    rankset_each (rank, ranks)
        rankset_add(role_of(&cast, situation, rank_wait(situation, rank)), rank);
    explain_cast(out, situation, ranks, &cast);
    rankset_free(&cast.senders);
    rankset_free(&cast.receivers);
    rankset_free(&cast.finalizing);
    rankset_free(&cast.in_collectives);
    rankset_free(&cast.others);
}

static const char *name_mismatch(const struct situation *situation, const struct arena *arena,
                                 bool has_finalizing)
{
    const struct wait *first = situation->sides.items[arena->sides.items[0]].example;
    bool one_call = true, one_comm = true;
    array_each (index, &arena->sides) {
        const struct wait *wait = situation->sides.items[*index].example;
        const struct comm *a = session_comm(situation->session, first->comm);
        const struct comm *b = session_comm(situation->session, wait->comm);
        has_finalizing |= wait_is_kind(wait, CALL_FINALIZE);
        one_call &= wait->call == first->call;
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

static void append_side(struct buffer *out, const struct situation *situation,
                        const struct rankset *ranks, size_t position)
{
    if (position == 0) {
        phrase_subject(out, ranks);
    } else {
        buffer_puts(out, position == 1 ? " while " : ", and ");
        diagnosis_append_ranks(out, ranks);
    }
    buffer_printf(out, " %s in ", verb_for(ranks, "is", "are"));
    words_append_call(out, situation, rank_wait(situation, rankset_first(ranks)), true);
}

static void explain_mismatch(struct buffer *out, const struct situation *situation,
                             const struct cause *cause)
{
    const struct arena *arena = &situation->arenas.items[cause->arena];
    AUTO_RANKSET finalizing = arena_finalizing(situation, cause->arena);
    size_t position = 0;
    if (finalizing.count)
        append_side(out, situation, &finalizing, position++);
    for (int suspects = 1; suspects >= 0; suspects--) {
        array_each (index, &arena->sides) {
            const struct rankset *ranks = &situation->sides.items[*index].ranks;
            if (rankset_contains(&cause->ranks, rankset_first(ranks)) == suspects &&
                (position < EXPLAINED_SIDES || !suspects))
                append_side(out, situation, ranks, position++);
        }
    }
    buffer_printf(out, ". %s", name_mismatch(situation, arena, finalizing.count));
}

static void explain_motionless(struct buffer *out, const struct situation *situation,
                               const struct cause *cause)
{
    append_side(out, situation, &cause->ranks, 0);
    buffer_puts(out, ". Every member is there, no call returns and no data was seen to move, so no "
                     "rank is to blame. Suspect "
                     "the network or the MPI library; or counts, types or operations that differ "
                     "between the ranks.");
    rankset_each (rank, &cause->ranks) {
        const struct wait *wait = rank_wait(situation, rank);
        if (mpi_call_is_rooted(wait->call) && wait->row->root.state != VALUE_KNOWN) {
            buffer_puts(out, " Check first that all name the same root, which could not be read.");
            return;
        }
    }
}

static void explain_cause(struct buffer *out, const struct situation *situation,
                          const struct cause *cause)
{
    if (cause->kind == CAUSE_LOCKS)
        explain_locks(out, situation, rankset_first(&cause->ranks));
    else if (cause->kind == CAUSE_CYCLE)
        explain_cycle(out, situation, &cause->ranks);
    else if (cause->kind == CAUSE_MISMATCH)
        explain_mismatch(out, situation, cause);
    else
        explain_motionless(out, situation, cause);
}

static void add_python_exits(const struct situation *situation, struct diagnosis *diagnosis)
{
    AUTO_RANKSET exited = {0};
    bool others_wait = false;
    for (uint32_t rank = 0; rank < situation->size; rank++) {
        const struct wait *wait = rank_wait(situation, rank);
        if (wait && wait_is_kind(wait, CALL_FINALIZE) &&
            situation->ranks[rank].process->flags & PROCESS_PYTHON_EXITING)
            rankset_add(&exited, rank);
        else
            others_wait |= wait != NULL;
    }
    if (!exited.count || !others_wait ||
        (situation->verdict != VERDICT_DEADLOCK && situation->verdict != VERDICT_UNKNOWN))
        return;
    struct buffer text = {0};
    phrase_subject(&text, &exited);
    buffer_printf(
        &text,
        " %s left the Python script, most likely through an uncaught exception, and %s in "
        "MPI_Finalize while the others go on. Look for a traceback in the job's error "
        "output. Under `python -m mpi4py SCRIPT` an exception ends the whole job.",
        verb_for(&exited, "has", "have"), verb_for(&exited, "sits", "sit"));
    words_add(diagnosis, FINDING_EXPLANATION, &exited, &text);
}

static void add_lesser_stall(const struct situation *situation, struct diagnosis *diagnosis)
{
    AUTO_RANKSET still = {0};
    for (uint32_t rank = 0; rank < situation->size; rank++)
        if (situation->parts[rank] == PART_AWAITED_STILL)
            rankset_add(&still, rank);
    if (!still.count)
        return;
    struct buffer text = {0};
    buffer_puts(&text, "A separate cause: others also wait for ");
    diagnosis_append_ranks(&text, &still);
    buffer_printf(&text, ", which %s no sign of life.", verb_for(&still, "shows", "show"));
    words_add(diagnosis, FINDING_EXPLANATION, &still, &text);
}

static void add_remark(const struct situation *situation, struct diagnosis *diagnosis)
{
    struct buffer text = {0};
    AUTO_RANKSET unsure = {0};
    if (situation->verdict == VERDICT_WAITING) {
        buffer_puts(&text, "This is not a hang. It is a long serial phase or an endless loop, and "
                           "only time can tell which.");
        words_add(diagnosis, FINDING_EXPLANATION, &situation->suspects, &text);
    }
    if (situation->verdict != VERDICT_UNKNOWN || !situation->sample->observed_ms)
        return;
    rankset_add_range(&unsure, 0, situation->size - 1);
    struct counterpart other;
    const struct message *need = words_find_near_miss(situation, &unsure, &other);
    if (!need)
        return;
    buffer_puts(&text, "A near miss that may be the cause: ");
    phrase_near_miss(&text, situation->session, need, other);
    rankset_free(&unsure);
    rankset_add(&unsure, need->rank);
    words_add(diagnosis, FINDING_EXPLANATION, &unsure, &text);
}

void words_add_explanations(const struct situation *situation, struct diagnosis *diagnosis)
{
    add_python_exits(situation, diagnosis);
    size_t count = situation->causes.count;
    for (size_t i = 0; i < count && i < EXPLAINED_CAUSES; i++) {
        struct buffer text = {0};
        explain_cause(&text, situation, &situation->causes.items[i]);
        if (i + 1 == EXPLAINED_CAUSES && count > EXPLAINED_CAUSES)
            buffer_printf(&text, " The job has %zu separate causes in all.", count);
        words_add(diagnosis, FINDING_EXPLANATION, &situation->causes.items[i].ranks, &text);
    }
    if (situation->verdict == VERDICT_DEADLOCK)
        add_lesser_stall(situation, diagnosis);
    words_add_counts(situation, diagnosis);
    add_remark(situation, diagnosis);
}
