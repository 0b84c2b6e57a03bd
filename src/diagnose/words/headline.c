/* The first and the last line of a report. */
#include "base/hostlist.h"
#include "base/text.h"
#include "diagnose/words/words.h"
#include "runtimes/routes/route.h"

enum { NAMED_HOSTS = 4 };

static void append_suspects(struct buffer *out, const struct analysis *analysis)
{
    const struct session *session = analysis->job.session;
    const struct rankset *suspects = &analysis->judgement.suspects;
    const struct rank_row *first = session_rank(session, rankset_first(suspects));
    buffer_puts(out, phrase_ranks(suspects).text);
    if (!first->host)
        return;
    const bool alone = rankset_size(suspects) == 1;
    AUTO_BUFFER hosts = {0};
    if (alone && first->pid)
        buffer_printf(out, " (%s, pid %u)", session_string(session, first->host), first->pid);
    else if (alone)
        buffer_printf(out, " (%s)", session_string(session, first->host));
    else if (session_format_hosts(&hosts, session, suspects) <= NAMED_HOSTS)
        buffer_printf(out, " (%s)", buffer_text(&hosts));
}

static void append_share(struct buffer *out, const struct analysis *analysis, uint32_t count,
                         const char *one, const char *many)
{
    buffer_printf(out, "%u of %u rank%s %s", count, analysis->job.size,
                  text_plural(analysis->job.size), count == 1 ? one : many);
}

static void append_victims(struct buffer *out, const struct judgement *judgement)
{
    if (judgement->victims)
        buffer_printf(out, "; %u more %s for %s", judgement->victims,
                      judgement->victims == 1 ? "rank waits" : "ranks wait",
                      verb_for(&judgement->suspects, "it", "them"));
}

/* Of suspects that wait themselves. */
static void summarise_causes(struct buffer *out, const struct analysis *analysis)
{
    const struct judgement *judgement = &analysis->judgement;
    const struct rankset *suspects = &judgement->suspects;
    const struct wait *wait = rank_wait(&analysis->ranks, judgement->first_suspect);
    const struct cause *last = NULL;
    size_t causes = 0;
    array_each (cause, &judgement->causes) {
        causes += cause->suspects.count > 0;
        last = cause->suspects.count ? cause : last;
    }

    append_suspects(out, analysis);
    if (words_blame_exception(analysis, suspects) && rankset_size(suspects) == 1) {
        buffer_putc(out, ' ');
        words_append_exception(out, analysis, suspects, false);
    } else if (words_blame_exception(analysis, suspects))
        buffer_puts(out, " have raised exceptions");
    else if (causes > 1)
        buffer_printf(out, " are caught in %zu separate %s", causes,
                      judgement->verdict == VERDICT_DEADLOCK ? "deadlocks" : "hangs");
    else if (judgement->cause == CAUSE_LOCKS)
        buffer_puts(out, " is caught in a lock cycle");
    else if (judgement->cause == CAUSE_LEFT)
        buffer_printf(out, " %s %s", verb_for(suspects, "has", "have"),
                      wait && wait->flags & WAIT_FINALIZES ? "gone on to MPI_Finalize"
                                                           : "begun to exit");
    else if (judgement->cause == CAUSE_CYCLE && wait->flags & WAIT_ON_WINDOW)
        buffer_printf(out, " %s on a window for ranks that wait too",
                      verb_for(suspects, "waits", "wait"));
    else if (judgement->cause == CAUSE_CYCLE)
        buffer_puts(out, verb_for(suspects, " waits for itself", " wait for each other"));
    else if (!rankset_equal(suspects, &last->ranks))
        buffer_printf(out, " %s in a call that cannot match the others'",
                      verb_for(suspects, "is", "are"));
    else
        buffer_puts(out, " are in calls that cannot match");
    append_victims(out, judgement);
    if (causes == 1 && last->group && last->kind == CAUSE_MISMATCH)
        words_append_other_blame(out, analysis, last);
}

static void summarise_motionless(struct buffer *out, const struct analysis *analysis)
{
    const cause_list *causes = &analysis->judgement.causes;
    if (causes->count && causes->items->group) {
        const struct rankset *ranks = &causes->items->ranks;
        buffer_printf(out, "%s %s motionless in %s", phrase_ranks(ranks).text,
                      verb_for(ranks, "is", "are"),
                      rank_wait(&analysis->ranks, rankset_first(ranks))->call);
    } else {
        append_share(out, analysis, analysis->ranks.in_state[RANK_WAITING], "is", "are");
        buffer_printf(out, " motionless in %s", library_name(analysis->job.sample));
    }
    buffer_puts(out, "; no rank is shown to be at fault");
}

static void summarise_silent_host(struct buffer *out, const struct analysis *analysis)
{
    const struct rankset *silent = &analysis->judgement.on_hosts;
    const size_t hosts = session_format_hosts(out, analysis->job.session, silent);
    buffer_printf(out, " %s not answer, and other ranks wait for %s there",
                  hosts == 1 ? "does" : "do", phrase_ranks(silent).text);
}

static void summarise_hang(struct buffer *out, const struct analysis *analysis)
{
    const struct judgement *judgement = &analysis->judgement;
    if (judgement->cause == CAUSE_NETWORK) {
        words_summarise_network(out, analysis);
    } else if (!judgement->suspects.count) {
        summarise_motionless(out, analysis);
    } else if (judgement->blame[judgement->first_suspect] == BLAME_DEADLOCKED) {
        summarise_causes(out, analysis);
    } else if (judgement->victims) {
        append_share(out, analysis, judgement->victims, "waits for ", "wait for ");
        append_suspects(out, analysis);
    } else {
        buffer_puts(out, "no rank shows a sign of life; ");
        append_suspects(out, analysis);
        buffer_printf(out, " %s stuck", verb_for(&judgement->suspects, "is", "are"));
    }
}

static void summarise_crash(struct buffer *out, const struct sampled_job *job,
                            const struct rank_state *state)
{
    const stack_id site = thread_position(job, state->thread)->site;
    buffer_printf(out, "rank %u was ended by %s", state->process->rank,
                  phrase_signal(state->process->fatal_signal).text);
    if (site)
        phrase_site(out, " in ", job->session, site, true);
}

static void summarise_common_block(struct buffer *out, const struct analysis *analysis)
{
    buffer_puts(out, "every rank ");
    words_describe_thread(out, analysis, analysis->ranks.states[0].thread);
    buffer_puts(out, "; none waits for another");
}

static void summarise_unknown(struct buffer *out, const struct analysis *analysis)
{
    const uint32_t *counts = analysis->ranks.in_state;
    const struct rank_state *crashed = analysis->judgement.crashed;
    const uint32_t dead = analysis->judgement.dead;
    const struct rankset all = {&(struct rank_range){0, analysis->job.size - 1}, 1, 0};
    if (crashed)
        summarise_crash(out, &analysis->job, crashed);
    else if (analysis_all_dead(analysis))
        buffer_puts(out, "every rank has ended");
    else if (!analysis->job.sample->observed_ms)
        buffer_puts(out, "the job was not watched, so only its stacks are known");
    else if (analysis->judgement.suspended)
        buffer_puts(out, "the whole job is stopped or suspended");
    else if (counts[RANK_UNSEEN])
        append_share(out, analysis, counts[RANK_UNSEEN], "is out of sight", "are out of sight");
    else if (counts[RANK_WAITING])
        append_share(out, analysis, counts[RANK_WAITING], "waits, and no cause can be proved",
                     "wait, and no cause can be proved");
    else if (dead)
        append_share(out, analysis, dead, "has ended, and no rank waits",
                     "have ended, and no rank waits");
    else if (counts[RANK_WORKING] > analysis->judgement.at_work)
        buffer_puts(out, "no rank waits for another, and most show no more life than a heartbeat");
    else if (counts[RANK_STILL] && counts[RANK_STILL] == analysis->job.size &&
             words_blocked_alike(analysis, &all))
        summarise_common_block(out, analysis);
    else
        buffer_puts(out, "no rank waits for another, and most show no sign of life");
}

char *words_summary(const struct analysis *analysis)
{
    struct buffer text = {0}, *out = &text;
    const enum verdict verdict = analysis->judgement.verdict;
    const uint32_t *counts = analysis->ranks.in_state;
    if (session_is_of_script(analysis->job.session)) {
        words_summarise_script(out, analysis);
    } else if (analysis->judgement.cause == CAUSE_HOST) {
        summarise_silent_host(out, analysis);
    } else if (verdict_is_hang(verdict)) {
        summarise_hang(out, analysis);
    } else if (verdict == VERDICT_WAITING) {
        append_share(out, analysis, analysis->judgement.victims, "waits for ", "wait for ");
        append_suspects(out, analysis);
        buffer_printf(out, ", which %s at work",
                      verb_for(&analysis->judgement.suspects, "is", "are"));
    } else if (verdict == VERDICT_UNKNOWN) {
        summarise_unknown(out, analysis);
    } else if (counts[RANK_ADVANCING]) {
        append_share(out, analysis, counts[RANK_ADVANCING], "gets through its",
                     "get through their");
        buffer_printf(out, " %s calls", library_name(analysis->job.sample));
    } else {
        append_share(out, analysis, analysis->judgement.at_work, "is at work", "are at work");
    }
    /* The others may go on for a while before they need such a rank. */
    const struct rankset *stopped = &analysis->judgement.stopped;
    if (stopped->count && (verdict == VERDICT_PROGRESSING || verdict == VERDICT_WAITING))
        buffer_printf(out, ", but %s %s stopped", phrase_ranks(stopped).text,
                      verb_for(stopped, "is", "are"));
    buffer_putc(out, '.');
    return buffer_take(out);
}

char *words_command_on_host(const struct session *session, uint32_t rank, const char *command)
{
    const char *host = session_string(session, session_rank(session, rank)->host);
    /* Such a host's name could pass for an option. */
    if (!command || host[0] == '-')
        return NULL;
    struct buffer text = {0};
    if (*host && !host_same(host, session_string(session, session->job.front_host)))
        route_append_hint(&text, route_named(session_string(session, session->job.via)),
                          session_string(session, session->job.id), host);
    buffer_puts(&text, command);
    return buffer_take(&text);
}

static char *command_on_rank(const struct session *session, uint32_t rank, const char *program)
{
    const uint32_t pid = session_rank(session, rank)->pid;
    AUTO_FREE char *command = pid ? xasprintf("%s %u", program, pid) : NULL;
    return words_command_on_host(session, rank, command);
}

static char *own_command(const struct session *session, const char *command, const char *options)
{
    const char *job = session_string(session, session->job.arguments);
    /* The words come from a file that anybody may have written, and are meant to be pasted. */
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789 -_.,:+[]'";
    if (!*job || job[strspn(job, plain)])
        return NULL;
    return xasprintf("ranktree %s %s%s", command, job, options);
}

/* A rank that cannot be read, or a job that is stopped, is the same however long we watch. */
static bool time_may_tell(const struct analysis *analysis)
{
    const struct ranks *ranks = &analysis->ranks;
    if (analysis->judgement.suspended)
        return false;
    if (ranks->in_state[RANK_UNCLEAR] ||
        ranks->waits.doubts & (DOUBT_LARGE | DOUBT_STARVED | DOUBT_OFF_WINDOW))
        return true;
    return !ranks->in_state[RANK_UNSEEN] && !(ranks->waits.doubts & DOUBT_OTHER_JOB);
}

static bool any_rank_has(const struct analysis *analysis, enum rank_problem problem)
{
    array_each (process, &analysis->job.sample->processes)
        if (process->problem == problem)
            return true;
    return false;
}

static char *next_after_unknown(const struct analysis *analysis)
{
    const struct session *session = analysis->job.session;
    if (analysis_all_dead(analysis))
        return NULL;
    if (any_rank_has(analysis, PROBLEM_NEEDS_RUN))
        return xstrdup("ranktree run -- COMMAND");
    /* The state and the CPU share of a rank need no permission to trace it. */
    if (any_rank_has(analysis, PROBLEM_DENIED))
        return own_command(session, "procs", "");
    if (!analysis->job.sample->observed_ms)
        return own_command(session, "report", "");
    return time_may_tell(analysis) ? own_command(session, "report", " --observe 30s") : NULL;
}

char *words_next_command(const struct analysis *analysis)
{
    const struct judgement *judgement = &analysis->judgement;
    const struct session *session = analysis->job.session;
    struct counterpart other;
    if (judgement->on_hosts.count)
        return words_host_check(analysis);
    if (judgement->verdict == VERDICT_PROGRESSING)
        return NULL;
    if (judgement->verdict == VERDICT_WAITING)
        return own_command(session, "watch", "");
    if (judgement->verdict == VERDICT_UNKNOWN)
        return next_after_unknown(analysis);
    if (!judgement->suspects.count)
        return own_command(session, "tree", " --no-cut");
    if (judgement->cause != CAUSE_LEFT &&
        words_find_near_miss(analysis, &judgement->suspects, &other))
        return own_command(session, "queues", "");

    const uint32_t rank = judgement->first_suspect;
    const struct rank_state *state = &analysis->ranks.states[rank];
    if (state->stopped && state->process->state == 'T')
        return command_on_rank(session, rank, "kill -CONT");
    /* A debugger cannot attach to any of these. */
    if (state->dead || state->stopped || state->thread->state == 'D')
        return own_command(session, "procs", "");
    return command_on_rank(session, rank, "gdb -p");
}
