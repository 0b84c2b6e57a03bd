#include "session/sample.h"

static const struct column sample_columns[] = {
    COLUMN_UP_TO(struct sample, 1, time_ms, (uint64_t)1 << 48),
    COLUMN_NUMBER(struct sample, 2, number),
    COLUMN_UP_TO(struct sample, 3, thinned, INT32_MAX),
    COLUMN_NUMBER(struct sample, 4, observed_ms),
    COLUMN_NUMBER(struct sample, 5, contents),
    COLUMN_NUMBER(struct sample, 6, cost_us),
};
const struct schema sample_schema = SCHEMA("sample", struct sample, sample_columns);

const struct table_kind sample_tables[] = {
    {1, offsetof(struct sample, processes), &process_schema},
    {2, offsetof(struct sample, threads), &thread_schema},
    {3, offsetof(struct sample, activity), &activity_schema},
    {4, offsetof(struct sample, mpi), &mpi_schema},
    {5, offsetof(struct sample, calls), &call_schema},
    {6, offsetof(struct sample, operations), &operation_schema},
    {7, offsetof(struct sample, variables), &variable_schema},
    {8, offsetof(struct sample, traffic), &traffic_schema},
    {9, offsetof(struct sample, history), &history_schema},
    {10, offsetof(struct sample, collectives), &collective_schema},
    {11, offsetof(struct sample, proofs), &proof_schema},
    {12, offsetof(struct sample, steps), &step_schema},
    {13, offsetof(struct sample, endpoints), &endpoint_schema},
    {14, offsetof(struct sample, connections), &connection_schema},
    {15, offsetof(struct sample, rdma_ports), &rdma_port_schema},
    {16, offsetof(struct sample, worlds), &world_schema},
    {20, offsetof(struct sample, logs), &log_schema},
    {21, offsetof(struct sample, children), &child_schema},
    {24, offsetof(struct sample, answers), &variable_schema},
    {25, offsetof(struct sample, counters), &variable_schema},
};
const size_t sample_table_count = COUNT_OF(sample_tables);

const struct thread_row *sample_main_thread(const struct sample *sample, uint32_t rank)
{
    rows_each (thread, &sample->threads, rank)
        if (thread->flags & THREAD_MAIN)
            return thread;
    return NULL;
}

size_t sample_size(const struct sample *sample)
{
    size_t size = sizeof *sample;
    for (size_t i = 0; i < sample_table_count; i++)
        size += table_of(sample, &sample_tables[i])->count * sample_tables[i].schema->row_size;
    return size;
}

bool sample_is_misnumbered(const struct sample *sample)
{
    array_each (row, &sample->mpi)
        if (row->world_rank.state == VALUE_KNOWN && row->world_rank.number != row->rank)
            return true;
    return false;
}

void sample_sort(struct sample *sample)
{
    for (size_t i = 0; i < sample_table_count; i++)
        table_sort(table_of(sample, &sample_tables[i]), sample_tables[i].schema->row_size);
}

/* Returns whether another session still has the tables. */
static bool stop_sharing(struct sample *sample)
{
    const bool others_remain = sample->sharers && --*sample->sharers > 0;
    if (!others_remain)
        free(sample->sharers);
    sample->sharers = NULL;
    return others_remain;
}

void sample_unshare(struct sample *sample)
{
    if (!stop_sharing(sample))
        return;
    for (size_t i = 0; i < sample_table_count; i++) {
        struct table *table = table_of(sample, &sample_tables[i]);
        *table = table_copy(table, sample_tables[i].schema->row_size);
    }
}

void sample_free(struct sample *sample)
{
    if (stop_sharing(sample))
        return;
    for (size_t i = 0; i < sample_table_count; i++)
        array_free(table_of(sample, &sample_tables[i]));
}
