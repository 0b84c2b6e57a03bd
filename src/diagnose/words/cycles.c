/* Explains ranks that wait for each other's messages, or for those of a rank that has left. */
#include "base/text.h"
#include "diagnose/words/words.h"

const struct operation *words_find_near_miss(const struct analysis *analysis,
                                             const struct rankset *ranks, struct counterpart *other)
{
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!wait)
            continue;
        array_each (need, &wait->needs) {
            *other = messages_counterpart(&analysis->messages, need);
            /* Two messages that share neither tag nor communicator have nothing to do with each
             * other. */
            if (fit_is_near_miss(other->fit) && other->fit != FIT_OTHER_TAG_AND_GROUP)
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
    buffer_printf(out,
                  " If these two are meant to match, this is a %s mismatch. Otherwise a call is "
                  "missing or comes too late.",
                  other.fit == FIT_OTHER_TAG ? "tag" : "communicator");
    return true;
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

/* Two leaders in MPI_Intercomm_create: no other wait has a tag and is no message. */
static bool explain_leaders(struct buffer *out, const struct analysis *analysis,
                            const struct rankset *ranks)
{
    const struct wait *wait = rank_wait(&analysis->ranks, rankset_first(ranks));
    const struct operation *need = wait->needs.items;
    if (need->kind != OPERATION_OTHER || need->tag.state != VALUE_KNOWN ||
        need->peer.state != VALUE_KNOWN || rankset_size(ranks) != 2 ||
        !rankset_contains(ranks, need->peer.number))
        return false;
    const struct wait *other = rank_wait(&analysis->ranks, need->peer.number);
    const struct mpi_value tag = other->needs.items->tag;
    if (other->call != wait->call || tag.state != VALUE_KNOWN || tag.number == need->tag.number)
        return false;
    buffer_printf(out,
                  "The leaders, %s, wait for each other in %s. Rank %u gives tag %u and rank %u "
                  "gives tag %u, but both must give the same.",
                  phrase_ranks(ranks).text, wait->call, need->rank, need->tag.number,
                  need->peer.number, tag.number);
    return true;
}

static bool explain_window(struct buffer *out, const struct analysis *analysis,
                           const struct cause *cause)
{
    rankset_each (rank, &cause->suspects) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!(wait->flags & WAIT_ON_WINDOW))
            continue;
        buffer_printf(out,
                      "Rank %u waits in %s for another member of the window, and every member "
                      "waits too. Which member it needs could not be read.",
                      rank, wait->call);
        if (mpi_call_has(mpi_call_find(wait->call), TRAIT_LOCKS))
            buffer_puts(out, " Look for one that waits while it holds the lock.");
        return true;
    }
    return false;
}

/* What the ranks of a cycle wait in. */
struct cycle_waits {
    struct rankset finalizing, in_collectives;    /* the second set holds the first */
    bool only_sends, only_receives, has_messages; /* of the other ranks */
};

/* Members can leave some collectives before others, and may then look as if they had not come. */
static bool may_be_through(const struct analysis *analysis, const struct rankset *ahead,
                           const struct rankset *behind)
{
    const struct groups *groups = &analysis->groups;
    const struct call_group *call =
        wait_call_group(groups, rank_wait(&analysis->ranks, rankset_first(ahead)));
    return groups->collectives.items[call->collective_group].some_may_be_through &&
           rankset_size(behind) > 1;
}

static void explain_message_and_collective(struct buffer *out, const struct analysis *analysis,
                                           const struct rankset *all,
                                           const struct cycle_waits *waits)
{
    AUTO_RANKSET behind = rankset_difference(all, &waits->in_collectives);
    const struct rankset *ahead =
        waits->finalizing.count ? &waits->finalizing : &waits->in_collectives;
    buffer_printf(out, "%s still %s ", phrase_subject(&behind).text,
                  verb_for(&behind, "waits", "wait"));
    if (waits->has_messages)
        buffer_puts(out, waits->only_sends      ? "to send a message"
                         : waits->only_receives ? "for a message"
                                                : "to exchange messages");
    else
        buffer_printf(out, "in %s", rank_wait(&analysis->ranks, rankset_first(&behind))->call);
    const char *call = rank_wait(&analysis->ranks, rankset_first(ahead))->call;
    if (may_be_through(analysis, ahead, &behind))
        buffer_printf(out,
                      ", and %s %s in %s for at least one of them. The rest may be through it, and "
                      "only be victims.",
                      phrase_ranks(ahead).text, verb_for(ahead, "waits", "wait"), call);
    else
        buffer_printf(out, ", but %s %s gone on to %s, which cannot end without %s.",
                      phrase_ranks(ahead).text, verb_for(ahead, "has", "have"), call,
                      phrase_ranks(&behind).text);
    buffer_printf(out, " A %s is missing, is one too many, or comes too late.",
                  waits->has_messages ? "send, a receive or a collective" : "call");
}

/* To follow the ranks of a cycle that are all in collectives, or none of which is. */
static const char *name_cycle(const struct sample *sample, const struct rankset *all,
                              const struct cycle_waits *waits)
{
    if (rankset_size(all) == 1)
        return "waits for itself: the matching call would have to come first.";
    if (waits->in_collectives.count)
        return "are in collective calls on different communicators that share members, and each "
               "call needs a rank that is in another. Members must make such calls in the same "
               "order, and skip none.";
    if (waits->only_sends && sample_uses_c10d(sample))
        return "form a send cycle: each rank sends to the next before any receives. Use isend, or "
               "call irecv first.";
    if (waits->only_sends)
        return "form a send cycle: each rank sends to the next before any receives. That works "
               "only while MPI buffers the messages, which it does not for large or synchronous "
               "ones. Use MPI_Sendrecv, or post MPI_Irecv first.";
    if (waits->only_receives)
        return "receive from each other, and no message for them was found. One of them must send "
               "first: look for a send that is missing or comes after the receive.";
    return "wait for each other in a cycle: each needs a call that another will make only after "
           "its own wait ends.";
}

void words_explain_cycle(struct buffer *out, const struct analysis *analysis,
                         const struct cause *cause)
{
    const struct rankset *ranks = &cause->ranks;
    if (explain_held_lock(out, analysis, ranks) || explain_near_miss(out, analysis, ranks) ||
        explain_leaders(out, analysis, ranks) || explain_window(out, analysis, cause))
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
            waits.has_messages |= need->kind == OPERATION_SEND || need->kind == OPERATION_RECEIVE;
        }
    }
    if (waits.in_collectives.count && !rankset_equal(&waits.in_collectives, ranks))
        explain_message_and_collective(out, analysis, ranks, &waits);
    else
        buffer_printf(out, "%s %s", phrase_subject(ranks).text,
                      name_cycle(analysis->job.sample, ranks, &waits));
    rankset_free(&waits.finalizing);
    rankset_free(&waits.in_collectives);
}

/* The ranks of the cause whose own waits name a suspect. */
static struct rankset direct_victims(const struct analysis *analysis, const struct cause *cause)
{
    struct rankset victims = {0};
    rankset_each (rank, &cause->ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!wait || wait_collective(wait) || rankset_contains(&cause->suspects, rank))
            continue;
        array_each (need, &wait->needs)
            if (need->peer.state == VALUE_KNOWN &&
                rankset_contains(&cause->suspects, need->peer.number))
                rankset_add(&victims, rank);
    }
    return victims;
}

void words_explain_leaving(struct buffer *out, const struct analysis *analysis,
                           const struct cause *cause)
{
    const struct rankset *left = &cause->suspects;
    const struct wait *wait = rank_wait(&analysis->ranks, rankset_first(left));
    if (wait && wait->flags & WAIT_FINALIZES) {
        buffer_printf(out, "%s %s gone on to ", phrase_subject(left).text,
                      verb_for(left, "has", "have"));
        words_append_call(out, analysis, wait, false);
    } else {
        buffer_printf(out, "%s %s exiting", phrase_subject(left).text, verb_for(left, "is", "are"));
    }
    AUTO_RANKSET victims = direct_victims(analysis, cause);
    if (victims.count) {
        const struct wait *first = rank_wait(&analysis->ranks, rankset_first(&victims));
        buffer_printf(out, " while %s still %s for %s", phrase_ranks(&victims).text,
                      verb_for(&victims, "waits", "wait"), verb_for(left, "it", "them"));
        if (first->call && rankset_size(&victims) == 1)
            buffer_printf(out, " in %s", first->call);
    } else {
        buffer_puts(out, " while the others still wait");
    }
    buffer_printf(out,
                  ". Look for an early exit on %s, such as an error path, or for a call that "
                  "has no counterpart there.",
                  phrase_ranks(left).text);
    struct counterpart other;
    const struct operation *need = words_find_near_miss(analysis, &victims, &other);
    if (need) {
        buffer_puts(out, " One lead: ");
        phrase_near_miss(out, analysis->job.session, need, other);
    }
}
