/* Where the verdict's hang lies among the samples. */
#include "timeline/grid.h"

bool sample_rank_is_stopped(const struct sample *sample, uint32_t rank)
{
    const struct process_row *process = rows_find(&sample->processes, rank);
    return process && (process->state == 'T' || process->state == 't') &&
           !(process->flags & PROCESS_PAUSED);
}

struct comparison {
    const struct session *session;
    const struct stack_position *positions;
    const struct sample *judged;
    const struct rankset *ranks; /* that the hang holds */
};

/* Inside a call, or inside the C library, a rank that hangs may still be anywhere. */
static bool stands_alike(const struct comparison *with, const struct sample *sample, uint32_t rank)
{
    const struct session *session = with->session;
    const struct stack_position *a = &with->positions[sample_rank_stack(with->judged, rank)];
    const struct stack_position *b = &with->positions[sample_rank_stack(sample, rank)];
    const struct frame *site_a = session_stack_frame(session, a->site);
    const struct frame *site_b = session_stack_frame(session, b->site);
    rows_each (call, &sample->calls, rank)
        if (call->progress == PROGRESS_MOVED)
            return false;
    return a->call == b->call && site_a->function == site_b->function &&
           site_a->line == site_b->line &&
           session_stack(session, a->site)->caller == session_stack(session, b->site)->caller &&
           sample_rank_is_stopped(with->judged, rank) == sample_rank_is_stopped(sample, rank);
}

static bool shows_hang(const struct comparison *with, const struct sample *sample)
{
    rankset_each (rank, with->ranks)
        if (!stands_alike(with, sample, rank))
            return false;
    return !rankset_is_empty(with->ranks);
}

void timeline_find_hang(struct timeline *timeline, const struct session *session,
                        const struct stack_position *positions)
{
    const struct sample *samples = session->samples.items, *judged = diagnosis_sample(session);
    if (!judged->observed_ms)
        return;
    struct diagnosis diagnosis = diagnose(session, judged);
    timeline->verdict = diagnosis.verdict;
    timeline->suspects = rankset_copy(&diagnosis.suspects);
    if (verdict_is_hang(diagnosis.verdict)) {
        AUTO_RANKSET held = rankset_union(&diagnosis.suspects, &diagnosis.waiting);
        const struct comparison with = {session, positions, judged, &held};
        const int64_t known_since_ms = judged->time_ms - diagnosis.observed_ms;
        size_t first = (size_t)(judged - samples), end = first + 1;
        while (first > 0 && ((judged->time_ms && samples[first - 1].time_ms >= known_since_ms) ||
                             shows_hang(&with, &samples[first - 1])))
            first--;
        while (end < session->samples.count && shows_hang(&with, &samples[end]))
            end++;
        timeline->hang_first = first;
        timeline->hang_end = end;
    }
    diagnosis_free(&diagnosis);
}
