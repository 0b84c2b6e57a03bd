/* Scripted keys against the screen that they should give. */
#include "base/file.h"
#include "base/text.h"
#include "support/folder.h"
#include "support/script.h"
#include "support/sketch.h"
#include "support/stage.h"
#include "support/unit.h"

#include <sys/stat.h>
#include <unistd.h>

static struct session *ocean(void)
{
    static const char residual[] = "_start main:5 step:12 residual:8 MPI_Allreduce opal_progress";
    struct session *session = sketch_session((const char *const[]){
        residual, "_start main:5 step:12 halo:20 pack:3 wrap_x refine:2",
        "_start main:5 step:12 halo:21 MPI_Waitall opal_wait", "_start main:5 step:12 halo:22",
        residual, residual, residual, residual, "_start main:5 step:12 write:9",
        "_start main:5 step:12 write:9", "_start main:5 step:12 write:9",
        "_start main:5 step:12 write:9", NULL});
    session->job.name = session_add_string(session, "ocean");
    session->job.id = session_add_string(session, "81734");
    return session;
}

#define SCRIPT(name)                                                                               \
    static void name##_script(struct script *script);                                              \
    TEST(name)                                                                                     \
    {                                                                                              \
        struct script script;                                                                      \
        script_start(&script, ocean());                                                            \
        name##_script(&script);                                                                    \
        script_end(&script);                                                                       \
    }                                                                                              \
    static void name##_script(struct script *script)

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_not_equal(fputs(text, file), EOF);
    assert_int_equal(fclose(file), 0);
}

SCRIPT(the_tree_indents_at_splits_and_counts_at_changes)
{
    script_expect(script, "", " ranktree  ocean  job 81734  12 ranks, 3 hosts ");
    script_expect(
        script, "",
        " [1 Tree] 2 Classes 3 Processes 4 Queues 5 Timeline 6 Diagnosis 7 Output 8 Map\n");
    script_expect(script, "",
                  " ? help  / search  f fewest  ] next split  v source  r resample  "
                  "u undo  q quit\n");
    assert_string_equal(script_rows(script, ""),
                        ">   12  main  app.c:5                                    0-11\n"
                        "        step  app.c:12\n"
                        "     5  |- residual  app.c:8                             0,4-7\n"
                        "        |  MPI_Allreduce  [1 frame cut]\n"
                        "     4  |- write  app.c:9                                8-11\n"
                        "     3  `- halo  app.c:20,21,22  [1 ends here]           1-3\n"
                        "     1     |- pack  app.c:3  from app.c:20               1\n"
                        "           |  wrap_x\n"
                        "           |  refine  app.c:2\n"
                        "     1     `- MPI_Waitall  from app.c:21  [1 frame cut]  2\n");
}

SCRIPT(folds_focus_hiding_and_joins_can_be_undone)
{
    AUTO_FREE char *full = xstrdup(script_rows(script, ""));
    script_expect_cursor(script, "C", "main  app.c:5  [+9]");
    script_reject(script, "", "step");
    script_expect(script, "l", "step  app.c:12  [+8]");
    script_expect(script, "Ejjc", "`- halo  app.c:20,21,22  [+4]");
    script_reject(script, "EGkz", "residual");
    script_expect(script, "z", "residual");
    script_reject(script, "gjjZ", "MPI_Allreduce");
    script_expect(script, "J", "pack > wrap_x > refine  app.c:2");
    script_expect(script, "uu", "MPI_Allreduce");
    script_reject(script, "U", "MPI_Allreduce");
    assert_string_equal(script_rows(script, "0g"), full);
    script_reject(script, "u", "MPI_Allreduce");
}

SCRIPT(traversals_count_their_steps_and_stop_at_the_ends)
{
    script_expect(script, "Cf", "Fewest tasks 1 of 5 (f next, F back)");
    script_expect_cursor(script, "", "refine");
    script_expect_cursor(script, "ff", "halo");
    script_expect(script, "F", "Fewest tasks 2 of 5");
    script_expect_cursor(script, "m", "MPI_Allreduce");
    script_expect_cursor(script, "s", "halo");
    script_expect_cursor(script, "d", "refine");
    script_expect(script, "ddddd", "Longest path 5 of 5: that is the last");
    script_expect(script, "]", "Class splits 1 of 3");
    script_reject(script, "", "pack");
    script_expect(script, "]", "pack");
    script_reject(script, "[", "pack");
}

SCRIPT(searches_use_smart_case_and_explain_failures)
{
    script_expect_cursor(script, "C/mpi_\n", "MPI_Allreduce");
    script_expect(script, "n", "Match 2 of 2");
    script_expect_cursor(script, "N", "MPI_Allreduce");
    script_expect(script, "/Mpi_\n", "No match for Mpi_");
    script_expect_cursor(script, "/app.c:9$\n", "write");
    script_expect(script, "/(\n", "bad pattern");
    script_reject(script, "&refine\n", "residual");
    script_expect(script, "&nothing\n", "No match for nothing");
    script_expect(script, "&\n", "residual");
}

SCRIPT(rank_and_host_filters_narrow_every_view)
{
    script_reject(script, "#1-2\n", "residual");
    script_expect(script, "", "ranks: 1-2");
    script_reject(script, "3", "node1");
    script_expect(script, "1#99\n", "No rank matches 99");
    script_expect(script, "#x\n", "'x'");
    script_expect(script, "#\n@node2\n", "    4  main");
    script_expect(script, "u", "   12  main");
}

SCRIPT(models_cut_hide_and_can_be_added)
{
    script_expect(script, "x", "[CUT ] MPI");
    script_expect(script, "sq", "opal_progress");
    script_reject(script, "xjhq", "wrap_x");
    script_expect(script, "", "refine");
    script_expect(script, "X^(halo|resid)", "2 frames of the tree match");
    script_expect(script, "\nSolver\n", "Save the model Solver");
    script_expect(script, "y", "Saved the model in");
    script_expect(script, "2", "3 classes");
    script_expect(script, "u", "5 classes");
    AUTO_BUFFER saved = {0};
    assert_true(file_read("ranktree/models.conf", 4096, &saved, NULL));
    assert_non_null(strstr(saved.data, "^(halo|resid)"));
}

SCRIPT(detail_and_samples_switch_without_losing_the_place)
{
    script_expect_cursor(script, "/refine\np", "refine");
    script_expect(script, "", "halo  app.c:21");
    struct session *session = session_create();
    session_add_sample(session);
    sketch_rank(session, 0, "_start main:5 step:12 residual:8 MPI_Allreduce opal_other");
    sketch_rank(session, 1, "_start main:5 step:12 moved:30");
    session_sort(session);
    ui_take_in(script->app.ui, (struct arrival){.taken = session});
    script_expect(script, "0", "moved  app.c:30  ");
    script_expect(script, "", "MPI_Allreduce  [1 frame cut]  [not moved]");
    script_reject(script, "", "moved  app.c:30  [not moved]");
    script_expect(script, "<", "sample 1 of 2");
    script_reject(script, "", "moved  app.c:30");
    script_expect(script, "+", "samples 1-2");
    script_expect(script, "", "refine");
    script_expect(script, "5", "sampled 2 times");
    script_expect_cursor(script, "jh\n", "refine");
    script_expect(script, "", "sample 1 of 2");
    script_expect(script, "|", "stacked");
}

SCRIPT(classes_and_processes_lead_back_to_the_tree)
{
    script_expect_cursor(script, "2", "refine (app.c:2)");
    script_expect_cursor(script, "jjj", "[whole host] write");
    script_expect(script, "", "exactly the ranks of node2: that suggests a bad node");
    script_expect_cursor(script, "\n", "write  app.c:9");
    script_expect_cursor(script, "3I", "11 ");
    script_expect_cursor(script, "&waitall\n", "MPI_Waitall in halo (app.c:21)");
    script_reject(script, "", "residual");
    script_expect_cursor(script, "\n", "MPI_Waitall");
    script_expect(script, "3\033.", "sorted by host");
    script_expect(script, "uu", "filter: waitall");
}

SCRIPT(a_row_of_several_lines_shows_the_line_of_the_rank_that_is_meant)
{
    script_expect(script, "fff", "rank 3: app.c:22");
    script_expect(script, "v", "app.c:22 -");
    script_expect(script, "2jjv", "app.c:22 -");
    script_expect(script, "3jjv", "app.c:21 -");
    script_expect(script, "q\n", " app.c:21");
}

TEST(the_suspect_is_followed_to_its_own_line_and_thread)
{
    struct session *session = stage_job(3);
    stage_thread(session, 1, "_start main:7 _join", LIFE_STILL)->wait_kind = THREAD_WAIT_JOIN;
    struct sample *sample = session_last_sample(session);
    uint32_t worker = stage_thread(session, 1, "_clone worker:40 _sleep", LIFE_STILL)->tid;
    sample->threads.items[0].waits_for_tid = worker;
    stage_collective(session, "0,2", "MPI_Barrier", stage_world(session), STAGE_UNKNOWN);
    session_sort(session);
    struct script script;
    script_start(&script, session);
    script_expect_cursor(&script, "", "main  app.c:1,7");
    script_expect(&script, "", "\n app.c:7");
    script_expect(&script, "", "rank 1     sleeps in worker");
    script_expect(&script, "", "(t shows it)");
    script_expect_cursor(&script, "t", "worker");
    script_expect(&script, "t6v", "app.c:40 -");
    script_expect_cursor(&script, "q\n", "worker");
    script_end(&script);
}

SCRIPT(quitting_waits_for_a_save_and_stays_if_it_fails)
{
    script_press_at_once(script, "wno/such/folder.ranktree\nQ");
    script_expect(script, "", "no/such");
    assert_false(ui_dialogue(script->app.ui)->done);
    script_press_at_once(script, "wlast.ranktree\nQ");
    script_press(script, "");
    assert_true(ui_dialogue(script->app.ui)->done);
    assert_int_equal(access("last.ranktree", R_OK), 0);
}

SCRIPT(samples_are_not_dropped_without_a_word)
{
    script->setup.saves_on_exit = true;
    script_expect(script, "O", "that --save is to write");
    script->setup.saves_on_exit = false;
    ui_feed(script->app.ui)->unsaved = true;
    ui_feed(script->app.ui)->state = FEED_DETACHED;
    script_expect(script, "q", "may have ended");
    ui_feed(script->app.ui)->job =
        (struct job){.launcher_host = "localhost", .launcher_pid = getpid()};
    script_press(script, "\033q");
    assert_true(ui_dialogue(script->app.ui)->done);
}

SCRIPT(the_source_is_found_marked_and_searched)
{
    script_expect(script, "/refine\nv", "Press a to name the folder");
    assert_int_equal(mkdir("moved", 0700), 0);
    write_file("moved/app.c", "one\n\tspin(\033[31m);\nthree\nfour\nstart();\n");
    script_expect_cursor(script, "amoved\n", "1 * 2          spin(?[31m);");
    script_expect_cursor(script, "]]", "12 * 5  start();");
    script_expect_cursor(script, "/four\n", "four");
    script_expect(script, "q", " app.c:2          spin(?[31m);");
}

SCRIPT(saving_asks_before_it_overwrites_and_keeps_the_view)
{
    script_expect(script, "/halo\nzJw", "Save as [ocean-81734.ranktree]");
    AUTO_FREE char *rows = xstrdup(script_rows(script, "\n"));
    script_expect(script, "w\n", "Overwrite ocean-81734.ranktree? (y/n)");
    script_expect(script, "n", "Nothing was saved");
    script_press(script, "wview.txt\n");
    assert_string_equal(script_rows(script, "0Oocean-8\t\n\033"), rows);
    script_expect(script, "Omissing\n", "missing");
    AUTO_BUFFER text = {0};
    assert_true(file_read("view.txt", 4096, &text, NULL));
    assert_non_null(strstr(text.data, "refine"));
    assert_null(strstr(text.data, "residual"));
}

SCRIPT(the_message_profile_stands_beside_or_above_the_timeline)
{
    struct session *session = ocean();
    struct sample *sample = session_last_sample(session);
    script_expect(script, "5", "No message profile");
    for (uint32_t rank = 0; rank < 4; rank++) {
        array_push(&sample->traffic,
                   (struct traffic_row){rank, mpi_value_of(rank + 1), rank == 2 ? 1000 : 10, 8});
        array_push(
            &sample->history,
            (struct history_row){.rank = rank, .name = session_add_string(session, "MPI_Send")});
    }
    sample->contents |= SAMPLE_RECORDER;
    ui_take_in(script->app.ui, (struct arrival){.taken = session, .replaces_last = true});
    const char *screen = script_press(script, "");
    assert_ptr_equal(strchr(strstr(screen, "sampled 1 time"), '\n'),
                     strchr(strstr(screen, "MESSAGES"), '\n'));
    script_expect(script, "", "| layout");
    screen = script_press(script, "|");
    assert_true(strstr(screen, "MESSAGES") < strstr(screen, "1.0k"));
    assert_true(strstr(screen, "1.0k") < strstr(screen, "sampled 1 time"));
    script_expect(script, "|", "from\\to");
    script_expect(script, "ajl", "ranks 2-3 to ranks 2-3: 1000 messages, 8 B");
    script_expect(script, "b", "BYTES in bins of 2 ranks");
    script_expect(script, "c", "MPI_Send");
}

TEST(the_map_opens_on_the_suspect_and_leads_to_the_tree)
{
    struct session *job = stage_job(12);
    stage_collective(job, "0-4,6-7", "MPI_Barrier", stage_world(job), 0);
    stage_sleeper(job, 5);
    for (uint32_t rank = 8; rank < 12; rank++)
        stage_unread(job, rank, PROBLEM_SILENT);
    session_sort(job);
    struct script script;
    script_start(&script, job);
    script_expect(&script, "8", " node0 oooo\n node1 o!oo\n node2 ????\n");
    script_expect(&script, "", "rank 5  node1");
    script_expect(&script, "c", " node0 aaaa\n node1 acaa\n node2 bbbb\n");
    script_expect(&script, "/node2\n", "rank 8  node2");
    script_expect(&script, "kkl", "rank 1  node0");
    script_expect_cursor(&script, "\n", "step");
    script_end(&script);
}

SCRIPT(keys_that_need_a_job_say_so)
{
    for (const char *key = "rRWPA!"; *key; key++)
        script_expect(script, (char[]){*key, '\0'}, "needs a live job");
    script_expect(script, "i", "needs a live job");
    script_press(script, "q");
    assert_false(ui_dialogue(script->app.ui)->done);
    script_press(script, "q");
    assert_true(ui_dialogue(script->app.ui)->done);
}

SCRIPT(the_help_has_every_action)
{
    AUTO_BUFFER pages = {0};
    buffer_puts(&pages, script_press(script, "?"));
    for (size_t page = 0; page < binding_count / 8; page++)
        buffer_puts(&pages, script_press(script, " "));
    for (size_t i = 0; i < binding_count; i++)
        assert_non_null(strstr(buffer_text(&pages), bindings[i].help));
}

TEST(long_runs_and_long_names_are_shortened_but_reachable)
{
    AUTO_BUFFER frames = {0};
    for (int i = 0; i < 30; i++)
        buffer_printf(&frames, "f%d ", i);
    buffer_puts(&frames, "solve<vector<pair<first_long_argument,second_long_argument>>,"
                         "third_long_argument,the_very_last>");
    struct script script;
    script_start(&script, sketch_session((const char *const[]){frames.data, NULL}));
    script_expect(&script, "", "... 22 more frames");
    script_expect_cursor(&script, "G", "solve<...>");
    script_expect(&script, "", "the_very_last>");
    script_expect(&script, "/^solve(.*)*(.*)*\\d\n", "backtracks past the limit");
    script_expect(&script, "v", "compile with -g");
    script_expect_cursor(&script, "/f15\n", "f15");
    script_end(&script);
}

/* Whatever is typed, on whatever session, the screen keeps its frame and nothing leaks. */
TEST(random_keys_break_nothing)
{
    static const char keys[] =
        "jkgGHLlh\n\n\nECczZJsSdDfFmM][/nN&#@xvipTtro<>+123456\t|!AuU0?\033\033"
        "\033.,I ";
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t seed = round << 32;
        struct script script;
        script_start(&script, round ? ocean() : session_create());
        for (int i = 0; i < 400; i++)
            script_expect(&script, (char[]){keys[draw(&seed, sizeof keys - 1)], '\0'}, " ranktree");
        script_end(&script);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_indents_at_splits_and_counts_at_changes),
        cmocka_unit_test(folds_focus_hiding_and_joins_can_be_undone),
        cmocka_unit_test(traversals_count_their_steps_and_stop_at_the_ends),
        cmocka_unit_test(searches_use_smart_case_and_explain_failures),
        cmocka_unit_test(rank_and_host_filters_narrow_every_view),
        cmocka_unit_test(models_cut_hide_and_can_be_added),
        cmocka_unit_test(detail_and_samples_switch_without_losing_the_place),
        cmocka_unit_test(classes_and_processes_lead_back_to_the_tree),
        cmocka_unit_test(a_row_of_several_lines_shows_the_line_of_the_rank_that_is_meant),
        cmocka_unit_test(the_suspect_is_followed_to_its_own_line_and_thread),
        cmocka_unit_test(quitting_waits_for_a_save_and_stays_if_it_fails),
        cmocka_unit_test(samples_are_not_dropped_without_a_word),
        cmocka_unit_test(the_source_is_found_marked_and_searched),
        cmocka_unit_test(saving_asks_before_it_overwrites_and_keeps_the_view),
        cmocka_unit_test(the_message_profile_stands_beside_or_above_the_timeline),
        cmocka_unit_test(the_map_opens_on_the_suspect_and_leads_to_the_tree),
        cmocka_unit_test(keys_that_need_a_job_say_so),
        cmocka_unit_test(the_help_has_every_action),
        cmocka_unit_test(long_runs_and_long_names_are_shortened_but_reachable),
        cmocka_unit_test(random_keys_break_nothing),
    };
    return cmocka_run_group_tests(tests, test_folder_enter, test_folder_remove);
}
