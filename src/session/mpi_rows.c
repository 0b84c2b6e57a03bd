#include "session/mpi_rows.h"

/* A struct mpi_value takes two tags. */
#define COLUMNS_VALUE(type, tag, member)                                                           \
    COLUMN_UP_TO(type, tag, member.number, INT32_MAX),                                             \
        COLUMN_UP_TO(type, (tag) + 1, member.state, VALUE_NONE)

static const struct column world_columns[] = {
    COLUMN_RANK(struct world_row, 1, rank),
    COLUMN_UP_TO(struct world_row, 2, size, 1 << 24),
    COLUMN_NUMBER(struct world_row, 3, number),
};
const struct schema world_schema = SCHEMA("worlds", struct world_row, world_columns);

const struct world_row *world_of_rank(const world_list *worlds, uint32_t rank)
{
    const struct world_row *all = worlds->items;
    const size_t after = binary_search(i, worlds->count, all[i].rank <= rank);
    return after && rank - all[after - 1].rank < all[after - 1].size ? &all[after - 1] : NULL;
}

static const struct column mpi_columns[] = {
    COLUMN_RANK(struct mpi_row, 1, rank),
    COLUMN_STRING(struct mpi_row, 2, library),
    COLUMNS_VALUE(struct mpi_row, 3, world_rank),
    COLUMN_RANK(struct mpi_row, 5, world_size),
    COLUMN_STRING(struct mpi_row, 6, limitation),
    COLUMN_STRING(struct mpi_row, 7, unwatched),
    COLUMN_UP_TO(struct mpi_row, 8, queue_state[QUEUE_SEND], QUEUE_COMPLETE),
    COLUMN_UP_TO(struct mpi_row, 9, queue_state[QUEUE_RECEIVE], QUEUE_COMPLETE),
    COLUMN_UP_TO(struct mpi_row, 10, queue_state[QUEUE_UNEXPECTED], QUEUE_COMPLETE),
    COLUMN_STRING(struct mpi_row, 11, queue_reason[QUEUE_SEND]),
    COLUMN_STRING(struct mpi_row, 12, queue_reason[QUEUE_RECEIVE]),
    COLUMN_STRING(struct mpi_row, 13, queue_reason[QUEUE_UNEXPECTED]),
    COLUMN_UP_TO(struct mpi_row, 14, thread_level, LEVEL_MULTIPLE),
    COLUMN_BOOL(struct mpi_row, 15, has_all_steps),
};
const struct schema mpi_schema = SCHEMA("mpi", struct mpi_row, mpi_columns);

static const struct column call_columns[] = {
    COLUMN_RANK(struct call_row, 1, rank),
    COLUMN_NUMBER(struct call_row, 2, tid),
    COLUMN_STRING(struct call_row, 3, name),
    COLUMN_ID(struct call_row, 4, comm, POOL_COMM),
    COLUMNS_VALUE(struct call_row, 5, peer),
    COLUMNS_VALUE(struct call_row, 7, tag),
    COLUMNS_VALUE(struct call_row, 9, source),
    COLUMNS_VALUE(struct call_row, 11, source_tag),
    COLUMNS_VALUE(struct call_row, 13, root),
    COLUMN_UP_TO(struct call_row, 15, bytes, INT64_MAX),
    COLUMN_BOOL(struct call_row, 16, has_bytes),
    COLUMN_UP_TO(struct call_row, 17, progress, PROGRESS_MOVED),
    COLUMN_NUMBER(struct call_row, 18, flags),
    COLUMN_NUMBER(struct call_row, 19, polls),
    COLUMN_NUMBER(struct call_row, 20, poll_gap_us),
    COLUMN_ID(struct call_row, 21, partners, POOL_RANKSET),
    COLUMN_STRING(struct call_row, 22, datatype),
};
const struct schema call_schema = SCHEMA("calls", struct call_row, call_columns);

static const struct column operation_columns[] = {
    COLUMN_RANK(struct operation_row, 1, rank),
    COLUMN_NUMBER(struct operation_row, 2, awaited_by),
    COLUMN_ID(struct operation_row, 3, comm, POOL_COMM),
    COLUMNS_VALUE(struct operation_row, 4, peer),
    COLUMNS_VALUE(struct operation_row, 6, tag),
    COLUMN_UP_TO(struct operation_row, 8, bytes, INT64_MAX),
    COLUMN_BOOL(struct operation_row, 9, has_bytes),
    COLUMN_UP_TO(struct operation_row, 10, queue, QUEUE_COLLECTIVE),
    COLUMN_BOOL(struct operation_row, 11, is_matched),
};
const struct schema operation_schema =
    SCHEMA("operations", struct operation_row, operation_columns);
const struct schema step_schema = SCHEMA("steps", struct operation_row, operation_columns);

static const struct column traffic_columns[] = {
    COLUMN_RANK(struct traffic_row, 1, rank),
    COLUMN_RANK(struct traffic_row, 2, peer.number),
    COLUMN_UP_TO(struct traffic_row, 3, peer.state, VALUE_KNOWN),
    COLUMN_UP_TO(struct traffic_row, 4, messages, INT64_MAX),
    COLUMN_UP_TO(struct traffic_row, 5, bytes, INT64_MAX),
};
const struct schema traffic_schema = SCHEMA("traffic", struct traffic_row, traffic_columns);

static const struct column history_columns[] = {
    COLUMN_RANK(struct history_row, 1, rank),
    COLUMN_NUMBER(struct history_row, 2, tid),
    COLUMN_STRING(struct history_row, 3, name),
    COLUMN_ID(struct history_row, 4, site, POOL_STACK),
    COLUMN_ID(struct history_row, 5, comm, POOL_COMM),
    COLUMNS_VALUE(struct history_row, 6, peer),
    COLUMNS_VALUE(struct history_row, 8, tag),
    COLUMN_UP_TO(struct history_row, 10, bytes, INT64_MAX),
    COLUMN_UP_TO(struct history_row, 11, repeats, INT64_MAX - 1),
    COLUMN_BOOL(struct history_row, 12, has_bytes),
    COLUMN_BOOL(struct history_row, 13, unfinished),
};
const struct schema history_schema = SCHEMA("history", struct history_row, history_columns);

static const struct column collective_columns[] = {
    COLUMN_RANK(struct collective_row, 1, rank),
    COLUMN_ID(struct collective_row, 2, comm, POOL_COMM),
    COLUMN_UP_TO(struct collective_row, 3, count, INT64_MAX),
    COLUMN_STRING(struct collective_row, 4, last),
};
const struct schema collective_schema =
    SCHEMA("collectives", struct collective_row, collective_columns);
