/* Logs as data: joining the hosts' rows, finding a traceback, and a read that never returns. */
#include "base/clock.h"
#include "base/deadline.h"
#include "session/absorb.h"
#include "support/stage.h"
#include "support/unit.h"

#include <poll.h>
#include <unistd.h>

static struct log_row *add_log(struct session *session, uint32_t rank, const char *path,
                               uint64_t inode, const char *tail)
{
    AUTO_RANKSET ranks = rankset_from_ranks(&rank, 1);
    session_last_sample(session)->contents |= SAMPLE_LOGS;
    return array_push(&session_last_sample(session)->logs,
                      (struct log_row){.rank = rank,
                                       .ranks = session_add_rankset(session, &ranks),
                                       .path = session_add_string(session, path),
                                       .tail = session_add_string(session, tail),
                                       .inode = inode,
                                       .size = strlen(tail),
                                       .age_ms = 90000});
}

TEST(one_file_is_one_row_and_the_suspects_comes_first)
{
    AUTO_SESSION *session = stage_job(5);
    add_log(session, 0, "/shared/out", 7, "a");
    add_log(session, 1, "/shared/out", 7, "a\nb");
    add_log(session, 2, "/tmp/out", 1, "");
    add_log(session, 3, "/tmp/out", 2, "on another host");
    add_log(session, 4, "/dead/out", 0, "")->state = LOG_SILENT;
    array_last(&session_last_sample(session)->logs)->host = session_add_string(session, "node9");
    logs_merge(session, session_last_sample(session));
    AUTO_RANKSET suspects = rankset_from_ranks(&(uint32_t){3}, 1);
    AUTO_ARRAY log_list logs = logs_choose(session, NULL, &suspects);
    AUTO_BUFFER text = {0};
    array_each (log, &logs) {
        log_describe(&text, session, *log);
        buffer_printf(&text, "|%s;", session_string(session, (*log)->tail));
    }
    assert_string_equal(text.data,
                        "/tmp/out (rank 3) last grew 90 s ago|on another host;"
                        "/shared/out (ranks 0-1) last grew 90 s ago|a\nb;"
                        "/dead/out (rank 4) was not read: its file system did not answer on node9|;"
                        "/tmp/out (rank 2) is empty|;");
}

static void expect_traceback(const char *tail, const char *expected)
{
    AUTO_SESSION *session = stage_job(4);
    add_log(session, 2, "out", 1, tail);
    AUTO_RANKSET ranks = rankset_from_ranks(&(uint32_t){2}, 1);
    struct traceback traceback = logs_find_traceback(session, &ranks);
    AUTO_BUFFER text = {0};
    for (size_t i = 1; i < traceback.lines.count; i++)
        buffer_printf(&text, "%s;", traceback.lines.items[i]);
    assert_string_equal(buffer_text(&text), expected);
    string_list_free(&traceback.lines);
}

#define HEADING "Traceback (most recent call last):\n"

TEST(a_traceback_is_picked_from_among_other_lines)
{
    expect_traceback("step 1" HEADING "  File \"a\"\nStep: 4\nwe go on\nKeyError: 2\nStep: 5",
                     "  File \"a\";KeyError: 2;");
    expect_traceback(HEADING "  File \"a\"\nKeyError: 2\n\n" HEADING "  File \"b\"\n    f()\nMine",
                     "  File \"b\";    f();Mine;");
    expect_traceback("2: " HEADING "3: " HEADING "2:   File \"a\"\n3:   File \"b\"\n"
                     "3: OSError\n2: KeyError: 2",
                     "  File \"a\";KeyError: 2;");
    expect_traceback("[rank1]: " HEADING "[rank1]:   File \"a\"\n[rank1]: KeyError: 2", "");
    expect_traceback(HEADING "  File \"a\"", "");
}

TEST(a_traceback_is_placed_at_the_users_innermost_line)
{
    AUTO_SESSION *session = stage_job(1);
    add_log(session, 0, "out", 1,
            HEADING "  File \"/home/heat.py\", line 9, in <module>\n"
                    "  File \"/home/mesh.py\", line 31, in load\n  File \", line 4\n"
                    "  File \"/v/site-packages/h5py/files.py\", line 5, in open\nOSError: no");
    AUTO_RANKSET ranks = session_all_ranks(session);
    struct traceback traceback = logs_find_traceback(session, &ranks);
    AUTO_FREE char *place = traceback_place(&traceback);
    assert_string_equal(place, "mesh.py:31");
    string_list_free(&traceback.lines);
}

TEST(a_long_watch_keeps_only_the_latest_output)
{
    AUTO_SESSION *session = session_create();
    for (int i = 0; i < 400; i++) {
        AUTO_SESSION *next = stage_job(1);
        AUTO_FREE char *tail = xasprintf("%100000d", i);
        add_log(next, 0, "out", 1, tail);
        session_absorb(session, next);
        session_bound(session);
    }
    assert_int_equal(session->samples.items[398].logs.count, 0);
    assert_int_equal(logs_sample(session)->number, 400);
    assert_true(session_pool_limit(session, POOL_STRING) < 200);
}

static void read_byte(void *ends)
{
    char byte;
    assert_int_equal(read(((int *)ends)[0], &byte, 1), 1);
}

static void say_abandoned(void *ends)
{
    close(((int *)ends)[3]);
}

TEST(work_that_is_stuck_is_left_behind)
{
    static int ends[4];
    assert_int_equal(pipe(ends) | pipe(ends + 2), 0);
    assert_false(call_with_deadline(read_byte, say_abandoned, ends, clock_ms() + 1));
    assert_int_equal(write(ends[1], "xx", 2), 2);
    assert_true(wait_for_descriptor(ends[2], POLLIN, clock_ms() + 60000));
    assert_true(call_with_deadline(read_byte, say_abandoned, ends, clock_ms() + 60000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_file_is_one_row_and_the_suspects_comes_first),
        cmocka_unit_test(a_traceback_is_picked_from_among_other_lines),
        cmocka_unit_test(a_traceback_is_placed_at_the_users_innermost_line),
        cmocka_unit_test(a_long_watch_keeps_only_the_latest_output),
        cmocka_unit_test(work_that_is_stuck_is_left_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
