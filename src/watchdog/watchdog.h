/* Decides when to report a job that makes no progress, and when to end one that is hung. The burden
 * of proof is on the kill: docs/internals/watchdog.md states the rule. This is a pure state
 * machine: it reads no clock and touches no job. */
#pragma once

#include "diagnose/diagnose.h"

/* What one observation of the job came to. */
enum watchdog_outcome {
    SEEN_PROGRESS,
    SEEN_SUSPENDED,   /* by the scheduler or the user: the time does not count at all */
    SEEN_NO_PROGRESS, /* waiting, unknown, a failed sample, or a hang with any doubt */
    SEEN_HANG,        /* beyond doubt, but perhaps not the hang of the observation before */
    SEEN_SAME_HANG,   /* and nothing has moved since the observation before */
    SEEN_PROVED_HANG, /* nor, by the agents' proof, for all of the time that a kill takes */
};

/* In order of weight. */
enum watchdog_action { WATCHDOG_NOTHING, WATCHDOG_WARN, WATCHDOG_REPORT, WATCHDOG_KILL };

/* A stretch of observations, in monotonic time. */
struct watchdog_clock {
    bool running, reported;
    int64_t since_ms;
};

/* Set the first two members and zero the rest. */
struct watchdog {
    int64_t hang_after_ms;
    bool may_kill;

    struct watchdog_clock idle, hang;
    bool warned;
    int64_t last_end_ms;
};

/* Takes in an observation that ran from `start_ms` to `end_ms`. A kill comes only after a warning
 * and a report, and then only on SEEN_PROVED_HANG. */
enum watchdog_action watchdog_step(struct watchdog *watchdog, enum watchdog_outcome outcome,
                                   int64_t start_ms, int64_t end_ms);

/* When the next observation should start. */
int64_t watchdog_next_ms(const struct watchdog *watchdog);

/* The same for one who would rather wait until `wished_ms`. Only a job that was not idle when last
 * observed can wait, and for no more than half of `hang_after_ms`. */
int64_t watchdog_next_paced_ms(const struct watchdog *watchdog, int64_t wished_ms);

/* A longer time between two observations restarts the hang's clock: anything may have happened. */
int64_t watchdog_longest_gap_ms(const struct watchdog *watchdog);
bool watchdog_is_in_time(const struct watchdog *watchdog, int64_t start_ms);

/* The outcome of the session's last sample, which was observed and gave `diagnosis`. With
 * SEEN_NO_PROGRESS, `why` gets a phrase that says what is in doubt. */
enum watchdog_outcome watchdog_judge(const struct watchdog *watchdog, const struct session *session,
                                     const struct diagnosis *diagnosis, struct buffer *why);

/* The ranks whose registers and memory must be compared. The caller frees the set. */
struct rankset kill_proof_suspects(const struct session *session,
                                   const struct diagnosis *diagnosis);
