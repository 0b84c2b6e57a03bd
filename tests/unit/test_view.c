/* The view against a naive model: paths as strings, and sets as bit masks. */
#include "base/text.h"
#include "support/sketch.h"
#include "support/unit.h"
#include "tree/view/view.h"

enum { ROUNDS = 150, MOST_RANKS = 24, PATH_BYTES = 64, MOVES = 40 };

/* Paths are words of one letter for each frame. No letter repeats, so nothing is recursion. */
struct model {
    char paths[MOST_RANKS][PATH_BYTES];
    uint32_t ranks;
};

struct fixture {
    struct session *session;
    struct tree *tree;
    struct tree_index index;
};

static struct model random_model(uint64_t *seed)
{
    struct model model = {.ranks = 1 + draw(seed, MOST_RANKS)};
    for (uint32_t rank = 0; rank < model.ranks; rank++)
        for (uint32_t depth = 0, length = 1 + draw(seed, 6); depth < length; depth++)
            model.paths[rank][depth] = (char)('a' + 3 * depth + draw(seed, 5) / 2 % (depth + 1));
    return model;
}

static void fixture_build(struct fixture *fixture, const struct model *model, enum detail detail)
{
    fixture->session = session_create();
    session_add_sample(fixture->session);
    for (uint32_t rank = 0; rank < model->ranks; rank++) {
        AUTO_BUFFER frames = {0};
        for (const char *letter = model->paths[rank]; *letter; letter++)
            buffer_printf(&frames, "%s%c:%u", frames.length ? " " : "", *letter, 1 + rank % 2);
        sketch_rank(fixture->session, rank, buffer_text(&frames));
    }
    fixture->tree = tree_build(fixture->session, &(struct tree_options){.detail = detail});
    tree_index_build(&fixture->index, fixture->tree);
}

static void fixture_free(struct fixture *fixture)
{
    tree_index_free(&fixture->index);
    tree_destroy(fixture->tree);
    session_destroy(fixture->session);
}

static bool has_letter(const char *text, void *letter)
{
    return text[0] == *(const char *)letter && !text[1];
}

static bool *match_letter(const struct tree_index *index, const char *pattern, void *context)
{
    (void)context;
    return tree_index_match(index, has_letter, (void *)pattern);
}

static const char *path_of(const struct view *view, uint32_t node, char path[PATH_BYTES])
{
    const struct tree_node *nodes = view->index->tree->nodes.items;
    memset(path, 0, PATH_BYTES);
    for (; node; node = nodes[node].parent)
        path[nodes[node].depth - 1] =
            *(const char *)intern_bytes(&view->index->texts, view->index->nodes[node].function);
    return path;
}

static char *rows_of(const struct view *view)
{
    struct buffer text = {0};
    char path[PATH_BYTES];
    array_each (row, &view->outline.rows)
        buffer_printf(&text, "[%s]", path_of(view, row->last, path));
    return buffer_take(&text);
}

static bool is_row(const struct view *view, const char *path)
{
    AUTO_FREE char *rows = rows_of(view);
    AUTO_FREE char *wanted = xasprintf("[%s]", path);
    return strstr(rows, wanted) != NULL;
}

/* The ranks whose path is the prefix, or with `onward` also those that go on from it. */
static uint32_t ranks_at(const struct model *model, const char *path, size_t length, bool onward)
{
    uint32_t mask = 0;
    for (uint32_t rank = 0; rank < model->ranks; rank++)
        if (strncmp(model->paths[rank], path, length) == 0 &&
            (onward || !model->paths[rank][length]))
            mask |= 1U << rank;
    return mask;
}

static int measure(const struct model *model, uint32_t rank, enum traversal traversal)
{
    int length = (int)strlen(model->paths[rank]);
    int tasks = __builtin_popcount(ranks_at(model, model->paths[rank], (size_t)length, false));
    const int measures[] = {[TRAVERSAL_SHORTEST] = length,
                            [TRAVERSAL_LONGEST] = -length,
                            [TRAVERSAL_FEWEST] = tasks,
                            [TRAVERSAL_MOST] = -tasks};
    return measures[traversal];
}

/* The lowest rank of each distinct path, in the traversal's order. */
static uint32_t naive_order(const struct model *model, enum traversal traversal, uint32_t *order)
{
    uint32_t count = 0;
    for (uint32_t left = (1U << model->ranks) - 1; left; count++) {
        uint32_t best = (uint32_t)__builtin_ctz(left);
        for (uint32_t rank = best; rank < model->ranks; rank++)
            if (left >> rank & 1 &&
                measure(model, rank, traversal) < measure(model, best, traversal))
                best = rank;
        order[count] = best;
        left &= ~ranks_at(model, model->paths[best], strlen(model->paths[best]), false);
    }
    return count;
}

static void random_change(struct view *view, uint64_t *seed)
{
    static void (*const changes[])(struct view *) = {view_expand, view_collapse, view_toggle,
                                                     view_focus, view_hide};
    view_move_to_row(view, draw(seed, (uint32_t)view->outline.rows.count + 1));
    char *before = view_begin(view);
    uint32_t choice = draw(seed, COUNT_OF(changes) + 4);
    if (choice < COUNT_OF(changes))
        changes[choice](view);
    else if (choice == COUNT_OF(changes))
        view_collapse_to_depth(view, draw(seed, 4));
    else if (choice == COUNT_OF(changes) + 1)
        view->state.joined = !view->state.joined;
    else if (choice == COUNT_OF(changes) + 2)
        view_state_set_text(&view->state.keep, (char[]){(char)('a' + draw(seed, 8)), '\0'});
    else
        view_traverse(view, 1 + draw(seed, TRAVERSAL_COUNT - 1), draw(seed, 4) ? 1 : -1);
    view_commit(view, before);
}

typedef void property(const struct model *model, struct view *view, uint64_t *seed);

static void for_random_trees(property *check)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round << 32;
        struct model model = random_model(&seed);
        struct fixture fixture;
        struct view view = {.matcher = match_letter};
        fixture_build(&fixture, &model, DETAIL_FUNCTION);
        view_show(&view, &fixture.index);
        check(&model, &view, &seed);
        view_free(&view);
        fixture_free(&fixture);
    }
}

static void check_traversals(const struct model *model, struct view *view, uint64_t *seed)
{
    char path[PATH_BYTES];
    for (enum traversal kind = TRAVERSAL_SHORTEST; kind <= TRAVERSAL_MOST; kind++) {
        uint32_t order[MOST_RANKS] = {0};
        uint32_t count = naive_order(model, kind, order);
        for (int i = 0; i < 5; i++)
            random_change(view, seed);
        view->state.traversal = TRAVERSAL_NONE;
        assert_int_equal(tree_index_steps(view->index, kind), count);
        for (uint32_t move = 0, step = 0; move < MOVES; move++) {
            int direction = step == 0 || draw(seed, 3) ? 1 : -1;
            bool possible = direction > 0 ? step < count : step > 1;
            assert_int_equal(view_traverse(view, kind, direction), possible);
            step += possible ? (uint32_t)direction : 0;
            assert_int_equal(view->state.step, step);
            assert_string_equal(path_of(view, view->cursor, path), model->paths[order[step - 1]]);
        }
        for (uint32_t rank = 0; rank < model->ranks; rank++)
            assert_true(is_row(view, model->paths[rank]));
    }
}

TEST(traversals_follow_the_naive_order_from_the_full_tree)
{
    for_random_trees(check_traversals);
}

/* How often the set of ranks changes on the way to the frame before `length`. */
static uint32_t splits_above(const struct model *model, const char *path, size_t length)
{
    uint32_t splits = 0;
    for (size_t depth = 1; depth < length; depth++)
        splits += ranks_at(model, path, depth, true) != ranks_at(model, path, depth - 1, true);
    return splits;
}

static void check_splits(const struct model *model, struct view *view, uint64_t *seed)
{
    (void)seed;
    uint32_t step = 1;
    for (size_t rows = 0; view_traverse(view, TRAVERSAL_SPLITS, 1); step++) {
        assert_true(view->outline.rows.count > rows);
        rows = view->outline.rows.count;
        for (uint32_t rank = 0; rank < model->ranks; rank++) {
            for (size_t length = 1; length <= strlen(model->paths[rank]); length++) {
                AUTO_FREE char *prefix = xstrndup(model->paths[rank], length);
                assert_int_equal(is_row(view, prefix), splits_above(model, prefix, length) < step);
            }
        }
    }
    assert_int_equal(view->outline.rows.count, view->index->tree->nodes.count - 1);
}

TEST(each_split_step_opens_one_more_change_of_ranks)
{
    for_random_trees(check_splits);
}

static void check_undo(const struct model *model, struct view *view, uint64_t *seed)
{
    (void)model;
    char *seen[MOVES + 1] = {rows_of(view)};
    size_t at = 0;
    size_t newest = 0;
    for (int move = 0; move < MOVES; move++) {
        uint32_t choice = draw(seed, 5);
        size_t recorded = view->history.past.count;
        if (choice == 0) {
            assert_int_equal(view_undo(view), at > 0);
            at -= at > 0;
        } else if (choice == 1) {
            assert_int_equal(view_redo(view), at < newest);
            at += at < newest;
        } else if (random_change(view, seed), view->history.past.count > recorded) {
            newest = ++at;
            free(seen[at]);
            seen[at] = rows_of(view);
        }
        AUTO_FREE char *rows = rows_of(view);
        assert_string_equal(rows, seen[at]);
    }
    for (size_t i = 0; i <= MOVES; i++)
        free(seen[i]);
}

TEST(undo_and_redo_return_to_the_rows_that_were_there)
{
    for_random_trees(check_undo);
}

/* The same paths on other ranks give other ids and another order of siblings. */
static void check_resample(const struct model *model, struct view *view, uint64_t *seed)
{
    struct model moved = {.ranks = model->ranks};
    struct fixture next;
    struct view reopened = {.matcher = match_letter};
    char path[PATH_BYTES];
    char cursor[PATH_BYTES];
    for (int i = 0; i < 6; i++)
        random_change(view, seed);
    for (uint32_t rank = 0; rank < model->ranks; rank++)
        memcpy(moved.paths[rank], model->paths[model->ranks - 1 - rank], PATH_BYTES);
    fixture_build(&next, &moved, DETAIL_FUNCTION);
    AUTO_FREE char *saved = view_begin(view);
    view_state_parse(&reopened.state, saved);
    view_show(&reopened, &next.index);
    assert_int_equal(reopened.outline.rows.count, view->outline.rows.count);
    array_each (row, &view->outline.rows)
        assert_true(is_row(&reopened, path_of(view, row->last, path)));
    path_of(view, view->cursor, cursor);
    view_show(view, &next.index);
    assert_string_equal(path_of(view, view->cursor, path), cursor);
    assert_string_equal(path_of(&reopened, reopened.cursor, path), cursor);
    view_free(&reopened);
    fixture_free(&next);
}

TEST(a_view_survives_a_new_tree_and_a_save)
{
    for_random_trees(check_resample);
}

static void check_detail(const struct model *model, struct view *view, uint64_t *seed)
{
    struct fixture by_line;
    char folded[PATH_BYTES];
    char path[PATH_BYTES];
    view_move_to_row(view, draw(seed, (uint32_t)view->outline.rows.count));
    char *before = view_begin(view);
    view_toggle(view);
    view_commit(view, before);
    path_of(view, view->cursor, folded);
    fixture_build(&by_line, model, DETAIL_LINE);
    view_show(view, &by_line.index);
    assert_string_equal(path_of(view, view->cursor, path), folded);
    array_each (row, &view->outline.rows)
        assert_false(text_starts_with(path_of(view, row->node, path), folded) &&
                     !text_equal(path, folded));
    fixture_free(&by_line);
}

TEST(folds_and_the_cursor_survive_a_change_of_detail)
{
    for_random_trees(check_detail);
}

static void check_search(const struct model *model, struct view *view, uint64_t *seed)
{
    char letter[] = {(char)('a' + draw(seed, 10)), '\0'};
    char path[PATH_BYTES];
    uint32_t expected = 0;
    uint32_t total = 0;
    for (uint32_t rank = 0; rank < model->ranks; rank++) {
        const char *own = model->paths[rank];
        const char *at = strchr(own, *letter);
        expected +=
            at && __builtin_ctz(ranks_at(model, own, (size_t)(at - own) + 1, true)) == (int)rank;
    }
    char *before = view_begin(view);
    view_collapse_to_depth(view, 1);
    view_commit(view, before);
    AUTO_FREE bool *hits = match_letter(view->index, letter, NULL);
    uint32_t number = view_find(view, hits, 1, &total);
    assert_int_equal(total, expected);
    for (uint32_t move = 0; total && move < MOVES; move++) {
        int direction = draw(seed, 2) ? 1 : -1;
        number = (number - 1 + total + (uint32_t)direction) % total + 1;
        assert_int_equal(view_find(view, hits, direction, &total), number);
        assert_true(text_ends_with(path_of(view, view->cursor, path), letter));
        assert_true(is_row(view, path));
    }
}

TEST(a_search_visits_every_match_even_inside_folds)
{
    for_random_trees(check_search);
}

TEST(any_text_is_a_usable_state)
{
    static const char *const texts[] = {"",
                                        "\n\n",
                                        "traversal 99\nstep 4\n",
                                        "fold zz\nnew thing\n",
                                        "depth_limit -1\r\ndetail 7\r\nkeep",
                                        "cursor 1 2 3 4"};
    struct model model = {{"ad", "ae"}, 2};
    struct fixture fixture;
    struct view view = {.matcher = match_letter};
    fixture_build(&fixture, &model, DETAIL_FUNCTION);
    view_show(&view, &fixture.index);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        view_load(&view, texts[i]);
        assert_int_equal(view.outline.rows.count, 3);
        assert_int_equal(view_traversal_node(&view), 0);
    }
    view_free(&view);
    fixture_free(&fixture);
}

static void the_users_line_beats_a_headers_and_any_line_beats_none(void **state)
{
    (void)state;
    static const char *const callers[] = {"main:5 solve:9", "main solve"};
    static const char *const chosen[] = {"solve", "push_back"};
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        AUTO_SESSION *session = sketch_session((const char *const[]){callers[i], NULL});
        struct thread_row *thread = session_last_sample(session)->threads.items;
        struct frame inlined = *session_stack_frame(session, thread->stack);
        frame_id without_line = session_stack(session, sketch_stack(session, "grow"))->frame;
        inlined.function = session_add_string(session, "push_back");
        inlined.file = session_add_string(session, "/usr/include/c++/12/vector");
        inlined.line = 70;
        thread->stack =
            session_add_stack(session, thread->stack, session_add_frame(session, &inlined));
        thread->stack = session_add_stack(session, thread->stack, without_line);

        struct tree *tree = tree_build(session, &(struct tree_options){0});
        uint32_t node = tree->nodes.items[tree_node_of_rank(tree, 0)].site;
        const struct frame *frame = stack_site_frame(session, thread->stack);
        assert_string_equal(session_string(session, frame->function), chosen[i]);
        assert_ptr_equal(session_frame(session, tree->nodes.items[node].step.frame), frame);
        tree_destroy(tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(traversals_follow_the_naive_order_from_the_full_tree),
        cmocka_unit_test(each_split_step_opens_one_more_change_of_ranks),
        cmocka_unit_test(undo_and_redo_return_to_the_rows_that_were_there),
        cmocka_unit_test(a_view_survives_a_new_tree_and_a_save),
        cmocka_unit_test(folds_and_the_cursor_survive_a_change_of_detail),
        cmocka_unit_test(a_search_visits_every_match_even_inside_folds),
        cmocka_unit_test(any_text_is_a_usable_state),
        cmocka_unit_test(the_users_line_beats_a_headers_and_any_line_beats_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
