/* What a rank has asked of other ranks, in terms that fit any communication library; and the
 * pending messages of a sample, indexed so that each can find its counterpart. */
#pragma once

#include "session/session.h"

enum operation_kind {
    OPERATION_SEND = QUEUE_SEND,
    OPERATION_RECEIVE = QUEUE_RECEIVE,
    OPERATION_UNEXPECTED = QUEUE_UNEXPECTED, /* a message has arrived that nothing matches */
    OPERATION_COLLECTIVE,                    /* every member of the group must do the same */
    OPERATION_OTHER,                         /* anything else that the peer has to do */
};

struct operation {
    uint32_t rank;
    comm_id group; /* 0 if not known; for a collective, 0 is the whole job */
    /* A peer that is not known may be any member of the group. A collective's peer is its root, or
     * VALUE_NONE if it has no root. */
    struct mpi_value peer;
    /* A collective's tag tells it from the library's other collectives. */
    struct mpi_value tag;
    /* A message's turn among those of its rank. For a collective, its number among all that the
     * rank has made in the group, from 1; 0 if the library does not say. */
    uint32_t sequence;
    uint8_t kind;
    bool has_bytes;
    bool awaited;        /* a blocking call or a poll waits for it */
    bool peer_is_listed; /* if the peer had a counterpart, that would be among the messages */
    uint64_t bytes;
};

typedef ARRAY(struct operation) operation_list;

/* How a send and a receive fit each other, from the worst fit to the best. */
enum fit {
    FIT_NONE,
    FIT_OTHER_TAG_AND_GROUP,
    FIT_OTHER_GROUP,
    FIT_OTHER_TAG,
    FIT_PERHAPS, /* nothing differs, but something is not known */
    FIT_MATCH,
};

static inline bool fit_is_near_miss(enum fit fit)
{
    return fit > FIT_NONE && fit < FIT_PERHAPS;
}

/* Whether nothing that is known tells two messages of one rank apart. */
bool messages_may_be_one(const struct session *session, const struct operation *a,
                         const struct operation *b);

struct messages {
    const struct session *session;
    operation_list all; /* sorted by rank, then by peer */
    id_array firsts;    /* where each rank's begin in `all`, and then where the last one's end */
};

/* Takes the list over, and numbers each rank's messages in the order that they have there. */
struct messages messages_index(const struct session *session, operation_list list);
void messages_free(struct messages *messages);

struct counterpart {
    const struct operation *message; /* NULL with FIT_NONE */
    enum fit fit;
};

/* The receive that fits a send best, or the send or unexpected message that fits a receive best. */
struct counterpart messages_counterpart(const struct messages *messages,
                                        const struct operation *one);

/* Whether a send has arrived as unexpected, which shows that nothing matches it. */
bool messages_is_unmatched(const struct messages *messages, const struct operation *send);
