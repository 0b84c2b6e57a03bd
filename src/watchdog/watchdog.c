#include "watchdog/watchdog.h"

#include "session/session.h"

enum { LEAST_GAP_LIMIT_MS = 2000, MOST_GAP_LIMIT_MS = 60000, LONGEST_PAUSE_MS = 60000 };
enum { SPARED = -1 };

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

int64_t watchdog_next_paced_ms(const struct watchdog *watchdog, int64_t wished_ms)
{
    const int64_t next_ms = watchdog_next_ms(watchdog);
    return watchdog->idle.running
               ? next_ms
               : clamp(wished_ms, next_ms, watchdog->last_end_ms + watchdog->hang_after_ms / 2);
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

struct rankset kill_proof_suspects(const struct session *session, const struct diagnosis *diagnosis)
{
    struct rankset suspects = rankset_copy(&diagnosis->suspects);
    if (rankset_is_empty(&suspects))
        array_each (process, &session_last_sample(session)->processes)
            rankset_add(&suspects, process->rank);
    return suspects;
}

static void append_finding(struct buffer *why, const struct sample *sample,
                           enum proof_finding finding)
{
    static const char *const words[PROOF_FINDING_COUNT][2] = {
        [PROOF_BYTES_MOVED] = {"data has moved through the sockets, pipes or files of ", ""},
        [PROOF_BYTES_UNREAD] = {"the I/O counters or TCP sockets of ", " could not be read"},
        [PROOF_TRANSFER_UNCOUNTED] = {"a thread of ",
                                      " has woken, and may have moved data that nothing counts"},
        [PROOF_REGISTERS_CHANGED] = {"the registers or local variables of ", " have changed"},
        [PROOF_REGISTERS_UNREAD] = {"a thread of ",
                                    " has run, and not all of its registers could be compared"},
        [PROOF_RAN_IN_BETWEEN] = {"a thread of ", " has run between two looks"},
        [PROOF_MEMORY_CHANGED] = {"the memory of ", " has changed"},
        [PROOF_MEMORY_UNREAD] = {"some memory of ", " could not be read"},
        [PROOF_DEVICE_UNREAD] = {"the code of ",
                                 " may be polling a device's memory, which is never read"},
        [PROOF_THREAD_RAN] = {"a second thread of ", " has run, and may yet let the job go on"},
        [PROOF_CHILD_RAN] = {"a child process of ", " has run"},
    };
    AUTO_RANKSET ranks = {0};
    array_each (row, &sample->proofs)
        if (row->finding == finding)
            rankset_add(&ranks, row->rank);
    buffer_puts(why, words[finding][0]);
    diagnosis_append_ranks(why, &ranks);
    buffer_puts(why, words[finding][1]);
}

/* What the agents found. */
static int64_t unchanged_ms(const struct sample *sample, const struct rankset *suspects,
                            struct buffer *why)
{
    int64_t least = INT64_MAX;
    array_each (process, &sample->processes) {
        if (process->problem == PROBLEM_GONE)
            continue;
        const struct proof_row *row = rows_find(&sample->proofs, process->rank);
        if (process->problem != PROBLEM_NONE) {
            buffer_printf(why, "rank %u could not be sampled", process->rank);
            return SPARED;
        }
        if (row && row->finding != PROOF_HOLDS) {
            append_finding(why, sample, row->finding);
            return SPARED;
        }
        bool covers = row && (row->is_suspect || !rankset_contains(suspects, process->rank));
        int64_t length = covers ? (int64_t)row->unchanged_ms : 0;
        least = length < least ? length : least;
    }
    return least == INT64_MAX ? 0 : least;
}

/*
 * For how long nothing has changed that could let the job go on, by the session's last sample,
 * which gave `diagnosis`. That is 0 while the comparison has only begun. It is -1 if something
 * speaks for the job or could not be checked; `why` then gets a phrase that says what.
 */
static int64_t kill_proof_ms(const struct session *session, const struct diagnosis *diagnosis,
                             struct buffer *why)
{
    if (!verdict_is_hang(diagnosis->verdict)) {
        buffer_puts(why, diagnosis->verdict == VERDICT_UNKNOWN ? "the evidence shows no hang"
                                                               : "some ranks are at work");
        return SPARED;
    }
    if (diagnosis->may_be_alive) {
        buffer_puts(why, diagnosis->may_be_alive);
        return SPARED;
    }
    AUTO_RANKSET suspects = kill_proof_suspects(session, diagnosis);
    return unchanged_ms(session_last_sample(session), &suspects, why);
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
