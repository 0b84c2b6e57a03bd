#include "session/encoding.h"

#include "base/codec.h"
#include "session/transfer.h"

#include <string.h>

static void put_section(struct buffer *out, uint32_t tag, const struct buffer *body)
{
    codec_put_number(out, tag);
    codec_put_bytes(out, body->data, body->length);
}

struct column_writer {
    struct buffer bytes;
    uint64_t previous;
    bool started; /* leading zeros are written only once the column proves to have a value */
};

static void put_value(struct column_writer *writer, size_t row, uint64_t value)
{
    if (!writer->started) {
        memset(buffer_reserve(&writer->bytes, row), 0, row);
        buffer_commit(&writer->bytes, row);
        writer->started = true;
    }
    codec_put_number(&writer->bytes, codec_zigzag((int64_t)(value - writer->previous)));
    writer->previous = value;
}

/* With a transfer, ids are written as they are numbered in its target. */
static void put_table(struct buffer *out, struct transfer *transfer, const struct schema *schema,
                      const struct table *table)
{
    struct column_writer writers[SCHEMA_MAX_COLUMNS] = {{.started = true}};
    for (size_t row = 0; row < table->count; row++) {
        for (size_t c = 0; c < schema->column_count; c++) {
            const struct column *column = &schema->columns[c];
            uint64_t value = column_get(column, table->items + row * schema->row_size);
            if (value && column->is_id && transfer)
                value = transfer_id(transfer, column->pool, (uint32_t)value);
            if (value || writers[c].started)
                put_value(&writers[c], row, value);
        }
    }
    codec_put_number(out, table->count);
    for (size_t c = 0; c < schema->column_count; c++) {
        if (writers[c].started)
            put_section(out, schema->columns[c].tag, &writers[c].bytes);
        buffer_free(&writers[c].bytes);
    }
}

static void put_one_row(struct buffer *out, struct transfer *transfer, const struct schema *schema,
                        const void *row)
{
    AUTO_BUFFER body = {0};
    put_table(&body, transfer, schema, &(struct table){.items = (char *)row, .count = 1});
    codec_put_bytes(out, body.data, body.length);
}

static void put_tables(struct buffer *out, struct transfer *transfer, unsigned flags,
                       const void *owner, const struct table_kind *kinds, size_t count)
{
    for (const struct table_kind *kind = kinds; kind < kinds + count; kind++) {
        if (table_of(owner, kind)->count == 0 ||
            (kind->schema == &log_schema && (flags & ENCODE_WITHOUT_LOGS)) ||
            (kind->schema == &source_schema && (flags & ENCODE_WITHOUT_SOURCES)) ||
            (kind->schema == &variable_schema && (flags & ENCODE_WITHOUT_VARIABLES)))
            continue;
        AUTO_BUFFER body = {0};
        put_table(&body, transfer, kind->schema, table_of(owner, kind));
        put_section(out, kind->tag, &body);
    }
}

static void put_sample(struct buffer *out, struct transfer *transfer, unsigned flags,
                       struct sample sample)
{
    AUTO_BUFFER body = {0};
    if (flags & ENCODE_WITHOUT_VARIABLES)
        sample.contents &= ~(uint32_t)(SAMPLE_VARIABLES | SAMPLE_ANSWERS | SAMPLE_COUNTERS);
    if (flags & ENCODE_WITHOUT_LOGS)
        sample.contents &= ~(uint32_t)SAMPLE_LOGS;
    put_one_row(&body, transfer, &sample_schema, &sample);
    put_tables(&body, transfer, flags, &sample, sample_tables, sample_table_count);
    put_section(out, SECTION_SAMPLE, &body);
}

static void put_pool(struct buffer *out, const struct session *session, enum pool pool)
{
    const struct intern *entries = &session->pools[pool];
    const struct schema *schema = pool_schema(pool);
    AUTO_BUFFER items = {0};
    for (uint32_t id = 1; id < intern_limit(entries); id++) {
        if (pool == POOL_STRING) {
            codec_put_text(&items, session_string(session, id));
        } else if (pool == POOL_RANKSET) {
            const struct rankset set = session_rankset(session, id);
            codec_put_rankset(&items, &set);
        } else {
            buffer_append(&items, intern_bytes(entries, id), schema->row_size);
        }
    }
    AUTO_BUFFER records = {0};
    if (schema)
        put_table(&records, NULL, schema,
                  &(struct table){.items = items.data, .count = entries->entries.count});
    put_section(out, SECTION_FIRST_POOL + pool, schema ? &records : &items);
}

void session_encode(const struct session *session, unsigned flags, struct buffer *out)
{
    AUTO_SESSION *used = session_create();
    AUTO_BUFFER rows = {0};
    struct transfer transfer;
    transfer_begin(&transfer, used, session);
    codec_put_number(&rows, SECTION_JOB);
    put_one_row(&rows, &transfer, &job_schema, &session->job);
    put_tables(&rows, &transfer, flags, session, session_tables, session_table_count);
    array_each (sample, &session->samples)
        put_sample(&rows, &transfer, flags, *sample);
    transfer_end(&transfer);

    for (enum pool pool = 0; pool < POOL_COUNT; pool++)
        put_pool(out, used, pool);
    buffer_append(out, rows.data, rows.length);
    put_section(out, SECTION_END, &(struct buffer){0});
}
