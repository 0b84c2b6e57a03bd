/* What the recorder gives: the message profile, and each rank's recent calls. */
#pragma once

#include "session/session.h"

/* The latest sample with the recorder's rows; NULL if the job has no recorder. */
const struct sample *recorded_sample(const struct session *session);

struct message_cell {
    uint64_t messages, bytes;
};

/* Senders by receivers, counted from the start of the job. Bucket i holds the ranks from
 * i * bucket_size. */
struct message_profile {
    uint32_t rank_count, bucket_size, buckets; /* no buckets if the job has no recorder */
    struct message_cell *cells;                /* [sender * buckets + receiver] */
    struct message_cell most, total;           /* of the cells, each field by itself */
};

/* At most `most_buckets` on a side. With `senders`, only what those ranks sent. Never fails. */
struct message_profile message_profile_build(const struct session *session,
                                             const struct rankset *senders, uint32_t most_buckets);
void message_profile_free(struct message_profile *profile);

/* Appends "MPI_Send to 3, tag 7, 8 B on row, in step (halo.c:41), 12 times". Walk a rank's calls
 * with rows_each (row, &sample->history, rank). The text is the job's. */
void history_append_call(struct buffer *out, const struct session *session,
                         const struct history_row *row);
