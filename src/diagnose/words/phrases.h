/* Pieces of sentences about ranks, frames, calls and messages. They hold text from the job. */
#pragma once

#include "diagnose/analysis/operations.h"

/* The verb form that goes with a set of ranks. */
static inline const char *verb_for(const struct rankset *ranks, const char *one, const char *many)
{
    return ranks->count == 1 && ranks->items[0].first == ranks->items[0].last ? one : many;
}

/* A value, so that it can be an argument of printf: phrase_ranks(set).text. */
struct phrase {
    char text[80];
};

/* "rank 1" or "ranks 0,3-7", shortened if the list is long; and the same to start a sentence. */
struct phrase phrase_ranks(const struct rankset *ranks);
struct phrase phrase_subject(const struct rankset *ranks);

/* "50,001" */
struct phrase phrase_count(uint64_t count);

/* Appends `before` and "refine_cell (mesh.f90:403)", or as much of it as is known. */
void phrase_site(struct buffer *out, const char *before, const struct session *session,
                 stack_id site, bool with_line);

/* " (halo.f90:141)" or " (from exchange)", to follow a call's name; nothing if neither is known. */
void phrase_caller(struct buffer *out, const struct session *session, stack_id site);

/* Appends `before` and "MPI_COMM_WORLD", "the communicator \"row\"" or "the group of ranks 4-7". */
void phrase_comm(struct buffer *out, const char *before, const struct session *session,
                 comm_id comm);

/* "rank 5", "any rank" or "an unknown rank". */
struct phrase phrase_peer(struct mpi_value peer);

/* "tag 42", "any tag" or "unknown tag". */
struct phrase phrase_tag(struct mpi_value tag);

/* "signal 11 (Segmentation fault)" */
struct phrase phrase_signal(int number);

/* A sentence on how a send and a receive differ, where `other` is a near miss of `one`. */
void phrase_near_miss(struct buffer *out, const struct session *session,
                      const struct operation *one, struct counterpart other);

/* MPI_COMM_WORLD's name also where a program has renamed it; "" if there is none. */
const char *comm_name(const struct session *session, comm_id comm);

/* What the job communicates by, as its first call shows: "MPI" or "torch.distributed". */
bool sample_uses_c10d(const struct sample *sample);
const char *library_name(const struct sample *sample);
