/* The pending messages of a sample, indexed so that each can find its counterpart. */
#pragma once

#include "runtimes/mpi_calls.h"
#include "session/session.h"

struct message {
    uint32_t rank;
    uint32_t order; /* among the rank's messages */
    comm_id comm;
    struct mpi_value peer, tag;
    uint8_t queue; /* enum queue_kind */
    bool has_bytes;
    bool awaited; /* a blocking call or a poll waits for it */
    uint64_t bytes;
};

/* How a send and a receive fit each other, from the worst fit to the best. */
enum fit {
    FIT_NONE,
    FIT_OTHER_TAG_AND_COMM,
    FIT_OTHER_COMM,
    FIT_OTHER_TAG,
    FIT_PERHAPS, /* nothing differs, but something is not known */
    FIT_MATCH,
};

struct counterpart {
    const struct message *message; /* NULL with FIT_NONE */
    enum fit fit;
};

struct messages {
    const struct session *session;
    ARRAY(struct message) all; /* sorted by rank, then by peer */
    uint32_t rank_limit;
    uint32_t *first_of_rank; /* indexes into `all`, up to and with rank_limit */
};

/* Gathers the operation rows, and the blocking sends and receives that those do not list. */
void messages_gather(struct messages *messages, const struct session *session,
                     const struct sample *sample);
void messages_free(struct messages *messages);

struct message message_of_operation(const struct operation_row *operation);

/* Stores what a point-to-point call or a probe sends and receives; returns how many, up to 2.
 * `known` is the function that the row names, or NULL. */
size_t messages_of_call(const struct mpi_call *known, const struct call_row *call,
                        struct message out[2]);

/* The receive that fits a send best, or the send or unexpected message that fits a receive best. */
struct counterpart messages_counterpart(const struct messages *messages, const struct message *one);

/* Whether a send lies in its receiver's unexpected queue, which shows that nothing matches it. */
bool messages_is_unmatched(const struct messages *messages, const struct message *send);

static inline bool fit_is_near_miss(enum fit fit)
{
    return fit > FIT_NONE && fit < FIT_PERHAPS;
}
