#include "support/unit.h"

#include "base/text.h"
#include "models/models.h"
#include "support/sketch.h"

#include <unistd.h>

static void assert_classes_of(const struct models *models, struct session *session,
                              const char *expected)
{
    frame_rules rules = models_rules(models, NULL, session, NULL);
    struct tree *tree = tree_build(session, &(struct tree_options){.rules = &rules});
    AUTO_FREE char *classes = sketch_classes(tree);
    tree_destroy(tree);
    array_free(&rules);
    assert_string_equal(classes, expected);
}

static void assert_classes(const struct models *models, const char *const *stacks,
                           const char *expected)
{
    AUTO_SESSION *session = sketch_session(stacks);
    assert_classes_of(models, session, expected);
}

static struct models shipped_models(void)
{
    struct models models = {0};
    assert_true(models_load_file(&models, "share/models.conf", NULL));
    assert_int_equal(models.warnings.count, 0);
    models_find(&models, "mpi")->rule = RULE_CUT;
    return models;
}

static bool matches(const struct model *model, const char *name)
{
    array_each (pattern, &model->patterns)
        if (pattern_match(*pattern, name) == MATCH_YES)
            return true;
    return false;
}

static void assert_cut(const char *pattern, const char *expected)
{
    struct models models = {0};
    models_add(&models, "mine", pattern, true, NULL)->rule = RULE_CUT;
    AUTO_SESSION *session = sketch_session((const char *[]){"main:3 app:5", NULL});
    stack_id *stack = &session_last_sample(session)->threads.items->stack;
    const struct module library = {.path = session_add_string(session, "/lib/libhdf5.so")};
    for (uint64_t offset = 0x110; offset <= 0x210; offset += 0x100) {
        const struct frame frame = {offset, session_add_module(session, &library),
                                    .function_offset = 0x10};
        *stack = session_add_stack(session, *stack, session_add_frame(session, &frame));
    }
    AUTO_ARRAY frame_rules rules = models_rules(&models, NULL, session, NULL);
    AUTO_BUFFER cuts = {0};
    AUTO_ARRAY id_array frames = {0};
    session_stack_frames(session, *stack, &frames);
    array_each (frame, &frames)
        buffer_putc(&cuts, rules.items[*frame] == RULE_CUT ? 'x' : '-');
    models_free(&models);
    assert_string_equal(cuts.data, expected);
}

TEST(a_model_matches_what_a_search_finds)
{
    assert_cut("libhdf5", "--xx");
    assert_cut("so\\+0x200$", "---x");
    assert_cut("0x110", "--x-");
    assert_cut("app\\.c:5", "-x--");
    assert_cut("app\\.c", "xx--");
    assert_cut("^app", "-x--"); /* the function, and not all of app.c */
}

TEST(each_shipped_model_takes_its_own_functions_only)
{
    static const char *const examples[][2] = {
        {"MPI", "MPI_Recv"},
        {"OpenMP", "__kmpc_barrier"},
        {"Pthreads", "pthread_join"},
        {"OpenSHMEM", "shmem_barrier_all"},
        {"UCX", "ucp_worker_progress"},
        {"NCCL", "ncclAllReduce"},
        {"CUDA", "cudaDeviceSynchronize"},
        {"HIP", "hipMemcpy"},
        {"Kokkos", "Kokkos::fence"},
        {"RAJA", "RAJA::forall"},
        {"HDF5", "H5Dwrite"},
        {"Python", "_PyEval_EvalFrameDefault"},
        {"PyTorch", "c10d::Work::wait"},
        {"PETSc", "KSPSolve"},
    };
    struct models models = shipped_models();
    assert_int_equal(models.list.count, COUNT_OF(examples));
    array_each (model, &models.list) {
        for (size_t i = 0; i < COUNT_OF(examples); i++)
            assert_int_equal(matches(model, examples[i][1]),
                             text_equal(model->name, examples[i][0]));
        assert_false(matches(model, "cutoff") || matches(model, "compute_hip"));
    }
    models_free(&models);
}

TEST(the_cut_merges_classes_and_spares_the_users_code)
{
    struct models models = shipped_models();
    assert_classes(&models,
                   (const char *[]){"main MPI_Recv opal_a _yield", "main MPI_Recv lib_driver",
                                    "main MPI_Reduce opal_op my_sum _sqrt",
                                    "main mpi_setup read_input", NULL},
                   "0-1: main / MPI_Recv  [2 frames cut]\n"
                   "2: main / MPI_Reduce  [1 frame cut] / my_sum / _sqrt\n"
                   "3: main / mpi_setup / read_input\n");
    models_add(&models, "Wrappers", "^wrap", true, NULL)->rule = RULE_HIDE;
    assert_classes(&models, (const char *[]){"main wrap1 wrap2 f", "main f", "wrap", NULL},
                   "0-1: main / f\n2: (every frame is hidden)\n");
    models_free(&models);
}

TEST(pytorch_is_cut_by_its_files_and_the_script_below_it_stays)
{
    static const char *const frames[][2] = {
        {"train", "/home/me/train.py"},
        {"_call_impl", "/env/site-packages/torch/nn/modules/module.py"},
        {"forward", "/env/site-packages/torch/nn/parallel/distributed.py"},
        {"forward", "/home/me/mpi_model.py"},
        {"all_reduce", "/env/site-packages/torch/distributed/distributed_c10d.py"},
    };
    AUTO_SESSION *session = sketch_session((const char *[]){"main", NULL});
    stack_id *stack = &session_last_sample(session)->threads.items->stack;
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        const struct frame frame = {.function = session_add_string(session, frames[i][0]),
                                    .file = session_add_string(session, frames[i][1]),
                                    .flags = FRAME_PYTHON};
        *stack = session_add_stack(session, *stack, session_add_frame(session, &frame));
    }
    struct models models = shipped_models();
    models_set_default_cuts(&models, RULE_CUT);
    assert_classes_of(&models, session,
                      "0: main / train / _call_impl  [1 frame cut] / forward / all_reduce\n");
    models_free(&models);
}

TEST(patterns_mean_what_they_mean_in_python)
{
    static const char *const cases[][3] = {
        /* pattern, a name that it matches, one that it does not */
        {"^a{,2}$", "aa", "a{,2}"},
        {"a\\Z", "a", "a\n"},
        {"\\u0041\\U00000042", "AB", "u0041"},
        {"(?a)^\\w$", "e", "\xc3\xa9"},
        {"(?u)^\\w$", "\xc3\xa9", "-"},
        {"\\v", "\v", "\n"},
        {"^[:alpha:]$", ":", "b"},
        {"(?P<x>a)(?P=x)", "aa", "ab"},
        {"(?ia)^x[]y]", "X]", "xz"},
        {"[a.-0]", "/", "-"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pattern *pattern = pattern_compile(cases[i][0], true, NULL, NULL);
        assert_non_null(pattern);
        assert_int_equal(pattern_match(pattern, cases[i][1]), MATCH_YES);
        assert_int_equal(pattern_match(pattern, cases[i][2]), MATCH_NO);
        pattern_destroy(pattern);
    }
    static const char *const refused[] = {"\\N{DASH}", "[[:alpha:]]", "(*UTF)a", "\\u12", "(?L)a"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_null(pattern_compile(refused[i], true, NULL, NULL));
}

TEST(files_from_any_editor_load_and_bad_lines_are_placed)
{
    struct models models = {0};
    models_parse(&models,
                 "\xef\xbb\xbfMODEL=\"Solver\" TRUE \r\n^ksp_ \t\r\n\\Z(unclosed\r\n^a$;^b$\r\n"
                 "# note\rmodel = Bare true\nlost\nmodel = \"solver\"\n^Last",
                 "m.conf");
    assert_int_equal(models.list.count, 1);
    const struct model *model = models.list.items;
    assert_true(matches(model, "ksp_solve") && matches(model, "b") && matches(model, "last"));
    assert_false(matches(model, "KSP_solve") || matches(model, "lost"));
    assert_int_equal(models.warnings.count, 3);
    assert_true(text_starts_with(models.warnings.items[0], "m.conf:3:12: "));
    assert_true(text_starts_with(models.warnings.items[1], "m.conf:6:9: "));
    assert_true(text_starts_with(models.warnings.items[2], "m.conf:8:"));
    models_free(&models);
}

TEST(a_runaway_pattern_is_given_up)
{
    struct models models = {0};
    string_list runaways = {0};
    models_add(&models, "Slow", "^(a+)+$", true, NULL)->rule = RULE_CUT;
    AUTO_SESSION *session =
        sketch_session((const char *[]){"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab", NULL});
    frame_rules rules = models_rules(&models, NULL, session, &runaways);
    assert_int_equal(runaways.count, 1);
    array_free(&rules);
    string_list_free(&runaways);
    models_free(&models);
}

TEST(a_saved_pattern_loads_with_the_same_meaning)
{
    static const char *const patterns[] = {"#a;b ", "model = x", " c\\;"};
    static const char *const names[] = {"#a;b ", "model = x", " c;"};
    char folder[] = "/tmp/ranktree-models.XXXXXX";
    assert_int_equal(setenv("XDG_CONFIG_HOME", mkdtemp(folder), 1), 0);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        AUTO_FREE char *path = models_save("Mine", patterns[i], true, NULL);
        struct models models = {0};
        assert_true(models_load_file(&models, path, NULL));
        assert_int_equal(models_find(&models, "Mine")->patterns.count, 1);
        assert_true(matches(models.list.items, names[i]));
        assert_false(matches(models.list.items, "#a;b") || matches(models.list.items, "c;"));
        models_free(&models);
        assert_int_equal(unlink(path), 0);
        *strrchr(path, '/') = '\0';
        assert_int_equal(rmdir(path), 0);
    }
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_matches_what_a_search_finds),
        cmocka_unit_test(each_shipped_model_takes_its_own_functions_only),
        cmocka_unit_test(the_cut_merges_classes_and_spares_the_users_code),
        cmocka_unit_test(pytorch_is_cut_by_its_files_and_the_script_below_it_stays),
        cmocka_unit_test(patterns_mean_what_they_mean_in_python),
        cmocka_unit_test(files_from_any_editor_load_and_bad_lines_are_placed),
        cmocka_unit_test(a_runaway_pattern_is_given_up),
        cmocka_unit_test(a_saved_pattern_loads_with_the_same_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
