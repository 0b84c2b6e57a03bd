/* Explains a collective that all members have reached and none can leave. It names a mistake only
 * where the calls prove it, and otherwise gives the possibilities. */
#include "base/text.h"
#include "diagnose/words/words.h"

enum { EXPLAINED_CALLS = 5, COMPARED_GROUPS = 3, NAMED_PLACES = 3 };

/* How the calls of a group differ from its first. */
struct differences {
    bool call, comm, root, size, place;
    const struct wait *with_data; /* in the call with counts that others most likely have left */
};

static bool frames_read_alike(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           (a->line || a->offset == b->offset);
}

/* The frames at which two paths part, as seen from the inside; false if they read alike. */
static bool find_parting(const struct session *session, stack_id *a, stack_id *b)
{
    for (; *a && *b && *a != *b;
         *a = session_stack(session, *a)->caller, *b = session_stack(session, *b)->caller)
        if (!frames_read_alike(session_stack_frame(session, *a), session_stack_frame(session, *b)))
            return true;
    return false;
}

static stack_id site_of(const struct analysis *analysis, const struct wait *wait)
{
    return thread_position(&analysis->job, wait->thread)->site;
}

static bool places_differ(const struct analysis *analysis, stack_id a, stack_id b)
{
    return find_parting(analysis->job.session, &a, &b);
}

/* Any call can be left early if its count is 0, but some can with any count. */
static int ease_of_leaving(const struct cause *cause, const struct wait *wait)
{
    if (!wait || !(wait->flags & WAIT_HAS_DATA))
        return 0;
    return (wait->flags & WAIT_MAY_LEAVE_EARLY ? 3 : 1) +
           rankset_contains(&cause->suspects, wait->thread->rank);
}

static struct differences compare_calls(const struct analysis *analysis, const struct cause *cause)
{
    const struct call_group *calls = analysis->groups.calls.items;
    const struct wait *first = rank_wait(&analysis->ranks, rankset_first(&cause->ranks));
    const struct comm *comm = session_comm(analysis->job.session, first->group);
    struct differences found = {.call = rankset_overlaps(&cause->group->finalizing, &cause->ranks)};
    array_each (index, &cause->group->call_groups) {
        const struct wait *wait = calls[*index].example;
        if (!rankset_contains(&cause->ranks, wait->thread->rank))
            continue;
        const struct operation *a = first->needs.items, *b = wait->needs.items;
        const struct comm *other = session_comm(analysis->job.session, wait->group);
        found.call |= a->tag.number != b->tag.number ||
                      (a->sequence && b->sequence && a->sequence != b->sequence);
        found.comm |= comm->flags & other->flags & COMM_HAS_CONTEXT &&
                      (comm->context != other->context || comm->order != other->order);
        found.root |= wait->root && first->root && wait->root != first->root;
        found.size |= a->has_bytes && b->has_bytes && a->bytes != b->bytes;
        found.place |= places_differ(analysis, site_of(analysis, first), site_of(analysis, wait));
        if (ease_of_leaving(cause, wait) > ease_of_leaving(cause, found.with_data))
            found.with_data = wait;
    }
    return found;
}

static void append_ranks_in_call(struct buffer *out, const struct analysis *analysis,
                                 const struct rankset *ranks, size_t named, bool with_size)
{
    if (named)
        buffer_puts(out, named == 1 ? " while " : ", and ");
    const struct phrase who = named ? phrase_ranks(ranks) : phrase_subject(ranks);
    const struct wait *wait = rank_wait(&analysis->ranks, rankset_first(ranks));
    buffer_printf(out, "%s %s in ", who.text, verb_for(ranks, "is", "are"));
    struct wait common = *wait;
    rankset_each (rank, ranks)
        common.root = rank_wait(&analysis->ranks, rank)->root == wait->root ? common.root : 0;
    words_append_call(out, analysis, &common, true);
    if (!with_size)
        return;
    buffer_printf(out, " with %s bytes", phrase_count(wait->needs.items->bytes).text);
    if (wait->datatype)
        buffer_printf(out, " of %s", session_string(analysis->job.session, wait->datatype));
}

static void explain_other_calls(struct buffer *out, const struct analysis *analysis,
                                const struct cause *cause, const struct wait *with_data)
{
    const struct wait *suspect = rank_wait(&analysis->ranks, rankset_first(&cause->suspects));
    if (with_data && with_data->flags & WAIT_NEIGHBOURS) {
        buffer_printf(out,
                      "%s waits for a neighbour that has left it or never called it. Check that "
                      "the ranks agree on who their neighbours are, and that all make the call.",
                      with_data->call);
        return;
    }
    if (cause->kind == CAUSE_LEFT)
        buffer_printf(out,
                      "%s. Look for an early exit on %s, or for a call that only the others make.",
                      suspect->flags & WAIT_FINALIZES
                          ? "A rank that has left joins no collective"
                          : "The first of these calls is made on the way out of the program",
                      phrase_ranks(&cause->suspects).text);
    else
        buffer_printf(out,
                      "This is a collective mismatch%s. A rank may have left a call out or made "
                      "one too many.",
                      with_data ? ", in the calls or in their arguments"
                                : ": every member must make the same calls in the same order");
    if (with_data)
        buffer_printf(
            out, " Or some ranks have already left %s, as they can if the counts%s differ.",
            with_data->call, with_data->needs.items->peer.state == VALUE_NONE ? "" : " or roots");
}

static void name_difference(struct buffer *out, const struct analysis *analysis,
                            const struct cause *cause, const struct differences *differ)
{
    if (differ->call || cause->kind == CAUSE_LEFT)
        explain_other_calls(out, analysis, cause, differ->with_data);
    else if (differ->comm && differ->place)
        buffer_puts(out, "A call matches only calls on its own communicator. One of these may be a "
                         "call too many, come too early, or name the wrong communicator.");
    else if (differ->comm)
        buffer_puts(out, "This is a communicator mismatch: the members are the same, but a call "
                         "matches only calls on its own communicator.");
    else if (differ->root)
        buffer_printf(out, "%s: every member must name the same root.",
                      differ->place ? "The roots differ" : "This is a root mismatch");
    else
        buffer_puts(out, "The counts or types differ: every member must give the same amount of "
                         "data.");
}

/* The members outside a call that its steps wait for; none unless all of those are known. */
static struct rankset awaited_inside(const struct analysis *analysis, const struct rankset *inside)
{
    AUTO_ARRAY id_array peers = {0};
    rankset_each (rank, inside)
        if (!steps_add_peers(&analysis->job, rank, &peers))
            return (struct rankset){0};
    AUTO_RANKSET awaited = rankset_from_ranks(peers.items, peers.count);
    return rankset_difference(&awaited, inside);
}

/* The ranks of the cause that are in the call which others may have left; or none. */
static struct rankset still_inside(const struct analysis *analysis, const struct cause *cause,
                                   const struct differences *differ)
{
    struct rankset inside = {0};
    if (differ->call && differ->with_data && differ->with_data->flags & WAIT_MAY_LEAVE_EARLY)
        rankset_each (rank, &cause->ranks)
            if (rank_wait(&analysis->ranks, rank)->call == differ->with_data->call)
                rankset_add(&inside, rank);
    return inside;
}

/* Whether ranks that seem to be in one call may be in different turns of it, or name other roots.
 */
static bool may_differ(const struct analysis *analysis, const struct rankset *inside,
                       const struct wait *example)
{
    rankset_each (rank, inside) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (wait->needs.items->peer.state == VALUE_UNKNOWN ||
            places_differ(analysis, site_of(analysis, wait), site_of(analysis, example)))
            return true;
    }
    return false;
}

/* A member that gives a wrong root or count can get through the call, and leave the others in it.
 * That looks just as if they had made a call too many. */
void words_append_other_blame(struct buffer *out, const struct analysis *analysis,
                              const struct cause *cause)
{
    const struct differences differ = compare_calls(analysis, cause);
    AUTO_RANKSET inside = still_inside(analysis, cause, &differ);
    /* Where those differ among themselves, the fault is theirs. */
    if (!inside.count ||
        !rankset_equal(&inside, &wait_call_group(&analysis->groups, differ.with_data)->ranks))
        return;
    AUTO_RANKSET awaited = awaited_inside(analysis, &inside);
    AUTO_RANKSET outside = rankset_difference(&cause->ranks, &inside);
    const struct rankset *through = awaited.count ? &awaited : &outside;
    if (!awaited.count && !rankset_overlaps(&inside, &cause->suspects) &&
        may_differ(analysis, &inside, differ.with_data))
        buffer_printf(out, ", but the fault may be among the ranks in %s", differ.with_data->call);
    else if (rankset_size(through) > 1 ||
             (through->count && !rankset_equal(through, &cause->suspects)))
        buffer_printf(out, ", but the fault may be a wrong argument to %s on %s%s",
                      differ.with_data->call, verb_for(through, "", "one of "),
                      phrase_ranks(through).text);
}

static void append_awaited_inside(struct buffer *out, const struct analysis *analysis,
                                  const struct cause *cause, const struct differences *differ)
{
    AUTO_RANKSET inside = still_inside(analysis, cause, differ);
    AUTO_RANKSET awaited = awaited_inside(analysis, &inside);
    if (awaited.count)
        buffer_printf(out, "Inside %s, %s %s for %s. ", differ->with_data->call,
                      phrase_ranks(&inside).text, verb_for(&inside, "waits", "wait"),
                      phrase_ranks(&awaited).text);
}

void words_explain_mismatch(struct buffer *out, const struct analysis *analysis,
                            const struct cause *cause)
{
    const struct differences differ = compare_calls(analysis, cause);
    const bool with_size = differ.size && !differ.call;
    size_t named = 0;
    if (rankset_overlaps(&cause->group->finalizing, &cause->ranks))
        append_ranks_in_call(out, analysis, &cause->group->finalizing, named++, false);
    for (int suspects = 1; suspects >= 0; suspects--) {
        array_each (index, &cause->group->call_groups) {
            const struct rankset *ranks = &analysis->groups.calls.items[*index].ranks;
            if (rankset_contains(&cause->ranks, rankset_first(ranks)) &&
                rankset_contains(&cause->suspects, rankset_first(ranks)) == suspects &&
                (named < EXPLAINED_CALLS || !suspects))
                append_ranks_in_call(out, analysis, ranks, named++, with_size);
        }
    }
    buffer_puts(out, ". ");
    append_awaited_inside(out, analysis, cause, &differ);
    name_difference(out, analysis, cause, &differ);
}

/* What could differ between the members without our seeing it. */
static void append_unread(struct buffer *out, const struct analysis *analysis,
                          const struct rankset *ranks)
{
    bool lacks_root = false, lacks_size = false, lacks_name = false;
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        lacks_root |= wait->needs.items->peer.state == VALUE_UNKNOWN;
        lacks_size |= wait->flags & WAIT_HAS_DATA && !wait->needs.items->has_bytes;
        lacks_name |= wait->flags & WAIT_NONBLOCKING;
    }
    if (lacks_name)
        buffer_puts(out, " Which collective each rank has begun could not be read, so check that "
                         "it is the same, with the same arguments.");
    else if (lacks_root || lacks_size)
        buffer_printf(out, " Their %s could not be read, so check that they agree.",
                      !lacks_root  ? "counts and types"
                      : lacks_size ? "roots, counts and types"
                                   : "roots");
}

/* On an intercommunicator, only one of the two groups gives the root's number. */
static bool both_groups_name_root(const struct analysis *analysis, const struct rankset *ranks)
{
    const struct session *session = analysis->job.session;
    const struct wait *first = NULL;
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        const struct rankset remote =
            session_rankset(session, session_comm(session, wait->group)->remote);
        if (!wait->root || !rankset_contains(&remote, wait->root - 1))
            continue;
        if (first && rankset_contains(&remote, first->thread->rank))
            return true;
        first = first ? first : wait;
    }
    return false;
}

void words_explain_motionless(struct buffer *out, const struct analysis *analysis,
                              const struct cause *cause)
{
    append_ranks_in_call(out, analysis, &cause->ranks, 0, false);
    if (both_groups_name_root(analysis, &cause->ranks)) {
        buffer_puts(out, ". Each group names a root in the other. In the root's own group, the "
                         "root must give MPI_ROOT and the rest MPI_PROC_NULL.");
        return;
    }
    buffer_printf(out, ". %s, no call returns and no data was seen to move.",
                  rankset_equal(&cause->ranks, &cause->group->members)
                      ? "Every member is there"
                      : "They wait for no other member");
    if (cause->steps == STEPS_MATCH)
        buffer_puts(out, " Inside the call a send has its receive, and yet does not end.");
    else if (cause->steps == STEPS_FORM_CYCLE)
        buffer_printf(out, " Inside the call the ranks wait for each other's messages%s.",
                      cause->suspects.count ? ", and none is on its way" : "");
    if (cause->steps != STEPS_MATCH)
        append_unread(out, analysis, &cause->ranks);
    if (!cause->suspects.count)
        buffer_printf(out, " A fault of %sthe %s library would look like this.",
                      analysis->network.is_seen ? "" : "the network or of ",
                      library_name(analysis->job.sample));
}

struct place {
    stack_id site;
    struct rankset ranks;
};

static void append_place(struct buffer *out, const struct session *session,
                         const struct place *place, const struct place *other)
{
    stack_id own = place->site, others = other->site;
    find_parting(session, &own, &others);
    phrase_site(out, " from ", session, own, true);
}

/* Ranks that came to one function by different paths may be in different turns of it. A rank
 * that polls is caught anywhere in its loop, so its place says nothing. */
static bool add_places_of(const struct analysis *analysis, finding_list *findings,
                          const struct collective_group *group, const char *call)
{
    struct place places[NAMED_PLACES] = {0};
    size_t count = 0;
    rankset_each (rank, &group->members) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!wait || wait->call != call || !wait_collective(wait) || wait->doubts & DOUBT_POLLS ||
            &analysis->groups.collectives
                    .items[wait_call_group(&analysis->groups, wait)->collective_group] != group)
            continue;
        size_t i = 0;
        while (i < count && places_differ(analysis, places[i].site, site_of(analysis, wait)))
            i++;
        if (i == count && count < NAMED_PLACES)
            places[count++].site = site_of(analysis, wait);
        if (i < count)
            rankset_add(&places[i].ranks, rank);
    }
    if (count > 1) {
        struct buffer text = {0};
        buffer_printf(&text, "%s entered %s", phrase_subject(&places->ranks).text, call);
        for (size_t i = 0; i < count; i++) {
            if (i)
                buffer_printf(&text, ", and %s", phrase_ranks(&places[i].ranks).text);
            append_place(&text, analysis->job.session, &places[i], &places[!i]);
        }
        buffer_puts(&text, ". If they should be at the same place, one side has skipped a call or "
                           "made an extra one.");
        words_add(findings, FINDING_EXPLANATION, &group->members, buffer_take(&text));
    }
    for (size_t i = 0; i < count; i++)
        rankset_free(&places[i].ranks);
    return count > 1;
}

static bool is_part_of_cause(const struct analysis *analysis, const struct collective_group *group)
{
    array_each (cause, &analysis->judgement.causes)
        if (cause->group == group || rankset_overlaps(&cause->ranks, &group->absent))
            return true;
    return false;
}

void words_add_call_sites(const struct analysis *analysis, finding_list *findings)
{
    const struct groups *groups = &analysis->groups;
    if (words_blame_exception(analysis, &analysis->judgement.suspects))
        return;
    for (size_t i = 0, tried = 0; i < groups->collectives.count && tried < COMPARED_GROUPS; i++) {
        const struct collective_group *group = &groups->collectives.items[i];
        if (!is_part_of_cause(analysis, group))
            continue;
        tried++;
        for (size_t k = 0; k < group->call_groups.count && k < EXPLAINED_CALLS; k++) {
            const struct wait *wait = groups->calls.items[group->call_groups.items[k]].example;
            if (!(wait->flags & WAIT_FINALIZES) &&
                add_places_of(analysis, findings, group, wait->call))
                break;
        }
    }
}
