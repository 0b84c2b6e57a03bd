/* Says what the verdict had to do without, and how to get it. */
#include "base/text.h"
#include "diagnose/words/words.h"
#include "runtimes/mpi_abi.h"

/* The ranks that wait with this doubt; with `decisive`, only where it kept us from a verdict. */
static struct rankset doubted_ranks(const struct analysis *analysis, enum doubt doubt,
                                    bool decisive)
{
    struct rankset ranks = {0};
    for (uint32_t rank = 0; analysis->ranks.waits.doubts & doubt && rank < analysis->job.size;
         rank++) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        if (!wait || !(wait->doubts & doubt) ||
            wait->doubts & ~doubt & (DOUBT_OPAQUE | DOUBT_OTHER_JOB))
            continue;
        if (doubt == DOUBT_POLLS && analysis->graph.overlooked && wait->flags & WAIT_REPEATS)
            continue;
        if (!decisive || wait_result(&analysis->graph, wait) == RESULT_UNSURE ||
            doubt & analysis->graph.overlooked)
            rankset_add(&ranks, rank);
    }
    return ranks;
}

static struct rankset ranks_in_state(const struct analysis *analysis, enum rank_state_kind kind)
{
    struct rankset ranks = {0};
    for (uint32_t rank = 0; rank < analysis->job.size; rank++)
        if (analysis->ranks.states[rank].kind == kind)
            rankset_add(&ranks, rank);
    return ranks;
}

/* Adds "BEFORE ranks 1-2AFTER", if there are any such ranks. */
static void add_note(finding_list *findings, const char *before, const struct rankset *ranks,
                     const char *after)
{
    if (ranks->count)
        words_add(findings, FINDING_MISSING, ranks,
                  xasprintf("%s %s%s", before, phrase_ranks(ranks).text, after));
}

static void add_opaque_waits(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET ranks = doubted_ranks(analysis, DOUBT_OPAQUE, false);
    if (!ranks.count)
        return;
    AUTO_RANKSET all = session_all_ranks(analysis->job.session);
    AUTO_RANKSET elsewhere = rankset_difference(&all, &ranks);
    struct buffer text = {0};
    buffer_printf(
        &text,
        "%s %s in %s. The device's state is not visible to ranktree, so this may be a long "
        "kernel or a wait for another rank, and it makes no rank a suspect.",
        phrase_subject(&ranks).text, verb_for(&ranks, "waits", "wait"),
        thread_position(&analysis->job, analysis->ranks.states[rankset_first(&ranks)].thread)
            ->at.opaque->name);
    if (elsewhere.count)
        buffer_printf(&text, " %s %s elsewhere%s.", phrase_subject(&elsewhere).text,
                      verb_for(&elsewhere, "is", "are"),
                      rankset_size(&elsewhere) <= rankset_size(&ranks) ? ": look there first" : "");
    words_add(findings, FINDING_MISSING, &ranks, buffer_take(&text));
}

/* A message that lies unclaimed at a rank that waits is a lead, though it may only be early. */
static void append_unclaimed(struct buffer *out, const struct analysis *analysis,
                             const struct rankset *ranks)
{
    array_each (message, &analysis->messages.all) {
        if (message->kind != OPERATION_UNEXPECTED || !rankset_contains(ranks, message->rank))
            continue;
        buffer_printf(out, " One lead: rank %u has not taken a message from %s with %s.",
                      message->rank, phrase_peer(message->peer).text,
                      phrase_tag(message->tag).text);
        return;
    }
}

static bool is_known_mpi(const char *library)
{
    for (uint32_t i = 0; mpi_abi_at(i); i++)
        if (text_equal(mpi_abi_at(i)->name, library))
            return true;
    return false;
}

/* The recorder follows messages and collectives, but not windows, files or groups. Of a
 * non-blocking collective it knows only the communicator. */
static bool recorder_follows(const struct analysis *analysis, const struct rankset *ranks)
{
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        const struct mpi_call *call = mpi_call_find(wait->call);
        const struct mpi_row *mpi = rows_find(&analysis->job.sample->mpi, rank);
        if (!call || call->kind > CALL_COLLECTIVE || call->kind == CALL_START ||
            mpi_call_argument(call, ARGUMENT_WINDOW) >= 0 || !mpi ||
            !is_known_mpi(session_string(analysis->job.session, mpi->library)))
            return false;
        rows_each (row, &analysis->job.sample->operations, rank)
            if (row->queue == QUEUE_COLLECTIVE && wait->doubts & DOUBT_PEER)
                return false;
    }
    return true;
}

/* Ends a sentence, and says what the recorder would add if the job lacks it. */
static void append_recorder_advice(struct buffer *out, const struct analysis *analysis,
                                   const struct rankset *ranks, const char *gain)
{
    buffer_putc(out, '.');
    /* The recorder knows no peer in another world. */
    if (!analysis->job.sample->history.count && analysis->job.sample->worlds.count < 2 &&
        recorder_follows(analysis, ranks))
        buffer_printf(out, " A job started as `ranktree run --record -- mpirun ...` %s.", gain);
}

static void add_unknown_peers(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET ranks = doubted_ranks(analysis, DOUBT_PEER, false);
    if (!ranks.count)
        return;
    const struct mpi_row *mpi = rows_find(&analysis->job.sample->mpi, rankset_first(&ranks));
    AUTO_BUFFER rest = {0};
    buffer_printf(&rest, " %s for could not be read", verb_for(&ranks, "waits", "wait"));
    if (analysis->job.misnumbered) {
        buffer_puts(&rest, ", because the processes are not numbered as MPI numbers them. List "
                           "them in rank order, or name the launcher with --pid.");
    } else {
        if (mpi && mpi->limitation && !sample_uses_c10d(analysis->job.sample))
            buffer_printf(&rest, " (%s)", session_string(analysis->job.session, mpi->limitation));
        const struct judgement *judgement = &analysis->judgement;
        if (judgement->cause == CAUSE_RANK || judgement->verdict == VERDICT_WAITING)
            buffer_printf(&rest, ", so the wait is put down to the ranks outside %s",
                          library_name(analysis->job.sample));
        else if (judgement->cause == CAUSE_LEFT && judgement->verdict == VERDICT_STALLED)
            buffer_puts(&rest, ", so the wait is put down to the ranks that have left");
        append_recorder_advice(&rest, analysis, &ranks, "shows the exact peers");
        if (!judgement->suspects.count)
            append_unclaimed(&rest, analysis, &ranks);
    }
    add_note(findings, "Whom", &ranks, buffer_text(&rest));
}

static void add_unnamed_members(const struct analysis *analysis, finding_list *findings)
{
    const struct judgement *judgement = &analysis->judgement;
    if (judgement->cause != CAUSE_RANK || rankset_size(&judgement->suspects) == 1)
        return;
    AUTO_RANKSET ranks = {0};
    array_each (wait, &analysis->ranks.waits.all)
        if (wait->flags & WAIT_ON_WINDOW || (wait->flags & WAIT_ON_GROUP && wait->needs.count > 1))
            rankset_add(&ranks, wait->thread->rank);
    add_note(findings, "Which member of the window or group holds up", &ranks,
             " could not be read, so every member that is stuck is named.");
}

static void add_unmeasured(const struct analysis *analysis, finding_list *findings)
{
    const bool progresses = analysis->judgement.verdict == VERDICT_PROGRESSING;
    AUTO_RANKSET ranks = doubted_ranks(analysis, DOUBT_UNMEASURED, !progresses);
    if (!ranks.count)
        return;
    const struct mpi_row *mpi = rows_find(&analysis->job.sample->mpi, rankset_first(&ranks));
    AUTO_BUFFER rest = {0};
    buffer_puts(&rest, " return could not be watched");
    if (mpi && mpi->unwatched)
        buffer_printf(&rest, " (%s)", session_string(analysis->job.session, mpi->unwatched));
    buffer_puts(&rest, ", and a fast loop can look like a call that never ends");
    append_recorder_advice(&rest, analysis, &ranks, "counts its calls");
    add_note(findings, "Whether the MPI calls of", &ranks, buffer_text(&rest));
}

static void add_decisive_doubts(const struct analysis *analysis, finding_list *findings)
{
    static const struct {
        enum doubt doubt;
        const char *before, *after;
    } notes[] = {
        {DOUBT_POLLS, "The polling of",
         " may end by itself, as after a timeout, so this is not proof of a deadlock."},
        {DOUBT_THREAD, "Another thread of",
         " wakes now and then, and may be allowed to call MPI, so this is not proof of a "
         "deadlock."},
        {DOUBT_LARGE, "There is so much data in the calls of",
         " that it may still be on its way. Watch for longer, with --observe."},
        {DOUBT_MATCHED, "A matching call is there for the messages of",
         ", so data may be on its way."},
        {DOUBT_STARVED, "A thread of",
         " got too little CPU time to show whether it can go on. Watch for longer, with "
         "--observe."},
        {DOUBT_OFF_WINDOW, "By their hosts' clocks, the observation of",
         " did not overlap with that of the rest, and different moments prove no deadlock. Watch "
         "for longer, with --observe."},
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        AUTO_RANKSET ranks = doubted_ranks(analysis, notes[i].doubt, true);
        add_note(findings, notes[i].before, &ranks, notes[i].after);
    }
}

static void add_rare_calls(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET pollers = doubted_ranks(analysis, DOUBT_POLLS, false);
    AUTO_RANKSET ranks = {0};
    rankset_each (rank, &pollers)
        if (rank_wait(&analysis->ranks, rank)->flags & WAIT_MAY_MISS_CALLS)
            rankset_add(&ranks, rank);
    add_note(findings, "A rare call between the polls of", &ranks,
             " could have been missed, because the program's MPI functions are watched in turns.");
}

static void add_unseen(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET unseen = ranks_in_state(analysis, RANK_UNSEEN);
    if (!unseen.count)
        return;
    const struct process_row *first = analysis->ranks.states[rankset_first(&unseen)].process;
    const char *after = ", and no wait is followed past there. The cause may lie there.";
    if (!first)
        after = ", which the sample leaves out. Name the whole job to see every rank.";
    else if (first->flags & PROCESS_PAUSED)
        after = " while the job is paused. Resume it first.";
    else if (first->problem == PROBLEM_SILENT)
        after = analysis->judgement.cause == CAUSE_HOST
                    ? ", whose host did not answer."
                    : ", whose host did not answer. Check it, or try a longer --timeout.";
    else if (first->problem == PROBLEM_NOT_STOPPED)
        after = " without a brief stop. Leave out --no-stop.";
    else if (first->problem == PROBLEM_IN_KERNEL)
        after = ", which a stop could have disturbed in a system call. Look again.";
    add_note(findings, "Nothing is known of", &unseen, after);
}

/* A suspect that runs or wakes could be getting on in memory that was not compared. */
static void add_uncompared_memory(const struct analysis *analysis, finding_list *findings)
{
    AUTO_RANKSET uncompared = {0};
    AUTO_RANKSET sharing = {0};
    rankset_each (rank, &analysis->judgement.suspects) {
        const struct rank_state *state = &analysis->ranks.states[rank];
        const struct activity_row *activity = thread_activity(analysis->job.sample, state->thread);
        if (state->kind != RANK_STILL || state->stopped || !activity || !state->activity ||
            !activity_ran(activity) || state->activity->flags & ACTIVITY_SAME_MEMORY)
            continue;
        rankset_add(state->activity->flags & ACTIVITY_SHARED_MEMORY ? &sharing : &uncompared, rank);
    }
    add_note(findings, "Not all the memory of", &uncompared,
             " could be shown to stay the same, so a loop that changes only its heap or its arrays "
             "would look like this.");
    add_note(findings, "Shared memory or a mapped file of", &sharing,
             " has changed, which may be its own work or that of another process.");
}

static void add_general_note(const struct analysis *analysis, finding_list *findings,
                             const char *note)
{
    AUTO_RANKSET all = session_all_ranks(analysis->job.session);
    words_add(findings, FINDING_MISSING, &all, xstrdup(note));
}

static void add_inference(const struct analysis *analysis, finding_list *findings)
{
    AUTO_BUFFER note = {0};
    buffer_puts(&note, "That the calls do not return is read from the MPI library's own counters, "
                       "which is less certain than a breakpoint");
    array_each (mpi, &analysis->job.sample->mpi) {
        if (mpi->unwatched) {
            buffer_printf(&note, " (%s)", session_string(analysis->job.session, mpi->unwatched));
            break;
        }
    }
    buffer_putc(&note, '.');
    add_general_note(analysis, findings, buffer_text(&note));
}

void words_add_missing(const struct analysis *analysis, finding_list *findings)
{
    size_t before = findings->count;
    if (analysis->judgement.crashed || analysis_all_dead(analysis))
        return;
    if (!analysis->job.sample->observed_ms) {
        add_general_note(analysis, findings,
                         "Stacks from one moment cannot tell a hang from a healthy wait. `ranktree "
                         "report` on the running job watches it, and --save keeps what it saw.");
        add_opaque_waits(analysis, findings);
        return;
    }
    if (analysis->judgement.suspended) {
        add_general_note(analysis, findings,
                         "A job that is suspended as a whole shows nothing. Resume it, with fg, "
                         "kill -CONT or the scheduler's command, and look again.");
        return;
    }
    add_unseen(analysis, findings);
    if (analysis->judgement.verdict == VERDICT_PROGRESSING)
        add_unmeasured(analysis, findings);
    /* The other doubts are about a cause in the program. */
    if (analysis->judgement.verdict == VERDICT_PROGRESSING || analysis->judgement.on_hosts.count)
        return;
    AUTO_RANKSET unclear = ranks_in_state(analysis, RANK_UNCLEAR);
    add_note(findings, "Signs of life could not be judged in", &unclear,
             ", for want of CPU time, or because the work is inside a library or is stopped and "
             "continued. Watch for longer, with --observe.");
    add_uncompared_memory(analysis, findings);
    add_opaque_waits(analysis, findings);
    AUTO_RANKSET connected = doubted_ranks(analysis, DOUBT_OTHER_JOB, false);
    if (analysis->job.sample->worlds.count > 1)
        add_note(findings, "Processes of another world are waited for by", &connected,
                 ". Which ones could not be read.");
    else
        add_note(findings, "Processes of another job, spawned or connected, are waited for by",
                 &connected, ". They are not in this report; look at them with --processes.");
    add_unknown_peers(analysis, findings);
    add_unnamed_members(analysis, findings);
    add_unmeasured(analysis, findings);
    if (analysis->judgement.inferred)
        add_inference(analysis, findings);
    add_decisive_doubts(analysis, findings);
    add_rare_calls(analysis, findings);
    const bool none_idles =
        analysis->judgement.dead &&
        analysis->judgement.dead + analysis->judgement.at_work == analysis->job.size;
    if (analysis->judgement.verdict == VERDICT_UNKNOWN && findings->count == before && !none_idles)
        add_general_note(analysis, findings,
                         "Ranks that are idle by themselves may be waiting for input or for a set "
                         "time, as they should. Watch for longer, with --observe.");
}
