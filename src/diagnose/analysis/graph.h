/* A wait-for graph whose nodes wait for all of their targets or for any one of them.
 * It knows nothing of MPI. Solving takes time in proportion to nodes plus edges. */
#pragma once

#include "base/array.h"

#include <stdbool.h>

/* What must happen before a node can go on, from the best prospect to the worst. */
enum wait_result {
    RESULT_ALIVE,      /* something that is seen to move has to get there */
    RESULT_UNSEEN,     /* it depends on something that we cannot see */
    RESULT_STILL,      /* something that shows no sign of life has to wake */
    RESULT_UNSURE,     /* a wait that we cannot vouch for has to end by itself */
    RESULT_DEADLOCKED, /* nothing can help */
};

struct graph_node {
    uint32_t first_edge, edge_count;
    uint32_t cycle; /* after graph_find_cycles(): from 1 for nodes on a cycle, else 0 */
    uint8_t own;    /* the result at which the node goes on whatever its targets do */
    uint8_t result; /* after graph_solve() */
    bool any;       /* one target is enough */
};

/* A zeroed graph is empty. */
struct graph {
    ARRAY(struct graph_node) nodes;
    id_array edges;
    uint32_t *first_waiter, *waiters; /* the edges reversed, made by graph_solve() */
    uint32_t cycle_count;             /* no node's `cycle` is higher */
};

uint32_t graph_add_node(struct graph *graph, enum wait_result own);

/* Gives a node its targets, once. With none, its result is its own. */
void graph_set_targets(struct graph *graph, uint32_t node, bool any, const uint32_t *targets,
                       size_t count);

/* Sets each result: the better of the node's own and that of its worst target, or of its best
 * target if any is enough. A cycle gives its nodes nothing. Call it once, on the whole graph. */
void graph_solve(struct graph *graph);

/* Marks, in an array with a flag per node, all that the marked nodes rely on in the end.
 * An "any" node relies only on its best targets. */
void graph_mark_relied_on(const struct graph *graph, bool *marked);

/* `ends` has an entry for each node: its own number plus 1 if it is an end, else 0. Each other node
 * gets the entry of the one end that it relies on, directly or not, or GRAPH_SEVERAL_ENDS. */
void graph_trace_ends(const struct graph *graph, uint32_t *ends);
#define GRAPH_SEVERAL_ENDS UINT32_MAX

/* Numbers the cycles that would remain if everything outside them went on. Nodes that only wait
 * for such a cycle get 0. */
void graph_find_cycles(struct graph *graph);

void graph_free(struct graph *graph);

static inline const uint32_t *graph_targets(const struct graph *graph, uint32_t node)
{
    return graph->edges.items + graph->nodes.items[node].first_edge;
}
