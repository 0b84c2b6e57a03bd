#include "watchdog/watchdog.h"

#include "session/session.h"
#include "watchdog/kill_proof.h"

enum { LEAST_GAP_LIMIT_MS = 2000, MOST_GAP_LIMIT_MS = 60000, LONGEST_PAUSE_MS = 60000 };

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

int64_t watchdog_longest_gap_ms(const struct watchdog *watchdog)
{
    return clamp(watchdog->hang_after_ms / 20, LEAST_GAP_LIMIT_MS, MOST_GAP_LIMIT_MS);
}

int64_t watchdog_next_ms(const struct watchdog *watchdog)
{
    /* A call that returns between two observations is not seen, so a kill allows no pause. */
    if (watchdog->may_kill && watchdog->hang.running)
        return watchdog->last_end_ms;
    return watchdog->last_end_ms + clamp(watchdog->hang_after_ms / 10, 0, LONGEST_PAUSE_MS);
}

bool watchdog_is_in_time(const struct watchdog *watchdog, int64_t start_ms)
{
    return start_ms - watchdog_next_ms(watchdog) <= watchdog_longest_gap_ms(watchdog);
}

static void run_clock(struct watchdog_clock *clock, bool holds, bool continues, int64_t start_ms)
{
    if (!holds || !continues || !clock->running)
        *clock = (struct watchdog_clock){.running = holds, .since_ms = start_ms};
}

static bool has_run_for(const struct watchdog_clock *clock, int64_t end_ms, int64_t length_ms)
{
    return clock->running && end_ms - clock->since_ms >= length_ms;
}

enum watchdog_action watchdog_step(struct watchdog *watchdog, enum watchdog_outcome outcome,
                                   int64_t start_ms, int64_t end_ms)
{
    const bool in_time = watchdog_is_in_time(watchdog, start_ms);
    const bool same_hang = outcome >= SEEN_SAME_HANG && in_time && watchdog->hang.running;
    run_clock(&watchdog->idle, outcome >= SEEN_NO_PROGRESS, true, start_ms);
    run_clock(&watchdog->hang, outcome >= SEEN_HANG, same_hang, start_ms);
    watchdog->warned &= same_hang;
    watchdog->last_end_ms = end_ms;

    const int64_t limit = watchdog->hang_after_ms;
    if (watchdog->may_kill && !watchdog->warned &&
        has_run_for(&watchdog->hang, end_ms, limit / 2)) {
        watchdog->warned = true;
        return WATCHDOG_WARN;
    }
    if (has_run_for(&watchdog->hang, end_ms, limit)) {
        if (watchdog->hang.reported)
            return watchdog->may_kill && outcome == SEEN_PROVED_HANG ? WATCHDOG_KILL
                                                                     : WATCHDOG_NOTHING;
        watchdog->hang.reported = watchdog->idle.reported = true;
        return WATCHDOG_REPORT;
    }
    /* A hang that has nearly run its time is about to get a report of its own. */
    if (watchdog->idle.reported || !has_run_for(&watchdog->idle, end_ms, limit) ||
        has_run_for(&watchdog->hang, end_ms, limit / 2))
        return WATCHDOG_NOTHING;
    watchdog->idle.reported = true;
    return WATCHDOG_REPORT;
}

static bool is_suspended(const struct sample *sample)
{
    size_t stopped = 0, seen = 0;
    array_each (process, &sample->processes) {
        if (process->flags & (PROCESS_PAUSED | PROCESS_FROZEN))
            return true;
        seen += process->problem == PROBLEM_NONE;
        stopped += process->problem == PROBLEM_NONE && process->state == 'T';
    }
    return seen && stopped == seen;
}

static const struct sample *observed_before(const struct session *session,
                                            const struct sample *sample)
{
    while (sample > session->samples.items)
        if ((--sample)->observed_ms)
            return sample;
    return NULL;
}

enum watchdog_outcome watchdog_judge(const struct watchdog *watchdog, const struct session *session,
                                     const struct diagnosis *diagnosis, struct buffer *why)
{
    const struct sample *sample = session_last_sample(session);
    if (is_suspended(sample))
        return SEEN_SUSPENDED;
    if (diagnosis->verdict == VERDICT_PROGRESSING)
        return SEEN_PROGRESS;
    const int64_t proved_ms = kill_proof_ms(session, diagnosis, why);
    if (proved_ms < 0)
        return SEEN_NO_PROGRESS;
    const struct sample *before = observed_before(session, sample);
    const bool reaches_back =
        before && before->time_ms < sample->time_ms &&
        diagnosis->observed_ms > sample->observed_ms &&
        diagnosis->observed_ms >= sample->time_ms - before->time_ms + before->observed_ms;
    if (!reaches_back)
        return SEEN_HANG;
    return proved_ms >= watchdog->hang_after_ms ? SEEN_PROVED_HANG : SEEN_SAME_HANG;
}
