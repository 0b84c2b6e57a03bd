#include "session/absorb.h"

#include "session/transfer.h"

#include <string.h>

enum { RECENT_SAMPLES = 16, LEAST_SAMPLES = 3, LEAST_ENTRIES_TO_COMPACT = 1 << 16 };
enum { BYTES_OF_AN_ENTRY = 256 };

struct session *session_branch(struct session *base)
{
    struct session *branch = xmemdup(base, sizeof *base);
    for (size_t i = 0; i < session_table_count; i++) {
        struct table *table = table_of(branch, &session_tables[i]);
        *table = table_copy(table, session_tables[i].schema->row_size);
    }
    for (enum pool pool = 0; pool < POOL_COUNT; pool++)
        branch->pools[pool] = intern_copy(&base->pools[pool]);
    array_each (sample, &base->samples) {
        if (!sample->sharers)
            sample->sharers = xmemdup(&(unsigned){1}, sizeof *sample->sharers);
        ++*sample->sharers;
    }
    struct table *samples = (struct table *)&branch->samples;
    *samples = table_copy(samples, sizeof(struct sample));
    return branch;
}

static void append_rows(struct transfer *transfer, void *to, const void *from,
                        const struct table_kind *kind)
{
    const struct table *rows = table_of(from, kind);
    const size_t size = kind->schema->row_size;
    if (rows->count == 0)
        return;
    char *added = table_extend(table_of(to, kind), size, rows->count);
    memcpy(added, rows->items, rows->count * size);
    for (size_t i = 0; i < rows->count; i++)
        transfer_row(transfer, kind->schema, added + i * size);
}

static void absorb_job(struct transfer *transfer)
{
    struct job_info job = transfer->from->job;
    transfer_row(transfer, &job_schema, &job);
    for (size_t i = 0; i < job_schema.column_count; i++) {
        const struct column *column = &job_schema.columns[i];
        if (column_get(column, &job))
            column_set(column, &transfer->to->job, column_get(column, &job));
    }
    for (size_t i = 0; i < session_table_count; i++)
        if (session_tables[i].schema != &note_schema)
            append_rows(transfer, transfer->to, transfer->from, &session_tables[i]);
    array_each (note, &transfer->from->notes)
        session_add_note(transfer->to, "%s", session_string(transfer->from, note->text));
}

static void absorb_sample(struct transfer *transfer, struct sample *to, const struct sample *from)
{
    if (to->processes.count == 0 || from->observed_ms < to->observed_ms)
        to->observed_ms = from->observed_ms;
    if (from->time_ms > to->time_ms)
        to->time_ms = from->time_ms;
    if (from->cost_us > to->cost_us)
        to->cost_us = from->cost_us;
    to->thinned = from->thinned;
    to->contents |= from->contents;
    for (size_t i = 0; i < sample_table_count; i++)
        append_rows(transfer, to, from, &sample_tables[i]);
}

void session_absorb(struct session *session, const struct session *from)
{
    struct transfer transfer;
    transfer_begin(&transfer, session, from);
    absorb_job(&transfer);
    session_sort_ranks(session);
    if (logs_sample(from) && logs_sample(from)->logs.count)
        logs_drop(session);
    array_each (sample, &from->samples)
        absorb_sample(&transfer, session_add_sample(session), sample);
    transfer_end(&transfer);
}

bool session_is_outdated_by(const struct session *session, const struct session *from)
{
    if (!session->samples.count || (!session_is_of_script(session) && !session_is_of_script(from)))
        return false;
    bool same = session_is_of_script(session) == session_is_of_script(from) &&
                session->job.size == from->job.size;
    array_each (row, &from->ranks)
        same &= session_rank(session, row->rank)->pid == row->pid;
    return !same;
}

void session_join(struct session *session, const struct session *from)
{
    struct transfer transfer;
    transfer_begin(&transfer, session, from);
    absorb_job(&transfer);
    if (session->samples.count == 0)
        session_add_sample(session);
    if (from->samples.count > 0)
        absorb_sample(&transfer, session_last_sample(session), session_last_sample(from));
    transfer_end(&transfer);
}

static void replace_stack_ids(struct table *table, const struct schema *schema,
                              const stack_id *replacements)
{
    for (size_t c = 0; c < schema->column_count; c++) {
        const struct column *column = &schema->columns[c];
        for (size_t i = 0; column->is_id && column->pool == POOL_STACK && i < table->count; i++) {
            void *row = table->items + i * schema->row_size;
            column_set(column, row, replacements[column_get(column, row)]);
        }
    }
}

void session_rewrite_stacks(struct session *session, stack_rewriter *rewriter, void *context)
{
    const stack_id limit = session_pool_limit(session, POOL_STACK);
    AUTO_FREE stack_id *replacements = xcalloc(limit, sizeof *replacements);
    for (stack_id id = 1; id < limit; id++) {
        const struct stack *stack = session_stack(session, id);
        replacements[id] = rewriter(context, session, replacements[stack->caller], stack->frame);
    }
    array_each (sample, &session->samples)
        for (size_t i = 0; i < sample_table_count; i++)
            replace_stack_ids(table_of(sample, &sample_tables[i]), sample_tables[i].schema,
                              replacements);
}

/* Drops the old sample whose loss leaves the smallest gap. */
static void thin_once(struct session *session)
{
    struct sample *samples = session->samples.items;
    const size_t count = session->samples.count;
    const size_t recent = count / 4 < RECENT_SAMPLES ? count / 4 : RECENT_SAMPLES;
    size_t victim = 1;
    for (size_t i = 2; i + 2 + recent < count; i++)
        if (samples[i].thinned + samples[i + 1].thinned <
            samples[victim].thinned + samples[victim + 1].thinned)
            victim = i;
    samples[victim + 1].thinned += samples[victim].thinned + 1;
    sample_free(&samples[victim]);
    memmove(&samples[victim], &samples[victim + 1], (count - victim - 1) * sizeof *samples);
    session->samples.count--;
}

static bool is_over_bounds(const struct session *session)
{
    size_t bytes = 0;
    array_each (sample, &session->samples)
        bytes += sample_size(sample);
    return session->samples.count > SESSION_MAX_SAMPLES ||
           (bytes > SESSION_MAX_SAMPLE_BYTES && session->samples.count > LEAST_SAMPLES);
}

/* A long string, such as the tail of a log, counts as many. */
static size_t count_entries(const struct session *session)
{
    size_t entries = 0;
    array_each (string, &session->pools[POOL_STRING].entries)
        entries += string->length / BYTES_OF_AN_ENTRY;
    for (enum pool pool = 0; pool < POOL_COUNT; pool++)
        entries += session_pool_limit(session, pool);
    return entries;
}

static void transfer_tables(struct transfer *transfer, void *owner, const struct table_kind *kinds,
                            size_t count)
{
    for (const struct table_kind *kind = kinds; kind < kinds + count; kind++) {
        const struct table *table = table_of(owner, kind);
        for (size_t i = 0; i < table->count; i++)
            transfer_row(transfer, kind->schema, table->items + i * kind->schema->row_size);
    }
}

static void compact(struct session *session)
{
    AUTO_SESSION *used = session_create();
    struct transfer transfer;
    transfer_begin(&transfer, used, session);
    transfer_row(&transfer, &job_schema, &session->job);
    transfer_tables(&transfer, session, session_tables, session_table_count);
    array_each (sample, &session->samples) {
        sample_unshare(sample);
        transfer_tables(&transfer, sample, sample_tables, sample_table_count);
    }
    transfer_end(&transfer);
    for (enum pool pool = 0; pool < POOL_COUNT; pool++) {
        const struct intern old = session->pools[pool];
        session->pools[pool] = used->pools[pool];
        used->pools[pool] = old;
    }
    session->compacted_size = count_entries(session);
}

bool session_bound(struct session *session)
{
    const bool was_over = is_over_bounds(session);
    if (!was_over && !(session_last_sample(session) && session_last_sample(session)->logs.count))
        return false;
    while (is_over_bounds(session))
        thin_once(session);
    if (count_entries(session) < 2 * session->compacted_size + LEAST_ENTRIES_TO_COMPACT)
        return false;
    compact(session);
    return true;
}
