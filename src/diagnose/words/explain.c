/* The findings that say why: one for each cause, and the clues beside them. */
#include "base/text.h"
#include "diagnose/words/words.h"

enum { EXPLAINED_CAUSES = 6, EXPLAINED_THREADS = 8 };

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

/* Returns whether the job has printed one. */
static bool append_printed_exception(struct buffer *out, const struct session *session,
                                     const struct rankset *ranks)
{
    struct traceback traceback = logs_find_traceback(session, ranks);
    if (!traceback.log) {
        buffer_puts(out, "Look for a traceback in the job's error output.");
        return false;
    }
    AUTO_FREE char *place = traceback_place(&traceback);
    buffer_printf(out, "The last traceback in %s ends with \"%.200s\"",
                  text_basename(session_string(session, traceback.log->path)),
                  *array_last(&traceback.lines));
    if (place)
        buffer_printf(out, ", from %s", place);
    buffer_putc(out, '.');
    string_list_free(&traceback.lines);
    return true;
}

/* Returns the ranks whose leaving a traceback explains. */
static struct rankset add_python_exits(const struct analysis *analysis, finding_list *findings)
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
    if (!exited.count || !others_wait ||
        !(analysis->judgement.causes.count || verdict == VERDICT_UNKNOWN))
        return (struct rankset){0};
    struct buffer text = {0};
    buffer_printf(&text,
                  "%s %s left the Python script, most likely through an uncaught exception, and %s "
                  "in MPI_Finalize while the others go on. ",
                  phrase_subject(&exited).text, verb_for(&exited, "has", "have"),
                  verb_for(&exited, "sits", "sit"));
    const bool is_explained = append_printed_exception(&text, analysis->job.session, &exited);
    buffer_puts(&text, " Under `python -m mpi4py SCRIPT` an exception ends the whole job.");
    words_add(findings, FINDING_EXPLANATION, &exited, buffer_take(&text));
    return is_explained ? rankset_copy(&exited) : (struct rankset){0};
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

static void explain_cause(struct buffer *out, const struct analysis *analysis,
                          const struct cause *cause)
{
    if (cause->kind == CAUSE_LOCKS)
        explain_locks(out, analysis, cause);
    else if (cause->group && (cause->kind == CAUSE_MISMATCH || cause->kind == CAUSE_LEFT))
        words_explain_mismatch(out, analysis, cause);
    else if (cause->group)
        words_explain_motionless(out, analysis, cause);
    else if (cause->kind == CAUSE_LEFT)
        words_explain_leaving(out, analysis, cause);
    else if (cause->kind == CAUSE_CYCLE)
        words_explain_cycle(out, analysis, cause);
    else
        buffer_printf(out, "Each of %s waits, and so does every rank that it could be waiting for.",
                      phrase_ranks(&cause->ranks).text);
}

void words_add_explanations(const struct analysis *analysis, finding_list *findings)
{
    const struct judgement *judgement = &analysis->judgement;
    AUTO_RANKSET raised = add_python_exits(analysis, findings);
    words_add_python(analysis, findings);
    words_add_children(analysis, findings);
    size_t count = judgement->causes.count;
    for (size_t i = 0; i < count && i < EXPLAINED_CAUSES; i++) {
        struct buffer text = {0};
        const struct cause *cause = &judgement->causes.items[i];
        if (cause->kind == CAUSE_LEFT &&
            (words_blame_exception(analysis, &cause->suspects) ||
             (raised.count && rankset_equal(&raised, &cause->suspects))))
            continue;
        explain_cause(&text, analysis, cause);
        if (i + 1 == EXPLAINED_CAUSES && count > EXPLAINED_CAUSES)
            buffer_printf(&text, " The job has %zu separate causes in all.", count);
        words_add(findings, FINDING_EXPLANATION,
                  cause->suspects.count ? &cause->suspects : &cause->ranks, buffer_take(&text));
    }
    words_add_call_sites(analysis, findings);
    if (judgement->suspects.count && judgement->blame[judgement->first_suspect] == BLAME_DEADLOCKED)
        add_lesser_stall(analysis, findings);
    words_add_call_counts(analysis, findings);
    if (judgement->verdict == VERDICT_WAITING)
        words_add(findings, FINDING_EXPLANATION, &judgement->suspects,
                  xstrdup("This is a long serial phase or an endless loop, and only time can tell "
                          "which."));
    if (judgement->cause == CAUSE_UNDETERMINED ||
        (judgement->verdict == VERDICT_UNKNOWN && analysis->job.sample->observed_ms))
        add_near_miss(analysis, findings);
}
