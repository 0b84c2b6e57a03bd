/* Blocking calls and message queues, merged over the ranks that have the same. All texts may hold
 * names from the job, so print them through base/text.h. */
#pragma once

#include "diagnose/analysis/waits.h"

enum queue_line_kind {
    QUEUE_LINE_HEADING,   /* no ranks: "Calls", or a communicator and its members */
    QUEUE_LINE_ENTRY,     /* the text follows the ranks: "receive from rank 0, tag 8, 4 B" */
    QUEUE_LINE_NEAR_MISS, /* whole sentences, about the entries before it */
    QUEUE_LINE_NOTE,      /* the text follows the ranks: "pending sends: unavailable, because..." */
};

struct queue_line {
    enum queue_line_kind kind;
    struct rankset ranks;
    char *text;
};

typedef ARRAY(struct queue_line) queue_lines;

/* The lines in the order in which to show them, for the given ranks (NULL: all). There is always
 * at least one. Never fails; free the result with queue_lines_free(). */
queue_lines queues_merge(const struct session *session, const struct sample *sample,
                         const struct rankset *ranks);
void queue_lines_free(queue_lines *lines);

/* "send", "receive" or "unexpected", as in JSON, for the kind of a message. */
const char *queue_name(unsigned queue);

/* Why a rank's queue may hold more than is listed, to follow "because"; NULL if it cannot. */
const char *queue_absence(const struct session *session, const struct sample *sample, uint32_t rank,
                          unsigned queue);
