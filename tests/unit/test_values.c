/* Names of values, the choice among scopes, and the rules for what differs about a suspect. */
#include "support/unit.h"

#include "base/text.h"
#include "session/value_path.h"
#include "support/sketch.h"
#include "support/stage.h"
#include "tree/variable_outline.h"

#include <inttypes.h>

static void expect_path(const char *text, const char *expected)
{
    struct value_path path;
    AUTO_BUFFER found = {0};
    if (value_path_parse(text, &path, NULL)) {
        buffer_printf(&found, "%s|", path.scope ? path.scope : "-");
        array_each (step, &path.steps) {
            buffer_printf(&found, " %s", step->name ? step->name : "");
            for (size_t i = 0; i < step->index_count; i++)
                buffer_printf(&found, "#%" PRId64, step->indices[i]);
        }
        buffer_puts(&found, path.is_pattern ? "..." : "");
    }
    value_path_free(&path);
    assert_string_equal(buffer_text(&found), expected);
}

TEST(names_are_parsed)
{
    expect_path(" p->n[2] ", "-| p n #2");
    expect_path("grid % field(1, -2)%x", "-| grid field #1#-2 x");
    expect_path("ns::Solver<int>::run::step", "ns::Solver<int>::run| step");
    expect_path("mesh.c::count", "mesh.c| count");
    expect_path("**p", "-| p #0 #0");
    expect_path("config[\"a::b\"]", "-| config ['a::b']");
    expect_path("domain.m_*", "-| domain m_...");
    expect_path("*", "-| ...");
    static const char *const wrong[] = {"",    "a.",  "a[",  "a[i]", "a[1)", "1a",
                                        "a b", "a+1", "a::", "a*b",  "*p.*", "a['x"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        expect_path(wrong[i], "");
    expect_path("a[99999999999999999999]", "");
    expect_path("a(1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16)", "");
}

static struct variable_row integer_row(struct session *session, const char *scope, const char *name,
                                       int64_t value)
{
    return (struct variable_row){.scope = session_add_string(session, scope),
                                 .name = session_add_string(session, name),
                                 .value = session_add_stringf(session, "%" PRId64, value),
                                 .number = (uint64_t)value,
                                 .kind = VALUE_SIGNED};
}

static void add_counter(struct session *session, const char *scope, const char *name,
                        const char *ranks, int64_t value)
{
    AUTO_RANKSET set = {0};
    assert_true(rankset_parse(&set, ranks, NULL));
    struct variable_row row = integer_row(session, scope, name, value);
    row.rank = rankset_first(&set);
    row.ranks = session_add_rankset(session, &set);
    array_push(&session_last_sample(session)->counters, row);
}

/* Rank 1 sleeps, and the others wait for it. */
static struct session *stalled_job(uint32_t size, const char *others)
{
    struct session *session = stage_job(size);
    stage_sleeper(session, 1);
    stage_collective(session, others, "MPI_Barrier", stage_world(session), 0);
    return session;
}

static void expect_differences(struct session *session, const char *expected)
{
    struct diagnosis diagnosis = stage_diagnose(session);
    const char *found = "";
    array_each (finding, &diagnosis.findings)
        if (text_starts_with(finding->text, "Values that differ: "))
            found = finding->text + strlen("Values that differ: ");
    assert_string_equal(found, expected);
    diagnosis_free(&diagnosis);
}

static void add_difference(struct session *session, const char *scope, const char *name,
                           int64_t odd, int64_t usual)
{
    add_counter(session, scope, name, "1", odd);
    add_counter(session, scope, name, "0,2-3", usual); /* as from two hosts */
    add_counter(session, scope, name, "4-7", usual);
}

TEST(only_what_the_others_agree_on_differs)
{
    AUTO_SESSION *session = stalled_job(8, "0,2-7");
    add_difference(session, "main", "same", 5, 5);
    add_difference(session, "main", "garbage", 32765, 3);
    add_counter(session, "main", "colour", "1", 1);
    add_counter(session, "main", "colour", "0,2-6", 2);
    add_counter(session, "main", "colour", "7", 3);
    add_counter(session, "rare", "n", "1", 1);
    add_counter(session, "rare", "n", "2-3", 2);
    expect_differences(session, "");
    add_counter(session, "solve", "n", "1", 1);
    add_counter(session, "solve", "n", "2-7", 2);
    expect_differences(session, "rank 1: n = 1, ranks 2-7: 2 (in solve).");
}

TEST(step_counters_come_first_and_once)
{
    AUTO_SESSION *session = stalled_job(8, "0,2-7");
    add_difference(session, "f", "i", 17, 101);
    add_difference(session, "f", "j", 3, 50);
    add_difference(session, "f", "count", 8, 2);
    add_difference(session, "f", "tag", 6, 7);
    add_difference(session, "f", "p->step", 41, 42);
    add_difference(session, "main", "step", 41, 42);
    expect_differences(session, "rank 1: p->step = 41, all others 42 (in f); "
                                "rank 1: tag = 6, all others 7 (in f); "
                                "rank 1: count = 8, all others 2 (in f); "
                                "rank 1: i = 17, all others 101 (in f); and 1 more.");
}

TEST(two_ranks_do_not_differ_by_their_numbers)
{
    AUTO_SESSION *session = stalled_job(2, "0");
    static const struct {
        const char *name;
        int values[2];
    } counters[] = {{"rank", {0, 1}}, {"peer", {1, 0}}, {"image", {1, 2}}, {"step", {42, 41}}};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        add_counter(session, "", counters[i].name, "0", counters[i].values[0]);
        add_counter(session, "", counters[i].name, "1", counters[i].values[1]);
    }
    expect_differences(session, "rank 1: step = 41, rank 0: 42.");
}

static void add_answer(struct session *session, uint32_t rank, const char *query, const char *scope,
                       const char *name, int64_t value)
{
    struct variable_row row = integer_row(session, scope, name, value);
    row.rank = rank;
    row.query = session_add_string(session, query);
    array_push(&session_last_sample(session)->answers, row);
}

static void expect_outline(const struct session *session, const char *name, const char *open,
                           const char *expected)
{
    struct tree *tree = tree_build(session, &(struct tree_options){0});
    struct variable_outline outline = {0};
    array_push(&outline.open, xstrdup(open));
    variable_outline_add_name(&outline, tree, name);
    AUTO_BUFFER text = {0};
    array_each (line, &outline.lines) {
        rankset_format(&text, &line->ranks, 0);
        buffer_printf(&text, "%*s%s\n", 1 + (int)line->depth, line->can_open ? "+" : "",
                      line->value);
    }
    assert_string_equal(buffer_text(&text), expected);
    variable_outline_free(&outline);
    tree_destroy(tree);
}

TEST(variables_of_one_name_are_not_mixed_in_silence)
{
    AUTO_SESSION *session = session_create();
    session_add_sample(session);
    for (uint32_t rank = 0; rank < 8; rank++) {
        sketch_rank(session, rank, "main:1 work");
        if (rank == 1)
            add_answer(session, rank, "i", "refine", "i", 999);
        add_answer(session, rank, "i", "main", "i", 20 - (int)rank);
        if (rank < 7)
            add_answer(session, rank, "n", rank ? "worker" : "manager", "n", rank ? 2 : 1);
    }
    expect_outline(session, "i", "",
                   " i, in main; there is also refine::i\n0-7+13 to 20 (8 values)\n");
    expect_outline(session, "i", "i",
                   " i, in main; there is also refine::i\n0-7+13 to 20 (8 values)\n"
                   "7  13\n6  14\n5  15\n4  16\n3  17\n2  18\n1  19\n0  20\n");
    expect_outline(session, "n", "",
                   " n, in worker on ranks 1-6, in manager on rank 0\n0 1\n1-6 2\n7 not found\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_parsed),
        cmocka_unit_test(only_what_the_others_agree_on_differs),
        cmocka_unit_test(step_counters_come_first_and_once),
        cmocka_unit_test(two_ranks_do_not_differ_by_their_numbers),
        cmocka_unit_test(variables_of_one_name_are_not_mixed_in_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
