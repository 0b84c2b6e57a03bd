/* Ranks against time, from a session's samples. All shares are estimates from those samples, from 0
 * to 1, and count only the time for which a rank was seen. Names are the job's text. */
#pragma once

#include "diagnose/diagnose.h"
#include "session/position.h"

enum timeline_kind { TIMELINE_UNSEEN, TIMELINE_ROUTINE, TIMELINE_MPI, TIMELINE_STOPPED };

/* By a signal or a debugger, and not by our own pause. That time is never MPI's. */
bool sample_rank_is_stopped(const struct sample *sample, uint32_t rank);

/* Appends a position in a word: "MPI_Recv", "solve" or "(not sampled)". */
void timeline_append_name(struct buffer *out, const struct session *session,
                          const struct stack_position *position);

/* Appends the user's routine, "solve", also under an MPI call; nothing if there is none. */
void timeline_append_routine(struct buffer *out, const struct session *session,
                             const struct stack_position *position);

/* An entry of the legend. */
struct timeline_activity {
    char *name;
    enum timeline_kind kind;
    /* A capital for an MPI call and a small letter for a routine; the rare ones share '#' and '.'.
     * A blank where nothing was seen, and '!' for a stopped rank. */
    char symbol;
    double share;      /* of all ranks' time */
    uint32_t found_as; /* private: its index before the activities were sorted */
};

struct timeline_column {
    size_t sample; /* an index into the session's samples */
    int64_t time_ms;
    int64_t span_ms; /* the time that it stands for, which ends at time_ms; at least 1 */
};

/* Ranks that behave alike. */
struct timeline_row {
    struct rankset ranks;
    uint32_t *cells; /* for each column, an index into `activities` */
    bool mixed;      /* its ranks differ in some cells, which show what most of them did */
    double mpi_share;
};

struct timeline_rank {
    uint32_t rank;
    bool seen;
    double mpi_share, stopped_share;
    /* Of all the time that ranks waited in MPI, the part that they waited for this one: it was
     * stopped or outside MPI, and their waits led to it or, where those are not known, may have. */
    double awaited_share;
};

/* One of the user's routines, with the MPI calls that it makes itself. */
struct timeline_routine {
    char *name;
    double share;     /* of all ranks' time */
    double mpi_share; /* the part of `share` that is spent in MPI */
};

struct timeline {
    ARRAY(struct timeline_activity) activities; /* 0 is "not sampled"; then the largest first */
    ARRAY(struct timeline_column) columns;      /* one for each sample, oldest first */
    ARRAY(struct timeline_row) rows;            /* by their first rank */
    ARRAY(struct timeline_rank) ranks;          /* sorted, so rows_find() works */
    ARRAY(struct timeline_routine) routines;    /* the largest first */
    ARRAY(struct timeline_rank) awaited;        /* the few most awaited ranks, the first most */
    struct rankset stragglers; /* those of them that are awaited far more than their peers */
    double mpi_share;

    /* The session's verdict, which the timeline's words agree with. */
    enum verdict verdict;
    struct rankset suspects;
    size_t hang_first,
        hang_end; /* the columns in which ranks stand as in the hang; equal if none */
};

struct timeline_options {
    const struct rankset *ranks; /* NULL for all */
    size_t most_rows;            /* 0 is 32 */
};

/* Never fails. The result does not point into the session. */
struct timeline timeline_build(const struct session *session,
                               const struct timeline_options *options);
void timeline_free(struct timeline *timeline);

/* Appends the time of day of a column, "09:14:05", or else its sample's place, "#3". */
void timeline_append_time(struct buffer *out, const struct timeline *timeline, size_t column);

/* Appends a sentence or two, such as "Others wait most for rank 3 (72% of their MPI time)." */
void timeline_append_awaited(struct buffer *out, const struct timeline *timeline);
