#include "fuzz.h"

#include "diagnose/diagnose.h"
#include "formats/format.h"
#include "formats/padb/layout.h"
#include "session/encoding.h"

/* Some views take time in proportion to the job's size, which a few bytes can make huge. */
enum { MOST_RANKS = 512 };

static void write_padb(FILE *out, const struct session *session, const struct sample *sample)
{
    AUTO_RANKSET ranks = session_all_ranks(session);
    struct padb_settings settings = {.stack_shows_params = true,
                                     .stack_shows_locals = true,
                                     .strip_below_main = true,
                                     .stack_strip_below = "main",
                                     .stack_strip_above = ""};
    const struct padb_view view = {out, session, sample, &ranks, &settings};
    padb_write_stacks(&view);
    padb_write_queues(&view);
    padb_write_deadlock(&view);
    padb_write_watch_row(&view);
    settings.grouping = PADB_TREE;
    padb_write_stacks(&view);
}

static void write_all(FILE *out, const struct session *session, const struct sample *sample)
{
    struct tree *tree = tree_build(session, &(struct tree_options){.without_startup = true});
    struct tree *all =
        tree_build(session, &(struct tree_options){.detail = DETAIL_LINE,
                                                   .threads = true,
                                                   .sample_count = session->samples.count});
    struct diagnosis diagnosis = diagnose(session, sample);
    struct tree_diff diff = tree_diff(tree, all, true);
    struct output output = {
        .session = session,
        .sample = sample,
        .style.locals = true,
        .suspects = &diagnosis.suspects,
        .diagnosis = &diagnosis,
        .diff = &(struct diff_report){.diff = &diff, .names = (const char *[]){"a", "b"}}};
    for (size_t i = 0; i < format_count; i++) {
        output.tree = formats[i] == &text_format ? tree : all;
        for (enum output_kind kind = 0; kind < OUTPUT_KIND_COUNT; kind++)
            if (kind != OUTPUT_JOBS && formats[i]->write[kind])
                formats[i]->write[kind](out, &output);
    }
    write_padb(out, session, sample);
    tree_diff_free(&diff);
    diagnosis_free(&diagnosis);
    tree_destroy(all);
    tree_destroy(tree);
}

void fuzz_views(const struct session *session)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "w");
    AUTO_BUFFER encoded = {0};
    session_encode(session, 0, &encoded);
    AUTO_SESSION *again = session_decode(encoded.data, encoded.length, SIZE_MAX, NULL);
    REQUIRE(again && again->ranks.count == session->ranks.count);
    if (session->samples.count > 0 && session_job_size(session) <= MOST_RANKS)
        write_all(nowhere, session, session_last_sample(session));
}
