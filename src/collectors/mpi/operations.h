/* A rank's pending operations on their way into rows, and which of its calls waits for each. */
#pragma once

#include "collectors/mpi/rows.h"

struct pending {
    struct operation_row row;
    uint64_t address, waiter; /* as in struct reader_operation */
    bool is_step;
};

struct row_builder {
    const struct rank_reading *reading;
    const struct mpi_library *library;
    const struct query *query;
    const struct reader_exchange *answer; /* NULL if the query failed */
    struct communicators *communicators;
    struct session *session;
    struct mpi_row *summary;
    ARRAY(struct pending) operations; /* those of the answer come first, in its order */
};

static inline struct group_view view_of_group(struct row_builder *rows, int64_t index)
{
    return communicators_view(rows->communicators, rows->session, rows->query, index);
}

/* Takes the operations from the answer, and says in the summary how whole each queue is. */
void operations_gather(struct row_builder *rows);
/* Marks those that the call waits for, adds those that no queue lists, and fills in `row` what they
 * tell of the call. */
void operations_settle(struct row_builder *rows, const struct asked_call *asked,
                       struct call_row *row);
/* Moves them into the sample, which leaves nothing to free. */
void operations_add_rows(struct row_builder *rows, struct sample *sample);
