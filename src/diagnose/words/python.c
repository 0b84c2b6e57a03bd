/* What a Python rank's own state explains: its exception, and the holder of its GIL. */
#include "base/map.h"
#include "base/text.h"
#include "diagnose/words/words.h"

enum { EXPLAINED = 3 };

static bool has_died(const struct rank_state *state)
{
    return state->process->flags & PROCESS_PYTHON_EXITING && state->raiser->flags & THREAD_MAIN;
}

void words_append_exception(struct buffer *out, const struct analysis *analysis,
                            const struct rankset *ranks, bool with_message)
{
    const struct rank_state *state = &analysis->ranks.states[rankset_first(ranks)];
    const char *text = session_string(analysis->job.session, state->raiser->exception);
    buffer_printf(out, "%s %.*s",
                  has_died(state) ? verb_for(ranks, "has died of", "have died of")
                                  : verb_for(ranks, "is handling", "are handling"),
                  (int)strcspn(text, with_message ? "\n" : ":"), text);
}

static void add_exception(const struct analysis *analysis, finding_list *findings,
                          const struct rankset *ranks)
{
    const struct session *session = analysis->job.session;
    const struct rank_state *state = &analysis->ranks.states[rankset_first(ranks)];
    const stack_id raised = state->raiser->raised_at, site = analysis->job.positions[raised].site;
    struct buffer text = {0};
    buffer_printf(&text, "%s ", phrase_subject(ranks).text);
    words_append_exception(&text, analysis, ranks, true);
    phrase_site(&text, ", raised in ", session, raised, true);
    if (site && site != raised)
        phrase_site(&text, " under ", session, site, true);
    buffer_putc(&text, '.');
    if (!has_died(state) && state->has_left && !rank_is_at_work(state))
        buffer_puts(&text, " Python prints no traceback until the `except`, `finally` or `with` "
                           "block that is running has ended.");
    words_add(findings, FINDING_EXPLANATION, ranks, buffer_take(&text));
}

/* Those of suspects, and those of the few ranks that have left for that reason. */
static void add_exceptions(const struct analysis *analysis, finding_list *findings)
{
    struct rankset alike[EXPLAINED] = {0};
    struct map numbers = {0};
    for (int suspects = 1; suspects >= 0; suspects--) {
        for (uint32_t rank = 0; rank < analysis->job.size; rank++) {
            const struct rank_state *state = &analysis->ranks.states[rank];
            if (!state->raiser ||
                rankset_contains(&analysis->judgement.suspects, rank) != suspects ||
                (!suspects && (!state->has_left || rank_is_at_work(state))))
                continue;
            uint64_t *number =
                map_slot(&numbers, map_key(state->raiser->exception, state->raiser->raised_at));
            *number = *number ? *number : numbers.count;
            if (*number <= EXPLAINED)
                rankset_add(&alike[*number - 1], rank);
        }
    }
    for (size_t i = 0; i < EXPLAINED && alike[i].count; i++) {
        add_exception(analysis, findings, &alike[i]);
        rankset_free(&alike[i]);
    }
    map_free(&numbers);
}

static void append_thread(struct buffer *out, const struct analysis *analysis,
                          const struct thread_row *thread)
{
    const stack_id site = thread_position(&analysis->job, thread)->site;
    if (thread->flags & THREAD_MAIN)
        buffer_puts(out, "the main thread");
    else
        buffer_printf(out, "thread %u", thread->tid);
    phrase_site(out, ", in ", analysis->job.session, site ? site : thread->stack, true);
}

/* The lock is the cause if the main thread wants it, or if its holder waits for other threads. */
static bool add_held_gil(const struct analysis *analysis, finding_list *findings, uint32_t rank)
{
    const struct thread_row *holder = NULL, *waiter = NULL;
    rows_each (thread, &analysis->job.sample->threads, rank) {
        holder = thread->flags & THREAD_HOLDS_GIL ? thread : holder;
        waiter = !waiter && thread->flags & THREAD_AWAITS_GIL ? thread : waiter;
    }
    if (!holder || !waiter || rank_is_at_work(&analysis->ranks.states[rank]) ||
        !(waiter->flags & THREAD_MAIN ||
          thread_is_in(analysis->job.session, holder, SYSCALLS_FUTEX)))
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "In rank %u, ", rank);
    append_thread(&text, analysis, holder);
    buffer_puts(&text, ", holds Python's global interpreter lock (GIL) and does not let go, so ");
    append_thread(&text, analysis, waiter);
    buffer_puts(&text, ", cannot run. Compiled code must release the GIL before it waits.");
    AUTO_RANKSET ranks = rankset_from_ranks(&rank, 1);
    words_add(findings, FINDING_EXPLANATION, &ranks, buffer_take(&text));
    return true;
}

void words_add_python(const struct analysis *analysis, finding_list *findings)
{
    add_exceptions(analysis, findings);
    unsigned explained = 0;
    rankset_each (rank, &analysis->judgement.suspects)
        explained += explained < EXPLAINED && add_held_gil(analysis, findings, rank);
}

bool words_blame_exception(const struct analysis *analysis, const struct rankset *suspects)
{
    const struct rank_state *states = analysis->ranks.states;
    const struct thread_row *first =
        suspects->count ? states[rankset_first(suspects)].raiser : NULL;
    rankset_each (rank, suspects)
        if (!states[rank].raiser || !states[rank].has_left)
            return false;
    return first != NULL;
}
