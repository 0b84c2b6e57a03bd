/* The frozen sessions hold rows of every table, so that no later build can lose one unnoticed. */
#include "formats/open.h"
#include "session/session.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void note_tables(const struct session *session, bool *in_sessions, bool *in_samples)
{
    for (size_t i = 0; i < session_table_count; i++)
        in_sessions[i] |= table_of(session, &session_tables[i])->count > 0;
    array_each (sample, &session->samples)
        for (size_t i = 0; i < sample_table_count; i++)
            in_samples[i] |= table_of(sample, &sample_tables[i])->count > 0;
}

static int count_missing(const char *owner, const struct table_kind *kinds, const bool *found,
                         size_t count)
{
    int missing = 0;
    for (size_t i = 0; i < count; i++) {
        if (!found[i])
            print_error("no frozen file has rows in table %u of a %s\n", kinds[i].tag, owner);
        missing += !found[i];
    }
    return missing;
}

static void every_table_is_in_a_frozen_file(void **state)
{
    (void)state;
    AUTO_FREE bool *in_sessions = xcalloc(session_table_count, sizeof *in_sessions);
    AUTO_FREE bool *in_samples = xcalloc(sample_table_count, sizeof *in_samples);
    glob_t files;
    assert_int_equal(glob("tests/data/frozen/{.,*}/*.ranktree", GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct error err = {0};
        AUTO_SESSION *session = files_open((const char *const *)&files.gl_pathv[i], 1, &err);
        assert_non_null(session);
        note_tables(session, in_sessions, in_samples);
    }
    globfree(&files);
    assert_int_equal(count_missing("session", session_tables, in_sessions, session_table_count) +
                         count_missing("sample", sample_tables, in_samples, sample_table_count),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_table_is_in_a_frozen_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
