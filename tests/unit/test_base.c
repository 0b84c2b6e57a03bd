#include "support/unit.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/hostlist.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

static char *refold(const char *text)
{
    string_list hosts = {0};
    struct buffer folded = {0};
    assert_true(hostlist_parse(&hosts, text, NULL));
    hostlist_format(&folded, (const char *const *)hosts.items, hosts.count);
    string_list_free(&hosts);
    return buffer_take(&folded);
}

TEST(host_lists_fold_and_keep_their_zeros)
{
    static const char *const cases[][2] = {
        {"node[01-03],node04 login", "login,node[01-04]"},
        {"n9,n10,n8,n8", "n[8-10]"},
        {"n[1,01]", "n[1,01]"},
        {"r[1-2]n[1-2]", "r1n[1-2],r2n[1-2]"},
        {"a.example,a", "a,a.example"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *folded = refold(cases[i][0]);
        assert_string_equal(folded, cases[i][1]);
    }
}

static bool is_listed(const string_list *hosts, const char *name)
{
    array_each (host, hosts)
        if (text_equal(*host, name))
            return true;
    return false;
}

TEST(a_folded_list_names_the_same_hosts)
{
    for (uint64_t round = 0, seed = 3; round < 2000; round++) {
        string_list hosts = {0};
        string_list again = {0};
        for (uint32_t left = 1 + draw(&seed, 12); left > 0; left--) {
            const char stem = (char)('a' + draw(&seed, 2));
            const int width = (int)draw(&seed, 4);
            array_push(&hosts, xasprintf("%c%0*u", stem, width, 7 + draw(&seed, 6)));
        }
        AUTO_BUFFER folded = {0};
        hostlist_format(&folded, (const char *const *)hosts.items, hosts.count);
        assert_true(hostlist_parse(&again, folded.data, NULL));
        array_each (host, &hosts)
            assert_true(is_listed(&again, *host));
        array_each (host, &again)
            assert_true(is_listed(&hosts, *host));
        string_list_free(&hosts);
        string_list_free(&again);
    }
}

TEST(bad_host_lists_are_refused)
{
    static const char *const bad[] = {"", "n[1", "n1]", "n[]", "n[3-1]", "n[a]", "n[1-9999999]"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        string_list hosts = {0};
        assert_false(hostlist_parse(&hosts, bad[i], NULL));
        string_list_free(&hosts);
    }
}

TEST(short_names_equal_their_long_forms)
{
    assert_true(host_same("Node1", "node1.cluster.example"));
    assert_false(host_same("node1", "node10"));
    assert_false(host_same("node1.a", "node1.b"));
    assert_false(host_same("127", "127.0.0.1"));
}

TEST(safe_text_has_no_controls_and_fits)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    static const char *const pieces[] = {"a",    "\033",     "\n",   "\xc2\x9b",    "\xe2\x80\xae",
                                         "\xff", "\xc3\xa9", "\xe6", "\xe6\x97\xa5"};
    for (uint64_t round = 0, seed = 4; round < 3000; round++) {
        AUTO_BUFFER raw = {0};
        AUTO_BUFFER shown = {0};
        for (uint32_t left = draw(&seed, 10); left > 0; left--)
            buffer_puts(&raw, pieces[draw(&seed, COUNT_OF(pieces))]);
        const size_t width = draw(&seed, 30);
        const size_t used = text_append_fitted(&shown, buffer_text(&raw), width);
        assert_true(used <= width);
        assert_int_equal(used, text_width(buffer_text(&shown)));
        for (const char *at = buffer_text(&shown); *at;) {
            uint32_t character = 0;
            const size_t length = text_decode(at, &character);
            assert_true(length > 0 && !text_is_control(character));
            at += length;
        }
    }
}

TEST(a_shell_reads_a_quoted_word_back)
{
    static const char *const words[] = {"",  "plain", "a b", "it's", "$(echo x)`y`",
                                        "*", "a\nb",  "~"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        AUTO_BUFFER command = {0};
        buffer_puts(&command, "printf '<%s>' ");
        text_append_quoted(&command, words[i]);
        FILE *shell = popen(command.data, "r");
        char heard[64] = {0};
        assert_true(fread(heard, 1, sizeof heard - 1, shell) > 0);
        assert_int_equal(pclose(shell), 0);
        AUTO_FREE char *expected = xasprintf("<%s>", words[i]);
        assert_string_equal(heard, expected);
    }
}

TEST(durations)
{
    static const struct {
        const char *text;
        int64_t ms;
    } good[] = {{"500ms", 500}, {"3s", 3000}, {"1.5m", 90000}, {"1h", 3600000}, {".25", 250}};
    static const char *const bad[] = {"", "s", "-1", "1e3", "1,5", "5x", "inf", "99999d"};
    int64_t ms = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(duration_parse(good[i].text, &ms, NULL));
        assert_int_equal(ms, good[i].ms);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(duration_parse(bad[i], &ms, NULL));
}

TEST(interned_text_and_map_entries_survive_growth)
{
    enum { COUNT = 20000 };
    struct intern table = {0};
    struct map map = {0};
    const char *first = intern_bytes(&table, intern_add(&table, "0", 1));
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < COUNT; i++) {
            AUTO_FREE char *text = xasprintf("%u", i);
            assert_int_equal(intern_add(&table, text, strlen(text)), i + 1);
            assert_int_equal((*map_slot(&map, map_key(i, 0)))++, pass);
        }
    }
    assert_ptr_equal(first, intern_bytes(&table, 1));
    assert_int_equal(intern_find(&table, "x", 1), 0);
    assert_null(map_find(&map, 1));
    intern_free(&table);
    map_free(&map);
}

/* A lease holds up whoever opens the file, as a dead file server does. */
TEST(a_file_that_does_not_answer_is_given_up)
{
    enum { AMPLE_MS = 60000 };
    char path[] = "/tmp/ranktree-probe-XXXXXX";
    const int fd = mkstemp(path);
    assert_true(path_answers(path, AMPLE_MS));
    signal(SIGIO, SIG_IGN);
    assert_int_equal(fcntl(fd, F_SETLEASE, F_WRLCK), 0);
    const bool answered = path_answers(path, 50);
    unlink(path);
    assert_false(answered);
    assert_true(path_answers(path, AMPLE_MS)); /* missing is an answer */
    close(fd);
}

static void count_call(void *counts, size_t index)
{
    ((int *)counts)[index]++;
}

TEST(a_parallel_loop_takes_each_index_once)
{
    enum { MOST = 100 };
    for (size_t count = 0; count < MOST; count++) {
        int counts[MOST] = {0};
        parallel_each(count, count_call, counts);
        for (size_t i = 0; i < MOST; i++)
            assert_int_equal(counts[i], i < count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_lists_fold_and_keep_their_zeros),
        cmocka_unit_test(a_folded_list_names_the_same_hosts),
        cmocka_unit_test(bad_host_lists_are_refused),
        cmocka_unit_test(short_names_equal_their_long_forms),
        cmocka_unit_test(safe_text_has_no_controls_and_fits),
        cmocka_unit_test(a_shell_reads_a_quoted_word_back),
        cmocka_unit_test(durations),
        cmocka_unit_test(a_parallel_loop_takes_each_index_once),
        cmocka_unit_test(a_file_that_does_not_answer_is_given_up),
        cmocka_unit_test(interned_text_and_map_entries_survive_growth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
