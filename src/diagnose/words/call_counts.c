/* With the recorder: how many collective calls each member of a waited-in communicator has made. */
#include "base/text.h"
#include "diagnose/words/words.h"

#include <inttypes.h>

enum { COUNTED_COMMS = 3, DISTINCT_COUNTS = 4 };

struct call_count {
    uint64_t count;
    struct rankset ranks;
};

typedef ARRAY(struct call_count) call_counts;

static bool is_same_comm(const struct analysis *analysis, comm_id a, comm_id b)
{
    return session_compare_comms(analysis->job.session, a, b) == COMMS_ARE_ONE;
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
    AUTO_ARRAY call_counts all = {0};
    rankset_each (rank, &group->members) {
        if (!rows_find(&analysis->job.sample->history, rank))
            continue;
        uint64_t count = 0;
        rows_each (row, &analysis->job.sample->collectives, rank)
            if (is_same_comm(analysis, row->comm, call->example->group))
                count = row->count;
        add_to_count(&all, rank, count);
    }
    array_sort(&all, compare_counts);
    const bool is_stuck = !group->absent.count && verdict_is_hang(analysis->judgement.verdict);
    /* With no count at all, the recorder does not know this communicator. */
    if (all.count && array_last(&all)->count && (all.count > 1 || is_stuck)) {
        struct buffer text = {0};
        append_counts(&text, analysis, call->example->group, &all, group->size);
        words_add(findings, FINDING_EXPLANATION, &all.items[0].ranks, buffer_take(&text));
    }
    array_each (entry, &all)
        rankset_free(&entry->ranks);
}

void words_add_call_counts(const struct analysis *analysis, finding_list *findings)
{
    comm_id done[COUNTED_COMMS];
    size_t count = 0;
    if (analysis->judgement.verdict == VERDICT_PROGRESSING ||
        !analysis->job.sample->collectives.count)
        return;
    array_each (call, &analysis->groups.calls) {
        const comm_id comm = call->example->group;
        bool is_new = comm && count < COUNTED_COMMS;
        for (size_t i = 0; i < count; i++)
            is_new &= !is_same_comm(analysis, done[i], comm);
        if (is_new) {
            done[count++] = comm;
            add_count(analysis, findings, call);
        }
    }
}
