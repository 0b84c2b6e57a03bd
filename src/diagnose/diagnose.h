/* The verdict on a job: whether it is hung, on whose account, and why. The rules are in
 * docs/internals/verdict.md. Texts may hold names from the job: print them through base/text.h. */
#pragma once

#include "base/rankset.h"

struct sample;
struct session;

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_PROGRESSING,
    VERDICT_WAITING,
    VERDICT_STALLED,
    VERDICT_DEADLOCK,
};

/* Why a job hangs. */
enum cause_kind {
    CAUSE_NONE,
    CAUSE_RANK, /* one outside MPI is stuck */
    CAUSE_LEFT,
    CAUSE_CYCLE,
    CAUSE_MISMATCH,
    CAUSE_LOCKS,
    CAUSE_NETWORK,
    CAUSE_HOST, /* it does not answer; the only cause that VERDICT_UNKNOWN can have */
    CAUSE_UNDETERMINED,
};

enum finding_kind {
    FINDING_SUSPECT,     /* what suspects do; the text follows the ranks: "sleeps in f (a.c:3)" */
    FINDING_STATE,       /* the same for other ranks: "wait for rank 1 in MPI_Barrier (a.c:9)" */
    FINDING_EXPLANATION, /* whole sentences about one cause */
    FINDING_MISSING,     /* whole sentences: what could not be seen, and how to get it */
};

struct finding {
    enum finding_kind kind;
    struct rankset ranks;
    char *text;
};

typedef ARRAY(struct finding) finding_list;

/* A rank's part in the verdict. */
enum standing { STANDING_UNKNOWN, STANDING_AT_WORK, STANDING_WAITING, STANDING_SUSPECT };

struct diagnosis {
    enum verdict verdict;
    enum cause_kind cause;
    struct rankset suspects;
    struct rankset waiting, at_work; /* of the other ranks; empty if the job was not observed */
    uint32_t first_suspect;          /* the one to look at first, if there is any */
    char *hosts;                     /* "node[3-4]", with CAUSE_NETWORK or CAUSE_HOST; else NULL */
    int64_t observed_ms; /* how long this has been seen to hold; 0 if the job was not observed */

    /* The headline is `label`, ": " and `summary`. */
    char *label;   /* "STALLED for at least 1.0 s" */
    char *summary; /* "511 of 512 ranks wait for rank 1 (node001, pid 40211)." */

    finding_list findings; /* in the order of enum finding_kind */
    char *next_command;    /* for a shell; NULL if there is nothing to do */

    /* Why part of the job is at work, or may be where we cannot see it, as on a GPU; else NULL.
     * That can be so in a hang, too. Such a job must not be ended. The text is static. */
    const char *may_be_alive;

    /* Private: ask diagnosis_waits_for(). */
    uint32_t rank_count;
    struct rank_awaited {
        uint32_t set, tid;
    } * awaited_by_rank;
    ARRAY(struct rankset) awaited_sets;
};

/* Judges one sample of the session; the observed samples before it lengthen `observed_ms`.
 * A sample that was not observed gives VERDICT_UNKNOWN and what its stacks show. Never fails.
 * The result does not point into the session; free it with diagnosis_free(). */
struct diagnosis diagnose(const struct session *session, const struct sample *sample);

/* The sample to judge: the last that was observed, else the last. NULL if there is none. */
const struct sample *diagnosis_sample(const struct session *session);

/* The ranks that this one waits for directly. NULL if it does not wait, or if we cannot tell. */
const struct rankset *diagnosis_waits_for(const struct diagnosis *diagnosis, uint32_t rank);

enum standing diagnosis_standing(const struct diagnosis *diagnosis, uint32_t rank);

/* The standing that all these ranks share, else STANDING_UNKNOWN. */
enum standing diagnosis_shared_standing(const struct diagnosis *diagnosis,
                                        const struct rankset *ranks);

/* The thread that a rank's findings and its wait speak of; 0 if there is none. */
uint32_t diagnosis_thread(const struct diagnosis *diagnosis, uint32_t rank);

/* Accepts a zeroed diagnosis, and leaves one. */
void diagnosis_free(struct diagnosis *diagnosis);

/* "stalled", as in JSON. */
const char *verdict_name(enum verdict verdict);
/* "cycle", as in JSON; NULL for CAUSE_NONE. */
const char *cause_name(enum cause_kind cause);

static inline bool verdict_is_hang(enum verdict verdict)
{
    return verdict == VERDICT_STALLED || verdict == VERDICT_DEADLOCK;
}

/* Appends "rank 1" or "ranks 0,3-7", shortened if the list is long. */
void diagnosis_append_ranks(struct buffer *out, const struct rankset *ranks);
