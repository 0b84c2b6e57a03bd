/* What the screen says before any key is pressed, of programs that are mostly libraries. */
#include "attach/job_name.h"
#include "base/text.h"
#include "formats/text.h"
#include "session/position.h"
#include "support/folder.h"
#include "support/script.h"
#include "support/sketch.h"
#include "support/stage.h"
#include "support/unit.h"
#include "tui/state/describe.h"

/* Rank 1 is blocked on a file, deep in a library. The others wait for it in the same library. */
static struct session *reader(void)
{
    struct session *session = stage_job(3);
    struct thread_row *thread = stage_thread(
        session, 1, "main:1 save:7 lib_load lib_parse lib_fill _fread _read", LIFE_STILL);
    thread->syscall = session_add_string(session, "pread64");
    thread->waits_on = session_add_string(
        session, "/scratch/a-project-with-a-long-name/a-run-with-a-long-name/input/mesh.dat");
    stage_collective(session, "0,2", "MPI_Barrier", stage_world(session), STAGE_UNKNOWN);
    array_each (row, &session_last_sample(session)->threads)
        if (row->rank != 1)
            row->stack = sketch_stack(session, "main:1 save:5 lib_close lib_sync MPI_Barrier");
    session_sort(session);
    return session;
}

static char *tree_as_text(const struct session *session, struct tree_options options)
{
    struct tree *tree = tree_build(session, &options);
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    tree_text_write(out, tree, NULL);
    assert_int_equal(fclose(out), 0);
    tree_destroy(tree);
    return text;
}

static void write_source(const char *path)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (int line = 1; line <= 9; line++)
        fprintf(file, "    statement(%d);\n", line);
    assert_int_equal(fclose(file), 0);
}

TEST(who_why_and_where_are_on_a_small_screen)
{
    struct script script;
    script_start(&script, reader());
    assert_string_equal(
        script_rows(&script, ""),
        "     3  main  app.c:1                                                  0-2\n"
        ">    3  save  app.c:5,7                                                0-2\n"
        "     2  |- 2 frames in libother: lib_close ... lib_sync  from app.c:5  0,2\n"
        "        |  MPI_Barrier\n"
        "     1  `- 5 frames in libother, libc  from app.c:7  <- suspect        1\n");
    script_expect(&script, "", "wait for rank 1 (node0, pid 101)");
    script_expect(&script, "", "is blocked reading /scratch/");
    script_expect(&script, "", "mesh.dat in save (app.c:7), outside");
    script_expect(&script, "Gv", "app.c:7 -");
    script_expect(&script, "q3", "read mesh.dat in save (app.c:7)");
    script_expect(&script, "2", "MPI_Barrier in save (app.c:5)");
    script_end(&script);
}

TEST(library_frames_unfold_by_a_key_or_a_search)
{
    struct script script;
    script_start(&script, reader());
    script_expect(&script, "G\n", "   lib_fill\n");
    script_expect(&script, "u", "5 frames in");
    script_expect(&script, "f", "5 frames in");
    script_expect_cursor(&script, "/lib_parse\n", "lib_parse");
    script_expect(&script, "", "2 frames in");
    script_reject(&script, "E", "frames in");
    script_end(&script);
}

TEST(a_large_screen_adds_the_diagnosis_and_the_source)
{
    struct script script;
    write_source("app.c");
    script_start_sized(&script, stage_job(0), 160, 45);
    source_folders_add(&script.search, ".");
    ui_set_session(script.app.ui, reader());
    const char *screen = script_press(&script, "");
    assert_true(strstr(screen, "RANKS") - strstr(screen, "CALL PATH") < 72);
    script_expect(&script, "", "| app.c:7\n");
    script_expect(&script, "", "2 * 5  statement(5);\n");
    script_expect(&script, "", "1 * 7  statement(7);\n");
    script_expect(&script, "", "wait for rank 1 in MPI_Barrier (app.c:5)");
    script_expect(&script, "", "Next: ");
    script_end(&script);
}

TEST(a_tree_that_fills_the_screen_leaves_room_for_the_reason)
{
    struct session *session = reader();
    session->job.size = 30;
    for (uint32_t rank = 3; rank < session->job.size; rank++) {
        AUTO_FREE char *frames = xasprintf("main:1 task%u:9", rank);
        stage_thread(session, rank, frames, LIFE_ALIVE);
    }
    session_sort(session);
    struct script script;
    script_start(&script, session);
    script_expect(&script, "", "mesh.dat in save (app.c:7), outside MPI\n app.c:7");
    script_end(&script);
}

TEST(text_folds_alike_and_a_library_that_is_the_program_keeps_its_turning_points)
{
    AUTO_SESSION *session = sketch_session(
        (const char *const[]){"lib_main lib_input lib_run lib_step lib_force lib_send MPI_Send",
                              "lib_main lib_input lib_run lib_step lib_dump _fwrite _write", NULL});
    AUTO_FREE char *text = tree_as_text(session, (struct tree_options){.folds_libraries = true});
    assert_string_equal(text, "TASKS  CALL PATH                                   RANKS\n"
                              "    2  3 frames in libother: lib_main ... lib_run  0-1\n"
                              "       lib_step\n"
                              "    1  |- lib_force                                0\n"
                              "       |  lib_send\n"
                              "       |  MPI_Send\n"
                              "    1  `- lib_dump                                 1\n"
                              "          2 frames in libc: _fwrite ... _write\n");
    AUTO_FREE char *by_address =
        tree_as_text(session, (struct tree_options){.folds_libraries = true, .detail = DETAIL_PC});
    assert_null(strstr(by_address, "frames in"));
}

TEST(a_branch_names_its_calling_line_only_if_it_has_one_and_only_once)
{
    AUTO_SESSION *session = sketch_session((const char *const[]){
        "main:2 lib_a lib_b", "main:2 lib_a lib_c", "main:3 f", "main:4 f", "main:9 g", NULL});
    AUTO_FREE char *text = tree_as_text(session, (struct tree_options){0});
    assert_string_equal(text, "TASKS  CALL PATH               RANKS\n"
                              "    5  main  app.c:2,3,4,...   0-4\n"
                              "    2  |- lib_a  from app.c:2  0-1\n"
                              "    1  |  |- lib_b             0\n"
                              "    1  |  `- lib_c             1\n"
                              "    2  |- f                    2-3\n"
                              "    1  `- g  from app.c:9      4\n");
}

TEST(installed_code_is_not_the_users)
{
    static const struct {
        const char *module, *file;
        bool is_own, needs_option;
    } cases[] = {
        {"", "/home/ann/heat.py", true, false},
        {"", "/opt/project/heat.py", true, false},
        {"", "/usr/lib/python3/dist-packages/h5py/_hl/files.py", false, false},
        {"", "/home/ann/venv/lib64/python3.12/site-packages/h5py/files.py", false, false},
        {"/home/ann/solver", "", true, true},
        {"/home/ann/solver", "/usr/include/eigen3/Eigen/Core", false, false},
        {"/home/ann/build/libmesh.so.2", "/home/ann/include/mesh.h", true, false},
        {"/home/ann/spack/opt/spack/hdf5/lib/libhdf5.so.310", "/tmp/src/H5F.c", false, false},
        {"/usr/lib/x86_64-linux-gnu/libhdf5.so", "", false, false},
        {"/usr/bin/pw.x", "", true, false},
    };
    AUTO_SESSION *session = session_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct module module = {.path = session_add_string(session, cases[i].module)};
        const struct frame frame = {.module = session_add_module(session, &module),
                                    .function = session_add_string(session, "work"),
                                    .file = session_add_string(session, cases[i].file),
                                    .line = *cases[i].file != 0,
                                    .flags = module.path ? 0 : FRAME_PYTHON};
        if (frame_is_own(session, &frame) != cases[i].is_own ||
            frame_needs_debug_option(session, &frame) != cases[i].needs_option)
            fail_msg("wrong about %s %s", cases[i].module, cases[i].file);
    }
}

TEST(the_diagram_follows_the_waits_round_a_cycle)
{
    struct session *session = stage_job(6);
    const comm_id world = stage_world(session);
    stage_call(session, 0, "MPI_Recv", world, 1, 7);
    stage_call(session, 1, "MPI_Recv", world, 0, 7);
    stage_call(session, 2, "MPI_Recv", world, 1, 7);
    stage_collective(session, "3-5", "MPI_Barrier", world, STAGE_UNKNOWN);
    session_sort(session);
    struct script script;
    script_start(&script, session);
    script_expect(&script, "6",
                  "   rank 0\n"
                  "   |<- rank 1\n"
                  "   |   |<- rank 0, closing a cycle\n"
                  "   |   `<- rank 2\n"
                  "   `<- ranks 3-5\n");
    script_end(&script);
}

TEST(colour_follows_a_ranks_standing)
{
    struct session *session = stage_job(4);
    stage_sleeper(session, 0);
    stage_worker(session, 1);
    stage_call(session, 2, "MPI_Recv", stage_world(session), 0, 7);
    stage_call(session, 3, "MPI_Recv", stage_world(session), 0, 7);
    session_sort(session);
    struct script script;
    script_start(&script, session);
    const struct content *content = ui_content(script.app.ui);
    assert_int_equal(rank_style(content, 0), STYLE_SUSPECT);
    assert_int_equal(rank_style(content, 1), STYLE_AT_WORK);
    struct rank_range range = {2, 3};
    assert_int_equal(ranks_style(content, &(struct rankset){&range, 1, 0}), STYLE_WAITING);
    range.first = 1;
    assert_int_equal(ranks_style(content, &(struct rankset){&range, 1, 0}), STYLE_PLAIN);
    script_end(&script);
}

TEST(an_old_verdict_on_a_live_job_shows_its_age)
{
    struct script script;
    script_start(&script, reader());
    script_reject(&script, "", "(as of");
    ui_feed(script.app.ui)->state = FEED_DETACHED;
    ui_feed(script.app.ui)->job = (struct job){.name = "", .id = ""};
    script_expect(&script, "", "pid 101) (as of ");
    script_end(&script);
}

TEST(holding_the_gil_is_told_only_if_a_thread_wants_it)
{
    AUTO_SESSION *session = stage_job(1);
    stage_thread(session, 0, "main:1 hog:2", LIFE_STILL)->flags |= THREAD_HOLDS_GIL;
    AUTO_FREE char *alone = tree_as_text(session, (struct tree_options){0});
    assert_null(strstr(alone, "GIL"));
    stage_thread(session, 0, "worker:5", LIFE_STILL)->flags |= THREAD_AWAITS_GIL;
    AUTO_FREE char *wanted = tree_as_text(session, (struct tree_options){0});
    assert_non_null(strstr(wanted, "hog  app.c:2  [holds the GIL]"));
}

TEST(a_job_is_named_after_its_script_or_its_batch_name)
{
    static const char *const cases[][2] = {
        {"/usr/bin/python3.11 -u /home/ann/train.py --epochs 3", "train.py"},
        {"python -X dev -m mpi4py -rc threads=0 ring.py", "ring.py"},
        {"python3 -m gpaw run", "gpaw"},
        {"python3 -c print(1)", ""},
        {"./solver input.py", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = job_name_of_script(cases[i][0]);
        assert_string_equal(name ? name : "", cases[i][1]);
    }
    assert_true(job_name_is_chosen("spinup-1850"));
    assert_false(job_name_is_chosen("wrap") || job_name_is_chosen("bash") ||
                 job_name_is_chosen("srun"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(who_why_and_where_are_on_a_small_screen),
        cmocka_unit_test(library_frames_unfold_by_a_key_or_a_search),
        cmocka_unit_test(a_large_screen_adds_the_diagnosis_and_the_source),
        cmocka_unit_test(a_tree_that_fills_the_screen_leaves_room_for_the_reason),
        cmocka_unit_test(
            text_folds_alike_and_a_library_that_is_the_program_keeps_its_turning_points),
        cmocka_unit_test(a_branch_names_its_calling_line_only_if_it_has_one_and_only_once),
        cmocka_unit_test(installed_code_is_not_the_users),
        cmocka_unit_test(the_diagram_follows_the_waits_round_a_cycle),
        cmocka_unit_test(colour_follows_a_ranks_standing),
        cmocka_unit_test(an_old_verdict_on_a_live_job_shows_its_age),
        cmocka_unit_test(holding_the_gil_is_told_only_if_a_thread_wants_it),
        cmocka_unit_test(a_job_is_named_after_its_script_or_its_batch_name),
    };
    return cmocka_run_group_tests(tests, test_folder_enter, test_folder_remove);
}
