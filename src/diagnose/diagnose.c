#include "diagnose/diagnose.h"

#include "base/clock.h"
#include "diagnose/words/words.h"

static const struct {
    const char *name, *label, *before_duration;
} verdict_words[] = {
    [VERDICT_UNKNOWN] = {"unknown", "UNKNOWN", " after watching for "},
    [VERDICT_PROGRESSING] = {"progressing", "PROGRESSING", " when watched for "},
    [VERDICT_WAITING] = {"waiting", "WAITING", " for at least "},
    [VERDICT_STALLED] = {"stalled", "STALLED", " for at least "},
    [VERDICT_DEADLOCK] = {"deadlock", "DEADLOCK", " for at least "},
};

const char *verdict_name(enum verdict verdict)
{
    return verdict_words[verdict].name;
}

const char *cause_name(enum cause_kind cause)
{
    static const char *const names[] = {
        [CAUSE_RANK] = "rank",   [CAUSE_LEFT] = "left",
        [CAUSE_CYCLE] = "cycle", [CAUSE_MISMATCH] = "mismatch",
        [CAUSE_LOCKS] = "locks", [CAUSE_NETWORK] = "network",
        [CAUSE_HOST] = "host",   [CAUSE_UNDETERMINED] = "undetermined"};
    return names[cause];
}

/* Whether a rank is part of the hang and should look the same from one sample to the next. */
static bool should_be_frozen(const struct analysis *analysis, uint32_t rank)
{
    const struct wait *wait = rank_wait(&analysis->ranks, rank);
    const struct rank_state *state = &analysis->ranks.states[rank];
    if (state->busy || state->ticks)
        return false;
    if (!wait)
        return analysis->judgement.blame[rank] >= BLAME_AWAITED_STILL;
    return !(wait->doubts & DOUBT_POLLS) && wait_result(&analysis->graph, wait) >= RESULT_STILL;
}

static bool was_the_same(const struct analysis *analysis, const struct sample *earlier,
                         uint32_t rank)
{
    const struct rank_state *state = &analysis->ranks.states[rank];
    const struct process_row *process = rows_find(&earlier->processes, rank);
    if (!process || process->problem != state->process->problem ||
        process->flags & (PROCESS_PAUSED | PROCESS_FROZEN) ||
        (process->state == 'T') != (state->process->state == 'T'))
        return false;
    if (state->dead)
        return true;
    rows_each (call, &earlier->calls, rank)
        if (call->progress == PROGRESS_MOVED)
            return false;
    const struct activity_row *then = rows_find(&earlier->activity, rank);
    return then && state->activity && then->fingerprint &&
           then->fingerprint == state->activity->fingerprint &&
           (then->life != LIFE_ALIVE || state->activity->life == LIFE_ALIVE);
}

static bool hung_already(const struct analysis *analysis, const struct sample *earlier)
{
    bool is_compared = false;
    for (uint32_t rank = 0; rank < analysis->job.size; rank++) {
        if (!should_be_frozen(analysis, rank))
            continue;
        if (!was_the_same(analysis, earlier, rank))
            return false;
        is_compared = true;
    }
    return is_compared;
}

/* A hang reaches back through the observed samples in which its ranks were just as they are now. */
static int64_t measure_duration(const struct analysis *analysis)
{
    const struct session *session = analysis->job.session;
    const struct sample *sample = analysis->job.sample;
    int64_t duration = sample->observed_ms;
    if (!verdict_is_hang(analysis->judgement.verdict))
        return duration;
    for (size_t i = session->samples.count; i-- > 0;) {
        const struct sample *earlier = &session->samples.items[i];
        if (earlier->number >= sample->number || !earlier->observed_ms)
            continue;
        if (earlier->time_ms <= 0 || earlier->time_ms > sample->time_ms ||
            sample->time_ms - earlier->time_ms > INT64_MAX / 2 || !hung_already(analysis, earlier))
            break;
        duration = sample->time_ms - earlier->time_ms + earlier->observed_ms;
    }
    return duration;
}

/* The ranks of a call group share one set. */
static void keep_awaited(const struct analysis *analysis, struct diagnosis *diagnosis)
{
    const struct groups *groups = &analysis->groups;
    AUTO_FREE uint32_t *set_of_call = xcalloc(groups->calls.count + 1, sizeof *set_of_call);
    diagnosis->rank_count = analysis->job.size;
    diagnosis->awaited_by_rank = xcalloc(analysis->job.size, sizeof *diagnosis->awaited_by_rank);
    for (uint32_t rank = 0; rank < analysis->job.size; rank++) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        const struct thread_row *thread = analysis->ranks.states[rank].thread;
        diagnosis->awaited_by_rank[rank].tid = thread ? thread->tid : 0;
        if (!wait)
            continue;
        const struct call_group *call = wait_call_group(groups, wait);
        uint32_t own_set = 0, *set = call ? &set_of_call[call - groups->calls.items] : &own_set;
        struct rankset awaited = {0};
        if (!*set && wait_add_awaited(groups, wait, &awaited)) {
            array_push(&diagnosis->awaited_sets, awaited);
            *set = (uint32_t)diagnosis->awaited_sets.count;
        } else {
            rankset_free(&awaited);
        }
        diagnosis->awaited_by_rank[rank].set = *set;
    }
}

static void keep_standings(const struct analysis *analysis, struct diagnosis *diagnosis)
{
    for (uint32_t rank = 0; analysis->job.sample->observed_ms && rank < analysis->job.size;
         rank++) {
        const struct rank_state *state = &analysis->ranks.states[rank];
        if (rankset_contains(&diagnosis->suspects, rank))
            continue;
        if (state->kind == RANK_WAITING)
            rankset_add(&diagnosis->waiting, rank);
        else if (rank_is_at_work(state))
            rankset_add(&diagnosis->at_work, rank);
    }
}

struct diagnosis diagnose(const struct session *session, const struct sample *sample)
{
    AUTO_FREE struct stack_position *positions = positions_create(session);
    struct analysis analysis = analyse(session, sample, positions);
    const int64_t observed_ms = measure_duration(&analysis);
    struct buffer label = {0};
    buffer_puts(&label, verdict_words[analysis.judgement.verdict].label);
    if (observed_ms) {
        buffer_puts(&label, verdict_words[analysis.judgement.verdict].before_duration);
        duration_format(&label, observed_ms);
    }
    struct diagnosis diagnosis = {
        .verdict = analysis.judgement.verdict,
        .cause = analysis.judgement.cause,
        .suspects = rankset_copy(&analysis.judgement.suspects),
        .first_suspect = analysis.judgement.first_suspect,
        .observed_ms = observed_ms,
        .label = buffer_take(&label),
        .summary = words_summary(&analysis),
        .next_command = words_next_command(&analysis),
        .may_be_alive = analysis.judgement.may_be_alive,
    };
    if (analysis.judgement.on_hosts.count) {
        struct buffer hosts = {0};
        session_format_hosts(&hosts, session, &analysis.judgement.on_hosts);
        diagnosis.hosts = buffer_take(&hosts);
    }
    keep_awaited(&analysis, &diagnosis);
    keep_standings(&analysis, &diagnosis);
    if (session_is_of_script(session)) {
        words_add_script(&analysis, &diagnosis.findings);
    } else {
        words_add_rows(&analysis, &diagnosis.findings);
        words_add_explanations(&analysis, &diagnosis.findings);
        words_add_differences(&analysis, &diagnosis.findings);
        words_add_network(&analysis, &diagnosis.findings);
        words_add_missing(&analysis, &diagnosis.findings);
    }
    analysis_free(&analysis);
    return diagnosis;
}

const struct sample *diagnosis_sample(const struct session *session)
{
    for (size_t i = session->samples.count; i-- > 0;)
        if (session->samples.items[i].observed_ms)
            return &session->samples.items[i];
    return session_last_sample(session);
}

const struct rankset *diagnosis_waits_for(const struct diagnosis *diagnosis, uint32_t rank)
{
    uint32_t set = rank < diagnosis->rank_count ? diagnosis->awaited_by_rank[rank].set : 0;
    return set ? &diagnosis->awaited_sets.items[set - 1] : NULL;
}

enum standing diagnosis_standing(const struct diagnosis *diagnosis, uint32_t rank)
{
    if (rankset_contains(&diagnosis->suspects, rank))
        return STANDING_SUSPECT;
    if (rankset_contains(&diagnosis->waiting, rank))
        return STANDING_WAITING;
    return rankset_contains(&diagnosis->at_work, rank) ? STANDING_AT_WORK : STANDING_UNKNOWN;
}

enum standing diagnosis_shared_standing(const struct diagnosis *diagnosis,
                                        const struct rankset *ranks)
{
    const struct rankset *const sets[] = {[STANDING_AT_WORK] = &diagnosis->at_work,
                                          [STANDING_WAITING] = &diagnosis->waiting,
                                          [STANDING_SUSPECT] = &diagnosis->suspects};
    const enum standing first =
        ranks->count ? diagnosis_standing(diagnosis, rankset_first(ranks)) : STANDING_UNKNOWN;
    if (first == STANDING_UNKNOWN)
        return first;
    AUTO_RANKSET others = rankset_difference(ranks, sets[first]);
    return others.count ? STANDING_UNKNOWN : first;
}

uint32_t diagnosis_thread(const struct diagnosis *diagnosis, uint32_t rank)
{
    return rank < diagnosis->rank_count ? diagnosis->awaited_by_rank[rank].tid : 0;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    array_each (finding, &diagnosis->findings) {
        rankset_free(&finding->ranks);
        free(finding->text);
    }
    array_each (set, &diagnosis->awaited_sets)
        rankset_free(set);
    array_free(&diagnosis->findings);
    array_free(&diagnosis->awaited_sets);
    rankset_free(&diagnosis->suspects);
    rankset_free(&diagnosis->waiting);
    rankset_free(&diagnosis->at_work);
    free(diagnosis->hosts);
    free(diagnosis->label);
    free(diagnosis->summary);
    free(diagnosis->next_command);
    free(diagnosis->awaited_by_rank);
    *diagnosis = (struct diagnosis){0};
}

void diagnosis_append_ranks(struct buffer *out, const struct rankset *ranks)
{
    buffer_puts(out, phrase_ranks(ranks).text);
}
