/* What differs about the suspects: counters on which the other ranks agree, and they do not. */
#include "diagnose/words/words.h"

#include "base/text.h"
#include "session/value_path.h"

enum { NAMED_DIFFERENCES = 4, NAMED_VALUES = 3 };
/* What was never assigned is often a piece of an address, and out of all proportion. */
enum { LEAST_GARBAGE = 1 << 14, GARBAGE_RATIO = 1000 };

/* One value of a counter, over all hosts. */
struct tally {
    const struct variable_row *row;
    struct rankset ranks;
};

struct counter {
    ARRAY(struct tally) tallies;
    const struct tally *usual;
    unsigned interest;
};

typedef ARRAY(struct counter) counter_list;

struct comparison {
    const struct session *session;
    const struct rankset *suspects;
    struct rankset others; /* that have a stack */
};

/* Suspects aside, a counter that has this many values is of no interest. */
static bool is_hopeless(const struct comparison *comparison, const struct counter *counter)
{
    return counter->tallies.count > 2 + (size_t)rankset_size(comparison->suspects);
}

static void add_row(const struct comparison *comparison, struct counter *counter,
                    const struct variable_row *row)
{
    const struct rankset ranks = session_rankset(comparison->session, row->ranks);
    array_each (tally, &counter->tallies) {
        if (tally->row->value == row->value) {
            rankset_add_set(&tally->ranks, &ranks);
            return;
        }
    }
    if (!rankset_is_empty(&ranks) && !is_hopeless(comparison, counter))
        array_push(&counter->tallies, (struct tally){row, rankset_copy(&ranks)});
}

static counter_list gather(const struct comparison *comparison, const struct sample *sample)
{
    counter_list counters = {0};
    struct map by_name = {0};
    array_each (row, &sample->counters) {
        uint64_t *number = map_slot(&by_name, map_key(row->scope, row->name));
        if (!*number) {
            array_push(&counters, (struct counter){0});
            *number = counters.count;
        }
        add_row(comparison, &counters.items[*number - 1], row);
    }
    map_free(&by_name);
    return counters;
}

static uint64_t magnitude(const struct variable_row *row)
{
    return row->kind != VALUE_UNSIGNED && (int64_t)row->number < 0 ? -row->number : row->number;
}

static bool is_out_of_proportion(const struct variable_row *a, const struct variable_row *b)
{
    const uint64_t larger = magnitude(a) > magnitude(b) ? magnitude(a) : magnitude(b);
    const uint64_t smaller = magnitude(a) ^ magnitude(b) ^ larger;
    return larger >= LEAST_GARBAGE && larger / GARBAGE_RATIO > smaller;
}

/* With one rank on each side, a rank's own number and its neighbour's look like differences. */
static bool holds_rank_numbers(const struct comparison *comparison, const struct counter *counter)
{
    array_each (tally, &counter->tallies)
        if (rankset_size(&tally->ranks) > 1 || tally->row->kind == VALUE_TEXT ||
            tally->row->number > session_job_size(comparison->session))
            return false;
    return true;
}

/* The value of the other ranks, if at least half of them have the counter and all of those agree.
 */
static const struct tally *usual_value(const struct comparison *comparison,
                                       const struct counter *counter)
{
    const struct tally *usual = NULL;
    array_each (tally, &counter->tallies) {
        const bool is_others = rankset_overlaps(&tally->ranks, &comparison->others);
        if (tally->row->kind == VALUE_UNAVAILABLE || (usual && is_others))
            return NULL;
        usual = is_others ? tally : usual;
    }
    if (!usual || counter->tallies.count < 2 || is_hopeless(comparison, counter) ||
        holds_rank_numbers(comparison, counter))
        return NULL;
    array_each (tally, &counter->tallies)
        if (is_out_of_proportion(tally->row, usual->row))
            return NULL;
    AUTO_RANKSET agreeing = rankset_intersection(&usual->ranks, &comparison->others);
    return 2 * rankset_size(&agreeing) >= rankset_size(&comparison->others) ? usual : NULL;
}

static const struct tally *first_odd(const struct counter *counter)
{
    return counter->tallies.items + (counter->usual == counter->tallies.items);
}

/* Above 0. A step counter that is one off comes first, and an index in mid-loop last. */
static unsigned interest_of(const struct session *session, const struct counter *counter)
{
    static const char *const words[] = {"step", "iter", "cycle", "epoch", "batch", "round"};
    const struct variable_row *odd = first_odd(counter)->row;
    const uint64_t gap = odd->number - counter->usual->row->number;
    const char *name = session_string(session, odd->name);
    bool tells_progress = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        tells_progress |= strcasestr(name, words[i]) != NULL;
    return 1 + 4 * tells_progress + 2 * (gap == 1 || gap == UINT64_MAX) + (strlen(name) > 1);
}

static int compare_interest(const void *left, const void *right)
{
    const struct counter *a = left;
    const struct counter *b = right;
    if (a->interest != b->interest || !a->interest)
        return COMPARE(b->interest, a->interest);
    return COMPARE(first_odd(a)->row, first_odd(b)->row);
}

/* A counter that is passed down, by value or in a struct, is the same news in each frame. */
static bool repeats(const struct session *session, const struct counter *a, const struct counter *b)
{
    const struct variable_row *row_a = first_odd(a)->row;
    const struct variable_row *row_b = first_odd(b)->row;
    return row_a->value == row_b->value && a->usual->row->value == b->usual->row->value &&
           text_equal(value_path_last_name(session_string(session, row_a->name)),
                      value_path_last_name(session_string(session, row_b->name)));
}

/* "rank 2: step = 41, all others 42 (in main)" */
static void append_difference(struct buffer *out, const struct comparison *comparison,
                              const struct counter *counter, struct rankset *named)
{
    const struct session *session = comparison->session;
    const struct variable_row *usual = counter->usual->row;
    uint32_t covered = 0;
    size_t count = 0;
    array_each (tally, &counter->tallies) {
        covered += rankset_size(&tally->ranks);
        if (tally == counter->usual || count++ >= NAMED_VALUES)
            continue;
        rankset_add_set(named, &tally->ranks);
        buffer_printf(out, "%s: %s = %s, ", phrase_ranks(&tally->ranks).text,
                      session_string(session, usual->name),
                      session_string(session, tally->row->value));
    }
    if (count <= NAMED_VALUES && covered == session_job_size(session) &&
        rankset_size(&counter->usual->ranks) > 1)
        buffer_puts(out, "all others");
    else
        buffer_printf(out, "%s:", phrase_ranks(&counter->usual->ranks).text);
    buffer_printf(out, " %s", session_string(session, usual->value));
    if (usual->scope)
        buffer_printf(out, " (in %s)", session_string(session, usual->scope));
}

static void add_finding(const struct comparison *comparison, const counter_list *counters,
                        finding_list *findings)
{
    const struct counter *named[NAMED_DIFFERENCES];
    size_t count = 0;
    size_t more = 0;
    array_each (counter, counters) {
        bool is_news = counter->interest > 0;
        for (size_t i = 0; is_news && i < count; i++)
            is_news = !repeats(comparison->session, named[i], counter);
        if (is_news && count < NAMED_DIFFERENCES)
            named[count++] = counter;
        else
            more += is_news;
    }
    if (count == 0)
        return;
    struct buffer text = {0};
    AUTO_RANKSET ranks = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_puts(&text, i ? "; " : "Values that differ: ");
        append_difference(&text, comparison, named[i], &ranks);
    }
    if (more)
        buffer_printf(&text, "; and %zu more", more);
    buffer_putc(&text, '.');
    words_add(findings, FINDING_EXPLANATION, &ranks, buffer_take(&text));
}

void words_add_differences(const struct analysis *analysis, finding_list *findings)
{
    const struct sample *sample = analysis->job.sample;
    struct comparison comparison = {analysis->job.session, &analysis->judgement.suspects, {0}};
    if (rankset_is_empty(comparison.suspects) || sample->counters.count == 0)
        return;
    array_each (process, &sample->processes)
        if (!process->problem && !rankset_contains(comparison.suspects, process->rank))
            rankset_add(&comparison.others, process->rank);
    counter_list counters = gather(&comparison, sample);
    array_each (counter, &counters) {
        counter->usual = usual_value(&comparison, counter);
        counter->interest = counter->usual ? interest_of(comparison.session, counter) : 0;
    }
    array_sort(&counters, compare_interest);
    add_finding(&comparison, &counters, findings);
    array_each (counter, &counters) {
        array_each (tally, &counter->tallies)
            rankset_free(&tally->ranks);
        array_free(&counter->tallies);
    }
    array_free(&counters);
    rankset_free(&comparison.others);
}
