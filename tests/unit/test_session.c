#include "support/unit.h"

#include "session/absorb.h"
#include "session/encoding.h"
#include "support/sketch.h"

enum { PLENTY = 1 << 28 };

static uint32_t draw_id(struct session *session, uint64_t *seed, enum pool pool);

/* Fills a row from its schema alone, so that a new column is tested as soon as it exists. */
static void draw_row(struct session *session, uint64_t *seed, const struct schema *schema,
                     void *row)
{
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        uint64_t value = hash_mix(*seed, i) >> draw(seed, 64);
        if (column->is_id)
            value = draw_id(session, seed, column->pool);
        else if (column->max)
            value %= (column->max < 40 ? column->max : 40) + 1;
        column_set(column, row, draw(seed, 4) ? value : 0);
    }
}

static uint32_t draw_id(struct session *session, uint64_t *seed, enum pool pool)
{
    if (draw(seed, 3) == 0)
        return draw(seed, session_pool_limit(session, pool));
    if (pool == POOL_STRING)
        return session_add_stringf(session, "text %u", draw(seed, 50));
    if (pool == POOL_RANKSET) {
        AUTO_RANKSET set = {0};
        rankset_add_range(&set, draw(seed, 9), 9 + draw(seed, 9));
        return session_add_rankset(session, &set);
    }
    AUTO_FREE void *record = xcalloc(1, pool_schema(pool)->row_size);
    draw_row(session, seed, pool_schema(pool), record);
    return session_add_record(session, pool, record);
}

static void draw_tables(struct session *session, uint64_t *seed, void *owner,
                        const struct table_kind *kinds, size_t count)
{
    for (const struct table_kind *kind = kinds; kind < kinds + count; kind++) {
        for (uint32_t rank = 0, rows = draw(seed, 5); rank < rows; rank++) {
            void *row = table_extend(table_of(owner, kind), kind->schema->row_size, 1);
            draw_row(session, seed, kind->schema, row);
            if (!kind->schema->columns[0].is_id)
                *(uint32_t *)row = 2 * rank;
        }
    }
}

static struct session *draw_session(uint64_t *seed)
{
    struct session *session = session_create();
    draw_row(session, seed, &job_schema, &session->job);
    draw_tables(session, seed, session, session_tables, session_table_count);
    for (uint32_t left = draw(seed, 3); left > 0; left--) {
        struct sample *sample = session_add_sample(session);
        draw_row(session, seed, &sample_schema, sample);
        draw_tables(session, seed, sample, sample_tables, sample_table_count);
    }
    return session;
}

/* A hash of what a row means, whatever its ids are. */
static uint64_t digest_row(const struct session *session, const struct schema *schema,
                           const void *row)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        uint64_t value = column_get(column, row);
        if (column->is_id && value) {
            const struct intern *pool = &session->pools[column->pool];
            const void *bytes = intern_bytes(pool, (uint32_t)value);
            value = pool_schema(column->pool)
                        ? digest_row(session, pool_schema(column->pool), bytes)
                        : hash_bytes(0, bytes, intern_length(pool, (uint32_t)value));
        }
        digest = hash_mix(digest, value);
    }
    return digest;
}

static uint64_t digest_tables(const struct session *session, const void *owner,
                              const struct table_kind *kinds, size_t count)
{
    uint64_t digest = 0;
    for (const struct table_kind *kind = kinds; kind < kinds + count; kind++) {
        const struct table *table = table_of(owner, kind);
        for (size_t i = 0; i < table->count; i++)
            digest =
                hash_mix(digest + kind->tag, digest_row(session, kind->schema,
                                                        table->items + i * kind->schema->row_size));
    }
    return digest;
}

static uint64_t digest_session(const struct session *session)
{
    uint64_t digest = digest_row(session, &job_schema, &session->job) ^
                      digest_tables(session, session, session_tables, session_table_count);
    array_each (sample, &session->samples)
        digest = hash_mix(digest + digest_row(session, &sample_schema, sample),
                          digest_tables(session, sample, sample_tables, sample_table_count));
    return digest;
}

static void check_schema(const struct schema *schema)
{
    assert_true(schema->column_count <= SCHEMA_MAX_COLUMNS);
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        assert_true(!column->is_id || column->size == sizeof(uint32_t));
        assert_true(column->size == 1 || column->size == 2 || column->size == 4 ||
                    column->size == 8);
        if (i > 0 && column->tag <= column[-1].tag)
            fail_msg("%s.%s: tags must rise", schema->name, column->name);
    }
}

TEST(schemas_are_well_formed)
{
    check_schema(&job_schema);
    check_schema(&sample_schema);
    for (enum pool pool = POOL_MODULE; pool < POOL_COUNT; pool++)
        check_schema(pool_schema(pool));
    for (size_t i = 0; i < session_table_count; i++)
        check_schema(session_tables[i].schema);
    for (size_t i = 0; i < sample_table_count; i++) {
        const struct column *first = sample_tables[i].schema->columns;
        check_schema(sample_tables[i].schema);
        assert_true(first->offset == 0 && first->size == sizeof(uint32_t) && !first->is_id);
    }
}

TEST(decoding_gives_back_what_was_encoded)
{
    for (uint64_t round = 0, seed = 5; round < 300; round++) {
        AUTO_SESSION *session = draw_session(&seed);
        AUTO_BUFFER bytes = {0};
        struct error err = {0};
        session_encode(session, 0, &bytes);
        AUTO_SESSION *decoded = session_decode(bytes.data, bytes.length, PLENTY, &err);
        assert_string_equal(err.message, "");
        assert_int_equal(digest_session(decoded), digest_session(session));
    }
}

TEST(damaged_bytes_are_refused_or_give_a_sound_session)
{
    for (uint64_t round = 0, seed = 6; round < 20; round++) {
        AUTO_SESSION *session = draw_session(&seed);
        AUTO_BUFFER bytes = {0};
        session_encode(session, 0, &bytes);
        assert_null(session_decode(bytes.data, bytes.length, 16, NULL));
        for (int trial = 0; trial < 100; trial++) {
            const size_t at = draw(&seed, (uint32_t)bytes.length);
            assert_null(session_decode(bytes.data, at, PLENTY, NULL));
            AUTO_FREE char *changed = xmemdup(bytes.data, bytes.length);
            changed[at] = (char)draw(&seed, 256);
            AUTO_SESSION *decoded = session_decode(changed, bytes.length, PLENTY, NULL);
            if (!decoded)
                continue;
            AUTO_BUFFER again = {0};
            session_encode(decoded, 0, &again);
            AUTO_SESSION *twice = session_decode(again.data, again.length, PLENTY, NULL);
            assert_int_equal(digest_session(twice), digest_session(decoded));
        }
    }
}

TEST(what_is_left_out_leaves_no_trace)
{
    AUTO_SESSION *session = sketch_session((const char *[]){"main", NULL});
    array_push(&session->sources,
               (struct source_row){.text = session_add_string(session, "secret line")});
    AUTO_BUFFER with = {0};
    AUTO_BUFFER without = {0};
    session_encode(session, 0, &with);
    session_encode(session, ENCODE_WITHOUT_SOURCES, &without);
    assert_non_null(memmem(with.data, with.length, "secret", 6));
    assert_null(memmem(without.data, without.length, "secret", 6));
}

TEST(hosts_may_answer_in_any_order)
{
    enum { HOSTS = 7, RANKS = 5000 };
    AUTO_SESSION *whole = session_create();
    AUTO_SESSION *joined = session_create();
    session_add_sample(whole);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        sketch_rank(whole, rank, rank % 3 ? "main a" : "main b");
    for (uint32_t host = HOSTS; host-- > 0;) {
        AUTO_SESSION *part = session_create();
        session_add_sample(part);
        for (uint32_t rank = host; rank < RANKS; rank += HOSTS)
            sketch_rank(part, rank, rank % 3 ? "main a" : "main b");
        session_join(joined, part);
    }
    session_sort(joined);
    assert_int_equal(digest_session(joined), digest_session(whole));
    assert_int_equal(session_rank(joined, 4321)->pid, 4421);
    assert_int_equal(session_rank(joined, RANKS)->pid, 0);
}

TEST(a_long_watch_stays_bounded_and_even)
{
    enum { TAKEN = 6000, RANKS = 16 };
    AUTO_SESSION *session = session_create();
    bool compacted = false;
    for (uint32_t i = 0; i < TAKEN; i++) {
        AUTO_SESSION *next = session_create();
        session_add_sample(next);
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            AUTO_FREE char *frames = xasprintf("main step:%u", i * RANKS + rank);
            sketch_rank(next, rank, frames);
        }
        session_absorb(session, next);
        compacted |= session_bound(session);
    }
    assert_true(compacted);
    assert_int_equal(session->samples.count, SESSION_MAX_SAMPLES);
    assert_int_equal(session->ranks.count, RANKS);
    uint32_t accounted = 0;
    array_each (sample, &session->samples) {
        accounted += sample->thinned + 1;
        assert_int_equal(sample->number, accounted);
        assert_true(sample->thinned < 4 * TAKEN / SESSION_MAX_SAMPLES);
        assert_int_equal(session_stack_frame(session, sample_main_thread(sample, 1)->stack)->line,
                         (sample->number - 1) * RANKS + 1);
    }
    assert_int_equal(accounted, TAKEN);
}

static struct buffer encoded(const struct session *session)
{
    struct buffer bytes = {0};
    session_encode(session, 0, &bytes);
    return bytes;
}

static void expect_bytes(const struct session *session, const struct buffer *expected)
{
    AUTO_BUFFER bytes = encoded(session);
    assert_int_equal(bytes.length, expected->length);
    assert_memory_equal(bytes.data, expected->data, bytes.length);
}

/* Each sample has a long log, so that old logs are dropped and the pools are soon compacted. */
TEST(a_branch_changes_as_its_base_would_and_leaves_that_alone)
{
    AUTO_SESSION *plain = session_create();
    AUTO_SESSION *base = session_create();
    bool compacted = false;
    for (int i = 0; !compacted; i++) {
        AUTO_FREE char *frames = xasprintf("main step:%d", i + 1);
        AUTO_SESSION *next = sketch_session((const char *const[]){frames, NULL});
        const string_id tail = session_add_stringf(next, "%3000000d", i);
        array_push(&next->samples.items->logs, (struct log_row){.tail = tail});
        next->samples.items->contents = SAMPLE_LOGS;
        AUTO_BUFFER before = encoded(base);
        AUTO_SESSION *branch = session_branch(base);
        session_absorb(branch, next);
        compacted = session_bound(branch);
        expect_bytes(base, &before);
        SWAP(base, branch);
        session_absorb(plain, next);
        session_bound(plain);
    }
    AUTO_BUFFER expected = encoded(plain);
    expect_bytes(base, &expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schemas_are_well_formed),
        cmocka_unit_test(decoding_gives_back_what_was_encoded),
        cmocka_unit_test(damaged_bytes_are_refused_or_give_a_sound_session),
        cmocka_unit_test(what_is_left_out_leaves_no_trace),
        cmocka_unit_test(hosts_may_answer_in_any_order),
        cmocka_unit_test(a_long_watch_stays_bounded_and_even),
        cmocka_unit_test(a_branch_changes_as_its_base_would_and_leaves_that_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
