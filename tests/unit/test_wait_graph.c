/* The wait-for graph against a model that knows only its definition. */
#include "diagnose/analysis/graph.h"
#include "support/unit.h"

#include <string.h>

enum { MOST_NODES = 12, MOST_EDGES = 3, ROUNDS = 20000 };

static struct graph random_graph(uint64_t *seed)
{
    struct graph graph = {0};
    uint32_t count = 1 + draw(seed, MOST_NODES);
    for (uint32_t i = 0; i < count; i++)
        graph_add_node(&graph, draw(seed, 4) ? RESULT_DEADLOCKED : draw(seed, RESULT_DEADLOCKED));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t targets[MOST_EDGES], edges = draw(seed, 8) ? 1 + draw(seed, MOST_EDGES) : 0;
        for (uint32_t k = 0; k < edges; k++)
            targets[k] = draw(seed, count);
        graph_set_targets(&graph, i, draw(seed, 2), targets, edges);
    }
    return graph;
}

/* Starts from the worst and improves results until none changes. */
static void solve_naively(const struct graph *graph, const uint8_t *own, uint8_t *results)
{
    memcpy(results, own, graph->nodes.count);
    for (size_t pass = 0; pass < 5 * graph->nodes.count; pass++) {
        for (uint32_t i = 0; i < graph->nodes.count; i++) {
            const struct graph_node *node = &graph->nodes.items[i];
            uint8_t best = RESULT_DEADLOCKED, worst = node->edge_count ? 0 : RESULT_DEADLOCKED;
            for (uint32_t k = 0; k < node->edge_count; k++) {
                uint8_t target = results[graph_targets(graph, i)[k]];
                best = target < best ? target : best;
                worst = target > worst ? target : worst;
            }
            uint8_t through_targets = node->any ? best : worst;
            results[i] = through_targets < results[i] ? through_targets : results[i];
        }
    }
}

TEST(results_agree_with_the_definition)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct graph graph = random_graph(&seed);
        uint8_t own[MOST_NODES], expected[MOST_NODES];
        for (size_t i = 0; i < graph.nodes.count; i++)
            own[i] = graph.nodes.items[i].own;
        solve_naively(&graph, own, expected);
        graph_solve(&graph);
        for (size_t i = 0; i < graph.nodes.count; i++)
            assert_int_equal(graph.nodes.items[i].result, expected[i]);
        graph_free(&graph);
    }
}

/* Frees every node outside one cycle, or for cycle 0 only the causes, and counts who stays stuck.
 */
static size_t count_stuck(const struct graph *graph, uint32_t cycle, size_t *members)
{
    uint8_t own[MOST_NODES], results[MOST_NODES];
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct graph_node *node = &graph->nodes.items[i];
        bool freed = cycle ? node->cycle != cycle : node->cycle || !node->edge_count;
        own[i] = freed ? RESULT_ALIVE : node->own;
        *members += !freed;
    }
    solve_naively(graph, own, results);
    size_t stuck = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        stuck += results[i] == RESULT_DEADLOCKED;
    return stuck;
}

TEST(each_cycle_holds_by_itself_and_together_they_explain_everything)
{
    uint64_t seed = 2;
    size_t several = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct graph graph = random_graph(&seed);
        graph_solve(&graph);
        graph_find_cycles(&graph);
        uint32_t cycles = graph.cycle_count;
        for (uint32_t cycle = 0; cycle <= cycles; cycle++) {
            size_t members = 0, stuck = count_stuck(&graph, cycle, &members);
            assert_int_equal(stuck, cycle ? members : 0);
        }
        several += cycles > 1;
        graph_free(&graph);
    }
    assert_true(several > 100);
}

TEST(a_long_chain_needs_no_deep_recursion)
{
    enum { LENGTH = 300000 };
    struct graph graph = {0};
    for (uint32_t i = 0; i < LENGTH; i++) {
        uint32_t next = i + 1 < LENGTH ? i + 1 : i - 1;
        graph_set_targets(&graph, graph_add_node(&graph, RESULT_DEADLOCKED), false, &next, 1);
    }
    graph_solve(&graph);
    graph_find_cycles(&graph);
    assert_int_equal(graph.cycle_count, 1);
    for (uint32_t i = 0; i < LENGTH; i++)
        assert_int_equal(graph.nodes.items[i].cycle, i >= LENGTH - 2);
    graph_free(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_agree_with_the_definition),
        cmocka_unit_test(each_cycle_holds_by_itself_and_together_they_explain_everything),
        cmocka_unit_test(a_long_chain_needs_no_deep_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
