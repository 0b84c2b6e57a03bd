#include "support/unit.h"

#include "base/text.h"
#include "formats/text.h"
#include "support/sketch.h"

#include <signal.h>

static void assert_classes(const struct session *session, struct tree_options options,
                           const char *expected)
{
    struct tree *tree = tree_build(session, &options);
    AUTO_FREE char *classes = sketch_classes(tree);
    tree_destroy(tree);
    assert_string_equal(classes, expected);
}

static bool has_prefix(const char *path, const char *prefix, bool whole)
{
    return whole ? text_equal(path, prefix) : text_starts_with(path, prefix);
}

static void assert_ranks_on(const struct tree *tree, uint32_t set, char *const *paths,
                            uint32_t count, const char *prefix, bool whole)
{
    const struct rankset ranks = tree_ranks(tree, set);
    for (uint32_t rank = 0; rank < count; rank++)
        assert_int_equal(rankset_contains(&ranks, rank), has_prefix(paths[rank], prefix, whole));
}

static char *path_of(const struct tree *tree, uint32_t number)
{
    if (number == 0)
        return xstrdup("");
    const struct tree_node *node = &tree->nodes.items[number];
    AUTO_FREE char *above = path_of(tree, node->parent);
    const struct frame *frame = session_frame(tree->session, node->step.frame);
    return xasprintf("%s%s ", above, session_string(tree->session, frame->function));
}

static void check_node(const struct tree *tree, uint32_t number, char *const *paths, uint32_t count)
{
    const struct tree_node *node = &tree->nodes.items[number];
    AUTO_FREE char *path = path_of(tree, number);
    assert_ranks_on(tree, node->ranks, paths, count, path, false);
    assert_ranks_on(tree,
                    node->class_number ? tree->classes.items[node->class_number - 1].ranks : 0,
                    paths, count, path, true);
    uint32_t size = 1;
    uint32_t most = node->count;
    for (uint32_t child = node->first_child; child; child = tree->nodes.items[child].next_sibling) {
        assert_int_equal(child, number + size);
        assert_int_equal(tree->nodes.items[child].parent, number);
        assert_true(tree->nodes.items[child].count <= most);
        most = tree->nodes.items[child].count;
        size += tree->nodes.items[child].size;
    }
    assert_int_equal(node->size, size);
}

TEST(each_node_holds_the_ranks_whose_stacks_start_with_its_path)
{
    for (uint64_t round = 0, seed = 7; round < 300; round++) {
        string_list paths = {0};
        for (uint32_t left = 1 + draw(&seed, 30); left > 0; left--) {
            struct buffer path = {0};
            for (uint32_t depth = 1 + draw(&seed, 5); depth > 0; depth--)
                buffer_printf(&path, "f%zu%c ", path.length, 'a' + draw(&seed, 3));
            array_push(&paths, buffer_take(&path));
        }
        const uint32_t count = (uint32_t)paths.count;
        array_push(&paths, NULL);
        AUTO_SESSION *session = sketch_session((const char *const *)paths.items);
        struct tree *tree = tree_build(session, &(struct tree_options){0});
        for (uint32_t number = 0; number < tree->nodes.count; number++)
            check_node(tree, number, paths.items, count);
        for (uint32_t rank = 0; rank < count; rank++) {
            const uint32_t end = tree_node_of_rank(tree, rank);
            AUTO_FREE char *path = path_of(tree, end);
            assert_string_equal(path, paths.items[rank]);
            const struct thread_row *thread = sample_main_thread(tree_last_sample(tree), rank);
            assert_int_equal(tree_stack_at(tree, thread, end), thread->stack);
        }
        tree_destroy(tree);
        string_list_free(&paths);
    }
}

TEST(a_line_is_shown_only_where_every_rank_is_on_it)
{
    AUTO_SESSION *session =
        sketch_session((const char *[]){"main:1 a:5", "main:1 a:6", "main:2 b:9", NULL});
    assert_classes(session, (struct tree_options){0},
                   "0-1: main  app.c:1 / a\n2: main  app.c:2 / b  app.c:9\n");
    assert_classes(session, (struct tree_options){.detail = DETAIL_LINE},
                   "0: main  app.c:1 / a  app.c:5\n1: main  app.c:1 / a  app.c:6\n"
                   "2: main  app.c:2 / b  app.c:9\n");
}

TEST(recursion_is_folded)
{
    AUTO_SESSION *session =
        sketch_session((const char *[]){"main f f f f f x", "main f f f f f f f x", "main f f x",
                                        "main a b a b a b a b a y", NULL});
    assert_classes(session, (struct tree_options){0},
                   "0-1: main / f  [5 to 7 calls folded] / x\n2: main / f / f / x\n"
                   "3: main / a  [4 calls folded] / b  [4 calls folded] / a / y\n");
}

TEST(deep_recursion_with_no_pattern_is_folded_too)
{
    AUTO_BUFFER frames = {0};
    uint64_t seed = 8;
    buffer_puts(&frames, "main");
    for (int i = 0; i < 100000; i++)
        buffer_printf(&frames, " walk:%u", 1 + draw(&seed, 3));
    buffer_puts(&frames, " leaf");
    AUTO_SESSION *session = sketch_session((const char *[]){frames.data, NULL});
    struct tree *tree = tree_build(session, &(struct tree_options){.detail = DETAIL_LINE});
    uint32_t calls = 0;
    for (uint32_t number = 1; number < tree->nodes.count; number++)
        calls += tree->nodes.items[number].step.most_calls;
    assert_int_equal(calls, 100002);
    assert_int_equal(tree->nodes.count, 6);
    tree_destroy(tree);
}

TEST(samples_threads_and_ranks_are_chosen)
{
    AUTO_SESSION *session =
        sketch_session((const char *[]){"_start main a", "_start main a", NULL});
    struct sample *second = session_add_sample(session);
    sketch_rank(session, 0, "_start main b");
    array_push(&second->threads, (struct thread_row){.stack = sketch_stack(session, "_clone w")});
    sketch_rank(session, 1, "_start main a");
    session_sort(session);
    assert_classes(session, (struct tree_options){.without_startup = true},
                   "0: main / b\n1: main / a\n");
    assert_classes(session, (struct tree_options){.sample_count = 2, .without_startup = true},
                   "0-1: main / a\n0: main / b\n");
    AUTO_RANKSET first = {0};
    rankset_add(&first, 0);
    assert_classes(session, (struct tree_options){.threads = true, .ranks = &first},
                   "0: _start / main / b\n0: _clone / w\n");
}

TEST(start_up_includes_fortran_main_and_the_entry_of_an_idle_thread)
{
    AUTO_SESSION *session =
        sketch_session((const char *[]){"main:1 f:2", "_clone3 _start_thread _idle", "x", NULL});
    stack_id stack = sketch_stack(session, "_libc_start_main");
    for (uint32_t line = 1; line <= 3; line++) { /* of `program main` */
        const struct frame frame = {.function =
                                        session_add_string(session, line < 3 ? "main" : "f"),
                                    .file = session_add_string(session, "/src/a.F90"),
                                    .line = line};
        stack = session_add_stack(session, stack, session_add_frame(session, &frame));
    }
    array_last(&session_last_sample(session)->threads)->stack = stack;
    assert_classes(session, (struct tree_options){.without_startup = true, .detail = DETAIL_LINE},
                   "0: main  app.c:1 / f  app.c:2\n1: _idle\n2: main  a.F90:2 / f  a.F90:3\n");
}

TEST(a_rank_that_faulted_comes_before_those_that_were_aborted)
{
    AUTO_SESSION *session = sketch_session((const char *[]){"main a", "main a", "main b", NULL});
    array_each (process, &session_last_sample(session)->processes)
        process->fatal_signal = process->rank == 2 ? SIGSEGV : SIGABRT;
    assert_classes(session, (struct tree_options){0}, "2: main / b\n0-1: main / a\n");
}

TEST(the_text_indents_at_splits_and_says_why_a_rank_is_missing)
{
    AUTO_SESSION *session =
        sketch_session((const char *[]){"main s a x", "main s b\033[2J", "main s a x", NULL});
    array_push(&session_last_sample(session)->processes,
               (struct process_row){.rank = 3,
                                    .problem = PROBLEM_GONE,
                                    .problem_text = session_add_string(session, "gone")});
    struct tree *tree = tree_build(session, &(struct tree_options){0});
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    tree_text_write(out, tree, NULL);
    fclose(out);
    assert_string_equal(text, "TASKS  CALL PATH            RANKS\n"
                              "    3  main                 0-2\n"
                              "       s\n"
                              "    2  |- a                 0,2\n"
                              "       |  x\n"
                              "    1  `- b\\x1b[2J          1\n"
                              "    1  (not sampled: gone)  3\n");
    assert_int_equal(tree_node_of_rank(tree, 3), tree->nodes.count - 1);
    tree_destroy(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_node_holds_the_ranks_whose_stacks_start_with_its_path),
        cmocka_unit_test(a_line_is_shown_only_where_every_rank_is_on_it),
        cmocka_unit_test(recursion_is_folded),
        cmocka_unit_test(deep_recursion_with_no_pattern_is_folded_too),
        cmocka_unit_test(samples_threads_and_ranks_are_chosen),
        cmocka_unit_test(start_up_includes_fortran_main_and_the_entry_of_an_idle_thread),
        cmocka_unit_test(a_rank_that_faulted_comes_before_those_that_were_aborted),
        cmocka_unit_test(the_text_indents_at_splits_and_says_why_a_rank_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
